#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "kindling/value.hpp"

namespace kindling::detail {

/// Makes batches 0, 1, 2 … on threads of its own, a bounded number ahead of the one thread that takes them in order.
class Prefetcher {
 public:
  /// Workers call this at the same time. It may return early, with anything, once `unwanted` is set.
  using Make = std::function<Values(std::int64_t batch, const std::atomic<bool>& unwanted)>;

  /// With no workers, `next` makes each batch itself.
  Prefetcher(Make make, std::int64_t batches, int workers, int ahead_per_worker);
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;
  /// Waits for the workers, and drops the batches and exceptions that nobody has taken.
  ~Prefetcher() { stop(); }

  /// Waits for the next batch. If making that threw, this throws the same, and does so again if it is called again.
  Values next();

 private:
  struct Outcome {
    Values batch;
    std::exception_ptr error;
  };

  void work();
  void stop();

  const Make make_;
  const std::int64_t batches_;
  std::vector<std::thread> workers_;

  std::mutex mutex_;  // guards all below
  std::condition_variable changed_;
  std::atomic<bool> stopping_ = false;  // atomic so that `make_` can look at it
  std::int64_t started_ = 0;
  std::int64_t taken_ = 0;
  std::vector<std::optional<Outcome>> ring_;  ///< batch `i` waits at `i % size`
};

}  // namespace kindling::detail
