#include "src/caching_allocator.hpp"

#include <algorithm>
#include <bit>
#include <memory>

#include "kindling/detail/fail.hpp"
#include "kindling/detail/poison.hpp"

namespace kindling::detail {
namespace {

constexpr std::size_t granule = 64;
constexpr std::size_t always_worth_caching = std::size_t{256} << 20;

/// Classes count granules like a float with three mantissa bits: eight evenly spaced sizes between powers of two.
std::size_t class_of(std::size_t bytes) {
  const std::size_t last_granule = (std::max<std::size_t>(bytes, 1) - 1) / granule;
  const std::size_t shift = std::max(static_cast<int>(std::bit_width(last_granule)) - 4, 0);
  return 8 * shift + (last_granule >> shift);
}

std::size_t capacity_of(std::size_t size_class) {
  const std::size_t shift = std::max<std::size_t>(size_class / 8, 1) - 1;
  return ((size_class - 8 * shift + 1) << shift) * granule;
}

}  // namespace

/// The header is cached along with its memory, so a cached allocation touches no other allocator.
class CachingAllocator::Block final : public Storage {
 public:
  Block(CachingAllocator& owner, std::size_t size_class) : owner(owner), size_class(size_class) {}

  CachingAllocator& owner;
  const std::size_t size_class;
  Block* next = nullptr;

 protected:
  void dispose() noexcept override { owner.recycle(this); }
};

StorageRef CachingAllocator::allocate(std::size_t bytes) {
  const std::size_t size_class = class_of(bytes);
  const std::lock_guard lock(mutex_);
  if (const auto ask = refuses.load(std::memory_order_relaxed); ask && ask()) throw_out_of_memory(bytes);
  Block* block = free_lists_[size_class];
  if (block) {
    free_lists_[size_class] = block->next;
    stats_.bytes_cached -= capacity_of(size_class);
  } else {
    block = fresh_block(bytes, size_class);
  }
  block->bytes = bytes;
  if (is_host_) poison_beyond(block->data, bytes, capacity_of(size_class));
  stats_.bytes_in_use += bytes;
  stats_.peak_bytes = std::max(stats_.peak_bytes, stats_.bytes_in_use);
  high_water_ = std::max(high_water_, stats_.bytes_in_use);
  ++stats_.allocations;
  return StorageRef(block);
}

CachingAllocator::Block* CachingAllocator::fresh_block(std::size_t bytes, std::size_t size_class) {
  // A program whose sizes keep changing would otherwise leave a set of buffers behind in every class.
  if (stats_.bytes_cached > std::max(2 * high_water_, always_worth_caching)) release_cached();
  auto block = std::make_unique<Block>(*this, size_class);
  block->data = static_cast<std::byte*>(acquire(capacity_of(size_class)));
  if (!block->data) {
    release_cached();
    block->data = static_cast<std::byte*>(acquire(capacity_of(size_class)));
  }
  if (!block->data) throw_out_of_memory(bytes);
  return block.release();
}

void CachingAllocator::throw_out_of_memory(std::size_t bytes) const {
  throw OutOfMemory(concat("out of memory: ", device_, " cannot supply ", bytes, " bytes more, with ",
                           stats_.bytes_in_use, " in use; use smaller tensors, or drop some"));
}

void CachingAllocator::recycle(Block* block) noexcept {
  const std::lock_guard lock(mutex_);
  if (is_host_) poison_beyond(block->data, 0, capacity_of(block->size_class));
  block->next = std::exchange(free_lists_[block->size_class], block);
  stats_.bytes_in_use -= block->bytes;
  stats_.bytes_cached += capacity_of(block->size_class);
}

void CachingAllocator::release_cached() noexcept {
  for (Block*& head : free_lists_) {
    while (head) {
      const std::unique_ptr<Block> block(std::exchange(head, head->next));
      release(block->data);
    }
  }
  stats_.bytes_cached = 0;
}

MemoryStats CachingAllocator::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

void CachingAllocator::reset_peak() {
  const std::lock_guard lock(mutex_);
  stats_.peak_bytes = stats_.bytes_in_use;
}

void CachingAllocator::empty_cache() {
  const std::lock_guard lock(mutex_);
  release_cached();
}

}  // namespace kindling::detail
