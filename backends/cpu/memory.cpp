#include "cpu/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <new>

namespace kindling::detail::cpu {
namespace {

class HostAllocator final : public CachingAllocator {
 public:
  HostAllocator() : CachingAllocator("cpu", true) {}

 protected:
  void* acquire(std::size_t bytes) override {
    // Huge pages make a pass over a large buffer about a quarter faster.
    constexpr std::size_t huge_page = 2 << 20;
    const bool is_large = bytes >= 4 * huge_page;
    void* memory = nullptr;
    if (posix_memalign(&memory, is_large ? huge_page : 64, bytes) != 0) return nullptr;
#ifdef MADV_HUGEPAGE
    if (is_large) madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
  }
  void release(void* memory) noexcept override { std::free(memory); }
};

}  // namespace

CachingAllocator& tensor_memory() {
  static HostAllocator& allocator = *new HostAllocator;
  return allocator;
}

CachingAllocator& working_memory() {
  static HostAllocator& allocator = *new HostAllocator;
  return allocator;
}

void share_with_workspace(std::int64_t count, double work, std::int64_t floats,
                          FunctionRef<void(std::int64_t, float*)> f) {
  struct alignas(64) Stretch {
    std::atomic<std::int64_t> next;
    std::int64_t end;
  };
  const auto workers = static_cast<int>(work < work_per_task ? 1 : std::min<std::int64_t>(count, get_num_threads()));
  const std::int64_t spacing = 1 + ceil_div(floats, sizeof(Stretch) / sizeof(float));
  const Workspace<Stretch> memory(checked_multiply("workspace", workers, spacing));
  for (int i = 0; i < workers; ++i)
    new (memory.data() + i * spacing) Stretch{i * count / workers, (i + 1) * count / workers};
  run_tasks(workers, [&](int worker) {
    auto* workspace = reinterpret_cast<float*>(memory.data() + worker * spacing + 1);
    for (int i = 0; i < workers; ++i) {
      Stretch& stretch = memory.data()[(worker + i) % workers * spacing];
      for (std::int64_t item = stretch.next++; item < stretch.end; item = stretch.next++) f(item, workspace);
    }
  });
}

}  // namespace kindling::detail::cpu
