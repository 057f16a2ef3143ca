// Cuts a batch of matrix products into rectangles for the threads.

#include "cpu/kernel_table.hpp"
#include "cpu/ops.hpp"
#include "cpu/packed_matrices.hpp"
#include "cpu/thread_pool.hpp"
#include "kindling/detail/geometry.hpp"
#include "kindling/threads.hpp"

namespace kindling::detail::cpu {
namespace {

/// The height of a tile.
constexpr std::int64_t row_multiple = 6;
/// Fewer rows do not repay a pass over B.
constexpr std::int64_t least_rows = 4 * row_multiple;

/// One side of the result, in nearly equal pieces of whole units.
struct Side {
  std::int64_t start(std::int64_t piece) const {
    return std::min(length, ceil_div(length, unit) * piece / pieces * unit);
  }
  bool can_halve() const { return 2 * pieces <= ceil_div(length, std::max(unit, least_rows)); }

  std::int64_t length, unit;
  std::int64_t pieces = 1;
};

struct Cut {
  Side down, across;
};

/// Halves the longer side until there are enough pieces, since square ones repeat the least packing. But a weight's
/// gradient is first cut by rows, as the optimizer will cut it.
Cut cut_for(const MatrixProduct& product, double work) {
  const int threads = get_num_threads();
  const double wanted = threads == 1 ? 1 : std::min(work / work_per_task, 2.0 * threads);
  Side down{product.m, row_multiple};
  Side across{product.n, widest_panel};
  while (static_cast<double>(2 * product.batch.count * down.pieces * across.pieces) <= wanted) {
    const bool rows_first = product.a.row_stride == 1 && down.pieces == 1;
    const bool is_wide = !rows_first && 2 * product.n * down.pieces >= product.m * across.pieces;
    Side& side = down.can_halve() && !(is_wide && across.can_halve()) ? down : across;
    if (!side.can_halve()) break;
    side.pieces *= 2;
  }
  return {down, across};
}

/// Many rows times a matrix that stays in L2, as in a layer.
bool is_tall(const MatrixProduct& product) {
  constexpr std::int64_t floats_in_cache = 96 << 10;
  return product.dtype == DType::f32 && product.batch.count == 1 && product.m >= 8 * least_rows &&
         packed_floats(product.k, product.n) <= floats_in_cache;
}

/// With B packed once, the pieces can be small, so that a slow thread holds nobody up.
void multiply_tall(const MatrixProduct& product) {
  const PackedMatrices packed(product.b, product.k, product.n);
  const std::int64_t row_work = product.k * product.n;
  const std::int64_t rows = least_rows * ceil_div(static_cast<std::int64_t>(2 * work_per_task), row_work * least_rows);
  const double work = static_cast<double>(product.m) * static_cast<double>(row_work);
  share_with_workspace(ceil_div(product.m, rows), work, 0, [&](std::int64_t piece, float* /*workspace*/) {
    const std::int64_t first = piece * rows;
    const std::int64_t end = std::min(first + rows, product.m);
    Matrix a = product.a;
    a.data += first * a.row_stride * static_cast<std::int64_t>(sizeof(float));
    kernels().multiply[static_cast<int>(DType::f32)]({.a = a,
                                                      .b = packed[0],
                                                      .bias = product.bias,
                                                      .out = product.out + first * product.n * sizeof(float),
                                                      .out_stride = product.n,
                                                      .rows = end - first,
                                                      .columns = product.n,
                                                      .depth = product.k,
                                                      .b_is_packed = true,
                                                      .rows_after = product.m - end});
  });
}

}  // namespace

void matmul(const Op& op, Inputs inputs, Inputs outputs) {
  const MatrixProduct product(op, inputs, outputs[0]);
  if (is_tall(product)) return multiply_tall(product);
  const double work = static_cast<double>(outputs[0].numel()) * static_cast<double>(product.k);
  const Cut cut = cut_for(product, work);
  const std::int64_t down = cut.down.pieces;
  const std::int64_t across = cut.across.pieces;
  const std::int64_t pieces = product.batch.count * down * across;
  const auto element = static_cast<std::int64_t>(size_of(product.dtype));
  const auto multiply = kernels().multiply[static_cast<int>(product.dtype)];
  const auto moved = [element](Matrix matrix, std::int64_t offset) {
    if (matrix.data) matrix.data += offset * element;
    return matrix;
  };

  parallel_for(pieces, static_cast<std::int64_t>(static_cast<double>(pieces) * work_per_task / work),
               [&](std::int64_t begin, std::int64_t end) {
                 for (std::int64_t piece = begin; piece < end; ++piece) {
                   const std::int64_t matrix = piece / (down * across);
                   const std::int64_t i = cut.down.start(piece / across % down);
                   const std::int64_t j = cut.across.start(piece % across);
                   std::int64_t offsets[2];
                   product.batch.locate(matrix, offsets);
                   multiply({moved(product.a, offsets[0] + i * product.a.row_stride),
                             moved(product.b, offsets[1] + j * product.b.column_stride),
                             moved(product.bias, j * product.bias.column_stride),
                             product.out + ((matrix * product.m + i) * product.n + j) * element, product.n,
                             cut.down.start(piece / across % down + 1) - i, cut.across.start(piece % across + 1) - j,
                             product.k});
                 }
               });
}

}  // namespace kindling::detail::cpu
