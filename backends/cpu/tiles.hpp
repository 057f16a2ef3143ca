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

/// The loop of an elementwise op. Only those that move or convert elements take the 16-bit floats.
inline TileLoop loop_of(OpId id, DType operand, DType result) {
  if (id == OpId::cast || id == OpId::copy) return kernels().converter(operand, result);
  return id == OpId::where ? kernels().where[static_cast<int>(operand)] : kernels().loop(id, operand);
}

/// Copies out the `count` elements that a walk over `data` comes to from `begin` on.
void gather_tile(std::byte* to, const std::byte* data, DType dtype, const IndexSpace<1>& walk, std::int64_t begin,
                 std::int64_t count);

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
