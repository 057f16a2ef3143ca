#include <gtest/gtest.h>

#include "src/caching_allocator.hpp"
#include "support/expect.hpp"

namespace kindling::detail {
namespace {

/// Hands out addresses that are never touched, up to a limit.
class LimitedAllocator final : public CachingAllocator {
 public:
  explicit LimitedAllocator(std::size_t limit) : CachingAllocator("the toy"), limit_(limit) {}
  ~LimitedAllocator() override { empty_cache(); }

  std::size_t taken = 0;
  int requests = 0;

 protected:
  void* acquire(std::size_t bytes) override {
    ++requests;
    if (bytes > limit_ - taken) return nullptr;
    taken += bytes;
    return new std::size_t(bytes);
  }
  void release(void* memory) noexcept override {
    taken -= *static_cast<std::size_t*>(memory);
    delete static_cast<std::size_t*>(memory);
  }

 private:
  std::size_t limit_;
};

TEST(CachingAllocator, ReusesAFreedBufferForASimilarSize) {
  LimitedAllocator allocator(1 << 20);
  const std::byte* address = allocator.allocate(10000)->data;
  const StorageRef again = allocator.allocate(9990);
  EXPECT_EQ(again->data, address);
  EXPECT_EQ(allocator.requests, 1);
  const MemoryStats stats = allocator.stats();
  EXPECT_EQ(std::tuple(stats.bytes_in_use, stats.peak_bytes, stats.allocations), std::tuple(9990U, 10000U, 2U));
}

TEST(CachingAllocator, RoundsUpByAtMostAnEighth) {
  for (std::size_t bytes = 0; bytes < std::size_t{1} << 62; bytes += bytes / 7 + 1) {
    LimitedAllocator allocator(~std::size_t{0});
    allocator.allocate(bytes);
    EXPECT_GE(allocator.taken, bytes);
    EXPECT_LE(allocator.taken, bytes + bytes / 8 + 64);
  }
}

TEST(CachingAllocator, GivesTheCacheBackBeforeItFails) {
  LimitedAllocator allocator(4096);
  allocator.allocate(3072);
  const StorageRef held = allocator.allocate(2048);
  EXPECT_EQ(allocator.taken, 2048);
  test::expect_error([&] { allocator.allocate(4096); }, {"out of memory", "the toy", "4096", "2048 in use"});
  EXPECT_THROW(allocator.allocate(4096), OutOfMemory);
  EXPECT_EQ(allocator.allocate(1024)->bytes, 1024);
}

TEST(CachingAllocator, EverChangingSizesDoNotPileUp) {
  LimitedAllocator allocator(~std::size_t{0});
  constexpr std::size_t largest = std::size_t{1} << 32;
  for (std::size_t bytes = 1 << 20; bytes < largest; bytes += bytes / 8) allocator.allocate(bytes);
  EXPECT_LT(allocator.taken, 4 * largest);  // with no bound it would be over 8 times
}

}  // namespace
}  // namespace kindling::detail
