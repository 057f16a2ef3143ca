#include "cpu/memory.hpp"

#include <cstdlib>

namespace kindling::detail::cpu {
namespace {

class HostAllocator final : public CachingAllocator {
 public:
  HostAllocator() : CachingAllocator("cpu") {}

 protected:
  void* acquire(std::size_t bytes) override { return std::aligned_alloc(64, bytes); }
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

}  // namespace kindling::detail::cpu
