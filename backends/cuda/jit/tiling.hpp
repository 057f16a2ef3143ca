#pragma once

#include <cstdint>

#include "capture/schedule.hpp"
#include "kindling/detail/geometry.hpp"

namespace kindling::detail::cuda {

/// How a generated kernel shares out a matrix of `count` elements in rows of `length`, of which the last may be short.
/// A block takes a band of the rows and a slab of the columns. It depends on nothing but the instruction and the size
/// of the GPU, and so does the order of every sum.
struct Tiling {
  static constexpr int threads = 256;

  int teams() const { return threads / team; }
  std::int64_t rows() const { return ceil_div(count, length); }
  std::int64_t band_rows() const { return std::int64_t{passes} * depth * teams(); }
  int slab_columns() const { return team * chunks * width; }
  std::int64_t bands() const { return ceil_div(rows(), band_rows()); }
  std::int64_t slabs() const { return ceil_div(length, slab_columns()); }
  std::int64_t blocks() const { return bands() * slabs(); }

  std::int64_t count, length;
  int width = 1;   ///< neighbouring elements that a thread takes in one access
  int chunks = 1;  ///< such accesses in each of a thread's rows
  int depth = 1;   ///< rows that a thread holds at once
  int team = 1;    ///< threads that share a row
  int passes = 1;
};

/// For a fused instruction.
Tiling tiling_for(const Instruction& instruction, int multiprocessors);

/// For sums over the columns of a matrix that one band is to finish.
Tiling one_band(std::int64_t rows, std::int64_t length);

}  // namespace kindling::detail::cuda
