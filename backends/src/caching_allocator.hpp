#pragma once

#include <array>
#include <atomic>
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

  /// For tests. If set, every allocator asks it before each allocation, and fails if it says so.
  static inline constinit std::atomic<bool (*)()> refuses{nullptr};

 protected:
  explicit CachingAllocator(std::string device, bool is_host = false) : device_(std::move(device)), is_host_(is_host) {}

  /// Null if the system has no more.
  virtual void* acquire(std::size_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;

 private:
  class Block;

  Block* fresh_block(std::size_t bytes, std::size_t size_class);
  [[noreturn]] void throw_out_of_memory(std::size_t bytes) const;
  void recycle(Block* block) noexcept;
  void release_cached() noexcept;

  std::string device_;
  bool is_host_;
  mutable std::mutex mutex_;
  std::array<Block*, 512> free_lists_ = {};
  MemoryStats stats_;
  std::size_t high_water_ = 0;
};

}  // namespace kindling::detail
