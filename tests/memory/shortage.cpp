#include "memory/shortage.hpp"

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>
#include <ostream>

#include "kindling/autodiff.hpp"
#include "kindling/error.hpp"
#include "src/caching_allocator.hpp"

namespace kindling::test {
namespace {

/// Each block starts with its size.
constexpr std::size_t header = alignof(std::max_align_t);

constinit std::atomic<std::size_t> heap_bytes{0};
constinit std::atomic<bool> heap_is_short{false};
constinit std::atomic<std::int64_t> still_granted{0};

bool refuses() { return still_granted-- <= 0; }

void* take(std::size_t bytes) noexcept {
  if ((heap_is_short && refuses()) || bytes + header < bytes) return nullptr;
  auto* block = static_cast<std::byte*>(std::malloc(bytes + header));
  if (block == nullptr) return nullptr;
  std::memcpy(block, &bytes, sizeof bytes);
  heap_bytes += bytes;
  return block + header;
}

void give_back(void* memory) noexcept {
  if (memory == nullptr) return;
  std::byte* block = static_cast<std::byte*>(memory) - header;
  std::size_t bytes = 0;
  std::memcpy(&bytes, block, sizeof bytes);
  heap_bytes -= bytes;
  std::free(block);
}

class Shortage {
 public:
  Shortage(Pool pool, std::int64_t granted) {
    still_granted = granted;
    heap_is_short = pool == Pool::heap;
    detail::CachingAllocator::refuses = pool == Pool::buffers ? refuses : nullptr;
  }
  Shortage(const Shortage&) = delete;
  Shortage& operator=(const Shortage&) = delete;
  ~Shortage() {
    heap_is_short = false;
    detail::CachingAllocator::refuses = nullptr;
  }
};

}  // namespace

bool runs_short(Pool pool, std::int64_t granted, const std::function<void()>& action) {
  try {
    const Shortage shortage(pool, granted);
    action();
    return false;
  } catch (const OutOfMemory&) {
    if (still_granted >= 0) throw;
  } catch (const std::bad_alloc&) {
    if (still_granted >= 0 || pool != Pool::heap) throw;
  }
  return true;
}

Footprint::Footprint(Device device) {
  device.synchronize();
  device.empty_cache();
  Device::cpu().empty_cache();
  on_device = device.memory_stats().bytes_in_use;
  on_host = Device::cpu().memory_stats().bytes_in_use;
  on_heap = heap_bytes;
  nodes = graph_stats().alive;
}

std::ostream& operator<<(std::ostream& out, const Footprint& footprint) {
  return out << footprint.on_device << " bytes on the device, " << footprint.on_host << " on the host, "
             << footprint.on_heap << " on the heap, and " << footprint.nodes << " nodes";
}

}  // namespace kindling::test

// Every form is replaced, since a sanitizer brings its own of those that are left.
void* operator new(std::size_t bytes) {
  if (void* memory = kindling::test::take(bytes)) return memory;
  throw std::bad_alloc();
}
void* operator new[](std::size_t bytes) { return operator new(bytes); }
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return kindling::test::take(bytes); }
void* operator new[](std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return kindling::test::take(bytes); }
void operator delete(void* memory) noexcept { kindling::test::give_back(memory); }
void operator delete[](void* memory) noexcept { kindling::test::give_back(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { kindling::test::give_back(memory); }
void operator delete[](void* memory, std::size_t /*bytes*/) noexcept { kindling::test::give_back(memory); }
