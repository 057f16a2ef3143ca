#pragma once

#include <cstdint>

#include "src/adam_step.hpp"
#include "src/attention.hpp"
#include "src/elementwise_ops.hpp"
#include "src/matrix_product.hpp"
#include "src/recurrence.hpp"
#include "src/row_problems.hpp"

namespace kindling::detail::cpu {

/// An elementwise op on `count` contiguous elements of each operand. `out` may be one of the inputs.
using TileLoop = void (*)(void* out, const void* const* inputs, std::int64_t count);

/// A rectangle of the result of one matrix product.
struct ProductBlock {
  Matrix a, b, bias;
  std::byte* out;
  std::int64_t out_stride, rows, columns, depth;
  bool accumulate = false;   ///< floats only: `out` takes the place of the bias
  bool b_is_packed = false;  ///< floats only: `b.data` is what `Gemm::pack` made
};

inline Matrix matrix(const float* data, std::int64_t row_stride, std::int64_t column_stride) {
  return {reinterpret_cast<const std::byte*>(data), row_stride, column_stride};
}

/// A multiple of every instruction set's tile.
inline constexpr std::int64_t queries_at_a_time = 48;

/// Room for the packed weight, in either direction, and for so many rows of gates.
inline std::int64_t unrolling_floats(const RecurrenceSizes& sizes, std::int64_t rows) {
  constexpr std::int64_t widest_panel = 32;
  return (sizes.hidden + widest_panel + rows) * (sizes.gates + widest_panel);
}

struct AdamSpan {
  float *new_parameter, *new_mean, *new_square;
  const float *parameter, *mean, *square, *gradient;
  std::int64_t count;
};

/// The loops that are built once for each instruction set. They are single-threaded and allocate nothing.
struct KernelTable {
  /// By op and compute dtype; null where the op does not take the dtype.
  TileLoop elementwise[listed_op_count][dtype_count];
  TileLoop where[dtype_count];
  /// By the dtypes from and to.
  TileLoop cast[dtype_count][dtype_count];
  /// The sum of each of `rows` contiguous rows, over `divisor`; and each column's sum added to an `Accumulate`'s state.
  void (*sum_rows[dtype_count])(void* out, const void* in, std::int64_t rows, std::int64_t length, double divisor);
  void (*add_columns[dtype_count])(void* states, const void* in, std::int64_t rows, std::int64_t length,
                                   std::int64_t row_stride);
  void (*multiply[dtype_count])(const ProductBlock&);
  /// These take the rows from `begin` to `end`, and do the op or its gradient, as the problem says.
  void (*softmax)(const SoftmaxProblem<float>&, std::int64_t begin, std::int64_t end);
  void (*normalize)(const NormalizeProblem<float>&, std::int64_t begin, std::int64_t end);
  /// One block of queries, and the gradient of a whole head. The workspace holds one block's scores, and two.
  void (*attend)(const AttentionHead<float>&, std::int64_t first_query, float* workspace);
  void (*attend_backward)(const AttentionHead<float>&, float* workspace);
  /// These take `count` rows through every step. The workspace is of `unrolling_floats`.
  void (*unroll)(const RecurrenceProblem&, std::int64_t first, std::int64_t count, float* workspace);
  void (*unroll_backward)(const RecurrenceGradientProblem&, std::int64_t first, std::int64_t count, float* workspace);
  void (*adam)(const AdamStep&, const AdamSpan&);
  /// The distances from one row of `bytes` bytes to each of `count` others.
  void (*hamming)(std::int32_t* out, const std::byte* row, const std::byte* others, std::int64_t count,
                  std::int64_t bytes);

  TileLoop loop(OpId id, DType dtype) const { return elementwise[static_cast<int>(id)][static_cast<int>(dtype)]; }
  TileLoop converter(DType from, DType to) const { return cast[static_cast<int>(from)][static_cast<int>(to)]; }
};

/// The table for the best instruction set that may be used.
const KernelTable& kernels();

}  // namespace kindling::detail::cpu
