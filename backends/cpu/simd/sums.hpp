#pragma once

// Sums over a tile of contiguous rows, in double or in 64 bits.

#include <cstdint>
#include <type_traits>

#include "src/reducers.hpp"

namespace kindling::detail::cpu {

template <class T>
struct TileSums {
  using Sum = Accumulate<T, false>;
  using State = typename Sum::State;

  static void of_rows(void* output, const void* input, std::int64_t rows, std::int64_t length, double divisor) {
    const auto* in = static_cast<const T*>(input);
    for (std::int64_t row = 0; row < rows; ++row)
      static_cast<typename Sum::Output*>(output)[row] = Sum::finish(total(in + row * length, length), divisor);
  }

  /// A single column must be contiguous.
  static void add_columns(void* states, const void* input, std::int64_t rows, std::int64_t length,
                          std::int64_t stride) {
    auto* sums = static_cast<State*>(states);
    const auto* in = static_cast<const T*>(input);
    if (length == 1) {
      *sums += total(in, rows);
      return;
    }
    for (; rows >= 4; rows -= 4, in += 4 * stride) {
#pragma omp simd
      for (std::int64_t i = 0; i < length; ++i)
        sums[i] += (wide(in[i]) + wide(in[stride + i])) + (wide(in[2 * stride + i]) + wide(in[3 * stride + i]));
    }
    for (; rows > 0; --rows, in += stride) {
#pragma omp simd
      for (std::int64_t i = 0; i < length; ++i) sums[i] += wide(in[i]);
    }
  }

 private:
  static State wide(T x) { return static_cast<State>(x); }

  /// No tile's sum of bytes overflows 32 bits.
  static State total(const T* in, std::int64_t length) {
    using Partial = std::conditional_t<sizeof(T) == 1, std::int32_t, State>;
    constexpr int ways = 16;
    Partial partial[ways] = {};
    std::int64_t i = 0;
    for (; i + ways <= length; i += ways) {
#pragma GCC unroll 16
      for (int way = 0; way < ways; ++way) partial[way] += static_cast<Partial>(in[i + way]);
    }
    Partial sum = 0;
    for (; i < length; ++i) sum += static_cast<Partial>(in[i]);
#pragma GCC unroll 4
    for (int way = 0; way < 4; ++way) sum += (partial[way] + partial[way + 4]) + (partial[way + 8] + partial[way + 12]);
    return static_cast<State>(sum);
  }
};

}  // namespace kindling::detail::cpu
