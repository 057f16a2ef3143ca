// Cuts a batch of matrix products into rectangles for the threads.

#include "cpu/kernel_table.hpp"
#include "cpu/ops.hpp"
#include "cpu/thread_pool.hpp"
#include "kindling/detail/geometry.hpp"
#include "kindling/threads.hpp"

namespace kindling::detail::cpu {
namespace {

/// Multiples of every instruction set's tile.
constexpr std::int64_t row_multiple = 24;
constexpr std::int64_t column_multiple = 32;

struct Cut {
  std::int64_t rows, columns;
};

/// Halves the longer side until there are enough pieces. Square pieces repeat the least packing.
Cut cut_for(const MatrixProduct& product, double work) {
  const int threads = get_num_threads();
  const double wanted = threads == 1 ? 1 : std::min(work / work_per_task, 2.0 * threads);
  Cut cut{product.m, product.n};
  while (static_cast<double>(2 * product.batch.count * ceil_div(product.m, cut.rows) *
                             ceil_div(product.n, cut.columns)) <= wanted) {
    if (cut.columns > column_multiple && 2 * cut.columns >= cut.rows) {
      cut.columns = ceil_div(cut.columns, 2 * column_multiple) * column_multiple;
    } else if (cut.rows > row_multiple) {
      cut.rows = ceil_div(cut.rows, 2 * row_multiple) * row_multiple;
    } else {
      break;
    }
  }
  return cut;
}

}  // namespace

void matmul(const Op& op, Inputs inputs, Inputs outputs) {
  const MatrixProduct product(op, inputs, outputs[0]);
  const double work = static_cast<double>(outputs[0].numel()) * static_cast<double>(product.k);
  const Cut cut = cut_for(product, work);
  const std::int64_t down = ceil_div(product.m, cut.rows);
  const std::int64_t across = ceil_div(product.n, cut.columns);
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
                   const std::int64_t i = piece / across % down * cut.rows;
                   const std::int64_t j = piece % across * cut.columns;
                   std::int64_t offsets[2];
                   product.batch.locate(matrix, offsets);
                   multiply({moved(product.a, offsets[0] + i * product.a.row_stride),
                             moved(product.b, offsets[1] + j * product.b.column_stride),
                             moved(product.bias, j * product.bias.column_stride),
                             product.out + ((matrix * product.m + i) * product.n + j) * element, product.n,
                             std::min(cut.rows, product.m - i), std::min(cut.columns, product.n - j), product.k});
                 }
               });
}

}  // namespace kindling::detail::cpu
