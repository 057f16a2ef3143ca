#include "src/data/prefetcher.hpp"

#include <algorithm>
#include <utility>

#include "kindling/detail/fail.hpp"

namespace kindling::detail {

Prefetcher::Prefetcher(Make make, std::int64_t batches, int workers, int ahead_per_worker)
    : make_(std::move(make)),
      batches_(batches),
      ring_(static_cast<std::size_t>(std::min(batches, std::int64_t{workers} * ahead_per_worker))) {
  try {
    while (std::ssize(workers_) < std::min<std::int64_t>(workers, batches)) workers_.emplace_back([this] { work(); });
  } catch (const std::exception& error) {
    stop();
    fail("Loader", "cannot start ", workers, " workers: ", error.what());
  }
}

Values Prefetcher::next() {
  if (workers_.empty()) {
    Values batch = make_(taken_, stopping_);
    ++taken_;
    return batch;
  }
  std::unique_lock lock(mutex_);
  std::optional<Outcome>& place = ring_[static_cast<std::size_t>(taken_) % ring_.size()];
  changed_.wait(lock, [&] { return place.has_value(); });
  if (place->error) std::rethrow_exception(place->error);
  Values batch = std::move(place->batch);
  place.reset();
  ++taken_;
  changed_.notify_all();
  return batch;
}

void Prefetcher::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || started_ - taken_ < std::ssize(ring_); });
    if (stopping_ || started_ == batches_) return;
    const std::int64_t number = started_++;
    lock.unlock();
    Outcome outcome;
    try {
      outcome.batch = make_(number, stopping_);
    } catch (...) {
      outcome.error = std::current_exception();
    }
    lock.lock();
    ring_[static_cast<std::size_t>(number) % ring_.size()] = std::move(outcome);
    changed_.notify_all();
  }
}

void Prefetcher::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

}  // namespace kindling::detail
