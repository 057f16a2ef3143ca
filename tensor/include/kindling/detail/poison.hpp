#pragma once

// AddressSanitizer sees no misuse of memory that a cache keeps for reuse, unless the cache tells it.

#include <cstddef>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#endif

namespace kindling::detail {

/// Under AddressSanitizer, makes it an error to touch any of `capacity` bytes but the first `in_use`.
inline void poison_beyond([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t in_use,
                          [[maybe_unused]] std::size_t capacity) {
#ifdef ASAN_POISON_MEMORY_REGION
  ASAN_POISON_MEMORY_REGION(memory, capacity);
  ASAN_UNPOISON_MEMORY_REGION(memory, in_use);
#endif
}

}  // namespace kindling::detail
