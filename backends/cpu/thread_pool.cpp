// Workers spin for a moment after each job, since the next op usually follows at once, and then sleep. The caller takes
// whatever tasks nobody has started, so a worker that is asleep or descheduled delays nothing.

#include "cpu/thread_pool.hpp"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <new>
#include <system_error>
#include <thread>
#include <vector>

#include "cpu/usable_cores.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/threads.hpp"

namespace kindling {
namespace detail::cpu {
namespace {

constexpr auto spin_time = std::chrono::microseconds(100);
constexpr auto time_between_yields = std::chrono::microseconds(50);

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

/// Spins until `done()` or for `spin_time`, and tells which.
template <class Predicate>
bool spin_until(Predicate done) {
  for (const auto start = std::chrono::steady_clock::now(); std::chrono::steady_clock::now() - start < spin_time;) {
    for (int i = 0; i < 32; ++i, relax()) {
      if (done()) return true;
    }
  }
  return false;
}

class ThreadPool {
 public:
  int size() const { return size_; }

  void resize(int size) {
    while (busy_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
    stopping_ = true;
    wake();
    for (std::thread& worker : workers_) worker.join();
    workers_.clear();
    stopping_ = false;
    size_ = size;
    busy_.store(false, std::memory_order_release);
  }

  void run(int count, FunctionRef<void(int)> task) {
    if (count < 2 || size_ == 1 || busy_.exchange(true, std::memory_order_acquire)) {
      for (int i = 0; i < count; ++i) task(i);
      return;
    }
    hire();
    task_ = &task;
    unfinished_.store(count, std::memory_order_relaxed);
    unclaimed_ = {0, count};
    if (sleepers_ > 0) wake();
    work(true);
    const auto finished = [this] { return unfinished_.load(std::memory_order_acquire) == 0; };
    while (!finished() && !spin_until(finished)) std::this_thread::yield();
    busy_.store(false, std::memory_order_release);
  }

 private:
  struct alignas(8) Range {
    int begin, end;
  };

  void hire() {
    try {
      while (std::ssize(workers_) < size_ - 1) workers_.emplace_back([this] { serve(); });
    } catch (const std::system_error&) {
      size_ = static_cast<int>(workers_.size()) + 1;  // The system allows no more threads.
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the caller does the work, and the next one hires
    }
  }

  void wake() {
    const std::lock_guard lock(sleep_mutex_);
    alarm_.notify_all();
  }

  /// The caller works from the front and the others from the back, so that each tends to meet the same data again.
  void work(bool from_front) {
    for (Range range = unclaimed_; range.begin < range.end;) {
      const Range rest = from_front ? Range{range.begin + 1, range.end} : Range{range.begin, range.end - 1};
      if (!unclaimed_.compare_exchange_weak(range, rest)) continue;
      (*task_)(from_front ? range.begin : rest.end);
      unfinished_.fetch_sub(1, std::memory_order_release);
      range = unclaimed_;
    }
  }

  void serve() {
    const auto wanted = [this] {
      const Range range = unclaimed_;
      return range.begin < range.end || stopping_;
    };
    for (auto last_yield = std::chrono::steady_clock::now(); !stopping_;) {
      // If another thread wants this core, let it in between jobs: in the middle of a task, the caller would wait.
      if (const auto now = std::chrono::steady_clock::now(); now - last_yield > time_between_yields) {
        last_yield = now;
        std::this_thread::yield();
      }
      if (!spin_until(wanted)) {
        std::unique_lock lock(sleep_mutex_);
        ++sleepers_;
        // Being woken is reason enough to spin again, even if the caller has finished that job alone.
        if (!wanted()) alarm_.wait(lock);
        --sleepers_;
      }
      work(false);
    }
  }

  alignas(64) std::atomic<Range> unclaimed_{Range{0, 0}};
  const FunctionRef<void(int)>* task_ = nullptr;
  std::atomic<bool> stopping_{false};
  alignas(64) std::atomic<int> unfinished_{0};
  alignas(64) std::atomic<bool> busy_{false};
  std::atomic<int> size_{usable_cores()};
  std::atomic<int> sleepers_{0};
  std::mutex sleep_mutex_;
  std::condition_variable alarm_;
  std::vector<std::thread> workers_;
};

ThreadPool& pool() {
  static ThreadPool& instance = *new ThreadPool;  // never destroyed, so that static destructors can run ops
  return instance;
}

}  // namespace

void run_tasks(int count, FunctionRef<void(int)> task) { pool().run(count, task); }

}  // namespace detail::cpu

void set_num_threads(int count) {
  if (count < 1) detail::fail("set_num_threads", "the count is ", count, ", and must be at least 1");
  detail::cpu::pool().resize(count);
}

int get_num_threads() { return detail::cpu::pool().size(); }

}  // namespace kindling
