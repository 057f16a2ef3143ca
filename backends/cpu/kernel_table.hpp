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
  bool accumulate = false;      ///< floats only: `out` takes the place of the bias
  bool b_is_packed = false;     ///< floats only: `b.data` is what `KernelTable::pack` made
  std::int64_t rows_after = 0;  ///< of `a`, which the same thread is likely to take next
};

inline Matrix matrix(const float* data, std::int64_t row_stride, std::int64_t column_stride) {
  return {reinterpret_cast<const std::byte*>(data), row_stride, column_stride};
}

/// A multiple of every instruction set's vector.
inline constexpr std::int64_t queries_at_a_time = 32;

/// A multiple of every instruction set's panel.
inline constexpr std::int64_t widest_panel = 64;

inline std::int64_t packed_floats(std::int64_t depth, std::int64_t columns) {
  return depth * ((columns + widest_panel - 1) / widest_panel * widest_panel);
}

/// One group's channels under the windows of the pixels [first, first + count) of y, side by side. One stride is 1.
struct Patches {
  attr::Sliding sliding;
  float* x;  ///< the group's first channel
  std::int64_t x_stride, channels;
  float* data;
  std::int64_t first, count;
  std::int64_t pixel_stride, element_stride;
};

/// One of the four pooling ops.
struct Pooling {
  OpId id;
  attr::Sliding sliding;
  const float* in;
  float* out;
  std::int64_t channels;
  std::int64_t outputs;  ///< of one image
  std::int32_t* which = nullptr;
};

struct AdamSpan {
  float *new_parameter, *new_mean, *new_square;
  const float *parameter, *mean, *square, *gradient;
  float factor;  ///< of the gradient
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
  void (*pack)(float* panels, const Matrix& b, std::int64_t depth, std::int64_t columns);
  /// The one fills the patches from x, and the other adds them to it.
  void (*gather_patches)(const Patches&);
  void (*scatter_patches)(const Patches&);
  void (*pool)(const Pooling&, std::int64_t image);
  /// These take the rows from `begin` to `end`, and do the op or its gradient, as the problem says.
  void (*softmax)(const SoftmaxProblem<float>&, std::int64_t begin, std::int64_t end);
  void (*normalize)(const NormalizeProblem<float>&, std::int64_t begin, std::int64_t end);
  /// One block of queries, and the gradient of a whole head. The workspace holds one block's scores, and two. `next` is
  /// the head that is likely to follow.
  void (*attend)(const AttentionHead<float>&, const AttentionHead<float>& next, std::int64_t first_query,
                 float* workspace);
  void (*attend_backward)(const AttentionHead<float>&, const AttentionHead<float>& next, float* workspace);
  /// These take `count` rows through every step. The weight is packed, and the workspace holds their products.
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
