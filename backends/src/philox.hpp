#pragma once

// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), and the distributions made from its blocks. The seed is the key,
// and a block's number is the low half of the counter, so any block can be computed on its own, on any device.

#include <cstdint>

#include "kindling/op.hpp"
#include "src/scalar_functions.hpp"

namespace kindling::detail {

struct RandomBlock {
  std::uint32_t words[4];

  KINDLING_HOST_DEVICE RandomBlock(std::uint64_t seed, std::uint64_t number)
      : words{static_cast<std::uint32_t>(number), static_cast<std::uint32_t>(number >> 32), 0, 0} {
    auto key0 = static_cast<std::uint32_t>(seed);
    auto key1 = static_cast<std::uint32_t>(seed >> 32);
    for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9U, key1 += 0xBB67AE85U) {
      const std::uint64_t first = std::uint64_t{0xD2511F53U} * words[0];
      const std::uint64_t second = std::uint64_t{0xCD9E8D57U} * words[2];
      words[0] = static_cast<std::uint32_t>(second >> 32) ^ words[1] ^ key0;
      words[1] = static_cast<std::uint32_t>(second);
      words[2] = static_cast<std::uint32_t>(first >> 32) ^ words[3] ^ key1;
      words[3] = static_cast<std::uint32_t>(first);
    }
  }

  KINDLING_HOST_DEVICE std::uint64_t half(int i) const {
    return words[2 * i] | (std::uint64_t{words[2 * i + 1]} << 32);
  }

  /// Element `i` in [0, 1), with as many random bits as `T` holds exactly, so that it never rounds up to 1.
  template <class T>
  KINDLING_HOST_DEVICE scalar::Computed<T> uniform(int i) const {
    if constexpr (scalar::is_same<T, double>) {
      return static_cast<double>(half(i) >> 11) * 0x1p-53;
    } else {
      constexpr int digits = scalar::is_same<T, float> ? 24 : (scalar::is_same<T, Float16> ? 11 : 8);
      return static_cast<float>(words[i] >> (32 - digits)) * (1.0F / (1U << digits));
    }
  }

  /// The 128 bits as a fraction, times `range`. The bias is under 2^-64. A range of 0 stands for 2^64.
  KINDLING_HOST_DEVICE std::uint64_t below(std::uint64_t range) const {
    __extension__ using Wide = unsigned __int128;
    if (range == 0) return half(0);
    return static_cast<std::uint64_t>((Wide{half(0)} * range + ((Wide{half(1)} * range) >> 64)) >> 64);
  }
};

/// A `random` op on elements of type `T`.
template <class T>
struct Sampler {
  static constexpr bool on_floats = scalar::is_float<scalar::Computed<T>>;
  static constexpr int per_block = on_floats ? (sizeof(T) == 8 ? 2 : 4) : 1;

  Sampler(const attr::Random& random, T* out)
      : out(out),
        count(random.shape.numel()),
        skip(random.skip),
        low(random.low),
        range(random.range),
        normal(random.distribution == attr::Distribution::normal) {}

  std::int64_t blocks() const { return (count + per_block - 1) / per_block; }

  /// Writes the elements that come from the op's block number `i`.
  KINDLING_HOST_DEVICE void fill(std::int64_t i, std::uint64_t seed, std::uint64_t counter) const {
    const RandomBlock block(seed, counter + skip + static_cast<std::uint64_t>(i));
    if constexpr (on_floats) {
      using C = scalar::Computed<T>;
      for (int j = 0; j < per_block; j += 2) {
        C pair[2] = {block.uniform<T>(j), block.uniform<T>(j + 1)};
        if (normal) {  // Box and Muller's transform
          const C radius = ::sqrt(-2 * ::log(1 - block.uniform<C>(j)));
          const C angle = static_cast<C>(6.283185307179586) * block.uniform<C>(j + 1);
          pair[0] = radius * ::cos(angle);
          pair[1] = radius * ::sin(angle);
        }
        const std::int64_t at = i * per_block + j;
        if (at < count) out[at] = T(pair[0]);
        if (at + 1 < count) out[at + 1] = T(pair[1]);
      }
    } else {
      out[i] = static_cast<T>(low + block.below(range));
    }
  }

  T* out;
  std::int64_t count;
  std::uint64_t skip, low, range;
  bool normal;
};

}  // namespace kindling::detail
