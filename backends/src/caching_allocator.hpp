#pragma once

#include <array>
#include <cstddef>
#include <mutex>
#include <string>

#include "kindling/value.hpp"

namespace kindling::detail {

/// Keeps freed buffers in lists by size, so that a loop soon stops asking the system for memory. Sizes are rounded up
/// by at most an eighth. An allocator must outlive its buffers, so the backends never destroy theirs.
class CachingAllocator {
 public:
  CachingAllocator(const CachingAllocator&) = delete;
  CachingAllocator& operator=(const CachingAllocator&) = delete;
  virtual ~CachingAllocator() = default;

  /// Throws `OutOfMemory` if the system refuses, even after the cache has been given back.
  StorageRef allocate(std::size_t bytes);
  MemoryStats stats() const;
  void reset_peak();
  void empty_cache();

 protected:
  explicit CachingAllocator(std::string device) : device_(std::move(device)) {}

  /// Null if the system has no more.
  virtual void* acquire(std::size_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;

 private:
  class Block;

  Block* fresh_block(std::size_t bytes, std::size_t size_class);
  void recycle(Block* block) noexcept;
  void release_cached() noexcept;

  std::string device_;
  mutable std::mutex mutex_;
  std::array<Block*, 512> free_lists_ = {};
  MemoryStats stats_;
  std::size_t high_water_ = 0;
};

}  // namespace kindling::detail
