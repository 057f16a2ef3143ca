#pragma once

#include <cstddef>
#include <cstdint>

namespace kindling::detail::cpu {

/// Memory that will be needed soon. A matrix product fetches it into L2 a few lines at a time while it multiplies, so
/// that the wait for memory hides behind the arithmetic.
class Lookahead {
 public:
  /// `rows` runs of `length` elements each. The latest region is fetched first, and only a few are kept.
  template <class T>
  void add(const T* first, std::int64_t length, std::int64_t rows = 1, std::int64_t stride = 0) {
    const auto start = reinterpret_cast<std::uintptr_t>(first);
    if (length == 0 || rows == 0) return;
    regions_[count_ < capacity ? count_++ : capacity - 1] = {start, start, length * sizeof(T), stride * sizeof(T),
                                                             rows};
  }

  [[gnu::always_inline]] void advance() {
    if (count_ == 0) return;
    Region& region = regions_[count_ - 1];
    for (int i = 0; i < lines_at_a_time; ++i) {
      __builtin_prefetch(reinterpret_cast<const void*>(region.next), 0, 2);  // NOLINT(performance-no-int-to-ptr)
      region.next = (region.next | (line - 1)) + 1;
      if (region.next < region.row + region.bytes) continue;
      region.next = region.row += region.stride;
      if (--region.rows == 0) return void(--count_);
    }
  }

 private:
  static constexpr int capacity = 8;
  static constexpr int lines_at_a_time = 8;
  static constexpr std::uintptr_t line = 64;

  struct Region {
    std::uintptr_t next, row, bytes, stride;
    std::int64_t rows;
  };

  Region regions_[capacity];
  int count_ = 0;
};

}  // namespace kindling::detail::cpu
