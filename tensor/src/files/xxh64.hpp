#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace kindling::detail {

/// The XXH64 hash of a stream of bytes. It runs at about the speed of memory with no special instructions.
class Xxh64 {
 public:
  explicit Xxh64(std::uint64_t seed = 0);

  void update(std::span<const std::byte> bytes);
  std::uint64_t digest() const;

 private:
  static constexpr std::size_t stripe = 32;

  void absorb(std::span<const std::byte> stripes);

  std::uint64_t seed_;
  std::array<std::uint64_t, 4> lanes_;
  std::array<std::byte, stripe> pending_ = {};  ///< the last `length_ % stripe` bytes
  std::uint64_t length_ = 0;
};

}  // namespace kindling::detail
