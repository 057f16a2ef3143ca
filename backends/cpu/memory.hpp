#pragma once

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
/// is all the multiply-adds together. A thread takes a stretch of the items, so that it tends to meet the same data in
/// one op after another, and then helps with the other stretches.
void share_with_workspace(std::int64_t count, double work, std::int64_t floats,
                          FunctionRef<void(std::int64_t item, float* workspace)> f);

}  // namespace kindling::detail::cpu
