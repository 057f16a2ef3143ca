#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "cpu/thread_pool.hpp"
#include "kindling/detail/geometry.hpp"
#include "kindling/threads.hpp"
#include "src/caching_allocator.hpp"

namespace kindling::detail::cpu {

CachingAllocator& tensor_memory();
/// For the kernels' own use, so it is no part of the statistics.
CachingAllocator& working_memory();

/// Uninitialised elements for the length of a kernel.
template <class T>
class Workspace {
 public:
  explicit Workspace(std::int64_t count)
      : storage_(working_memory().allocate(checked_multiply("workspace", count, sizeof(T)))) {}

  T* data() const { return reinterpret_cast<T*>(storage_->data); }

 private:
  StorageRef storage_;
};

/// Calls `f(item, workspace)` for each item below `count`, with `floats` floats that no other thread is using. `work`
/// is all the multiply-adds together.
template <class F>
void share_with_workspace(std::int64_t count, double work, std::int64_t floats, const F& f) {
  const auto workers = static_cast<int>(work < work_per_task ? 1 : std::min<std::int64_t>(count, get_num_threads()));
  const std::int64_t spacing = ceil_div(floats, 16) * 16;
  const Workspace<float> workspace(checked_multiply("workspace", workers, spacing));
  std::atomic<std::int64_t> next = 0;
  const auto work_on = [&](int worker) {
    for (std::int64_t item = next++; item < count; item = next++) f(item, workspace.data() + worker * spacing);
  };
  workers == 1 ? work_on(0) : run_tasks(workers, work_on);
}

}  // namespace kindling::detail::cpu
