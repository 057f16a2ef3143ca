#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernel_table.hpp"
#include "src/index_space.hpp"

namespace kindling::detail::cpu {

/// The elements that an elementwise loop takes at a time. A few operands of them fit in L1.
inline constexpr std::int64_t tile_size = 1024;

struct alignas(64) TileBuffer {
  std::byte bytes[tile_size * 8];
};

/// Presents any operand (a strided or broadcast view, or a scalar) as contiguous tiles of one dtype.
class TileReader {
 public:
  TileReader(const Value& x, const Shape& shape, DType wanted);

  /// The `count` elements from row-major position `begin` on: where they lie if possible, else in a buffer.
  const void* read(std::int64_t begin, std::int64_t count);

 private:
  const std::byte* gather(std::int64_t begin, std::int64_t count);

  const std::byte* data_;
  DType dtype_;
  IndexSpace<1> space_;
  TileLoop convert_;
  std::int64_t filled_ = 0;  ///< how much of the tile already holds an operand that is the same everywhere
  TileBuffer gathered_;
  TileBuffer converted_;
};

}  // namespace kindling::detail::cpu
