#pragma once

// The Hamming distances from one row to many. Rows of up to 16 words of 32 bits have loops of their own, in which the
// one row stays in registers.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

#include "src/scalar_functions.hpp"

namespace kindling::detail::cpu {

template <std::size_t Bytes>
[[gnu::always_inline]] inline int differing_bits(const std::byte* a, const std::byte* b) {
  int distance = 0;
#pragma GCC unroll 8
  for (std::size_t at = 0; at < Bytes; at += 8) {
    std::uint64_t words[2] = {};
    std::memcpy(&words[0], a + at, at + 8 <= Bytes ? 8 : Bytes % 8);
    std::memcpy(&words[1], b + at, at + 8 <= Bytes ? 8 : Bytes % 8);
    distance += scalar::count_ones(words[0] ^ words[1]);
  }
  return distance;
}

template <std::size_t Bytes>
void hamming_of_words(std::int32_t* out, const std::byte* row, const std::byte* others, std::int64_t count) {
  std::byte own[Bytes];
  std::memcpy(own, row, Bytes);
#pragma GCC unroll 2
  for (std::int64_t j = 0; j < count; ++j, others += Bytes) out[j] = differing_bits<Bytes>(own, others);
}

inline void hamming(std::int32_t* out, const std::byte* row, const std::byte* others, std::int64_t count,
                    std::int64_t bytes) {
  constexpr auto by_words = []<std::size_t... I>(std::index_sequence<I...>) {
    return std::array{hamming_of_words<4 * (I + 1)>...};
  }(std::make_index_sequence<16>());
  if (bytes % 4 == 0 && bytes / 4 <= std::ssize(by_words)) return by_words[bytes / 4 - 1](out, row, others, count);
  for (std::int64_t j = 0; j < count; ++j, others += bytes) {
    int distance = 0;
    std::int64_t at = 0;
    for (; at + 32 <= bytes; at += 32) distance += differing_bits<32>(row + at, others + at);
    for (; at + 4 <= bytes; at += 4) distance += differing_bits<4>(row + at, others + at);
    for (; at < bytes; ++at) distance += differing_bits<1>(row + at, others + at);
    out[j] = distance;
  }
}

}  // namespace kindling::detail::cpu
