// Three launches: partial sums, a warp for each column to finish them, and the affine map. The parts take the rows in
// turn, so that reads coalesce however few the columns are.

#include "src/column_norm.hpp"

#include "cuda/launch.cuh"

namespace kindling::detail::cuda {
namespace {

template <class T>
struct AddUp {
  __device__ void operator()(std::int64_t first) const {
    const double origin = float{p.x[first % p.columns]};
    ColumnSums sums{};
#pragma unroll 4
    for (std::int64_t i = first; i < p.rows * p.columns; i += parts * p.columns) {
      const double d = float{p.x[i]} - origin;
      const double g = p.gradient ? float{p.gradient[i]} : 0;
      sums += {d, d * d, g, g * d};
    }
    partial[first] = sums;
  }

  ColumnNormProblem<T> p;
  std::int64_t parts;
  ColumnSums* partial;
};

template <class T>
__global__ void finish_kernel(const __grid_constant__ AddUp<T> task, ColumnMap* maps) {
  const std::int64_t column = thread_number() / 32;
  if (column >= task.p.columns) return;
  ColumnSums sums{};
#pragma unroll 4
  for (std::int64_t part = threadIdx.x % 32; part < task.parts; part += 32)
    sums += task.partial[part * task.p.columns + column];
  sums = {sum_over_team(sums.d, 32), sum_over_team(sums.dd, 32), sum_over_team(sums.g, 32), sum_over_team(sums.gd, 32)};
  if (threadIdx.x % 32 == 0) maps[column] = task.p.finish(column, sums);
}

template <class T>
struct Apply {
  __device__ void operator()(std::int64_t i) const {
    p.out[i] = T(maps[i % p.columns](p.x[i], p.gradient ? float{p.gradient[i]} : 0));
  }

  ColumnNormProblem<T> p;
  const ColumnMap* maps;
};

}  // namespace

void normalize_columns(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  visit_f32_or_bf16(inputs[0].dtype, [&]<class T> {
    const ColumnNormProblem<T> p(op, inputs, outputs);
    const std::int64_t parts =
        std::min({ceil_div(p.rows, 8), ceil_div(512 * queue.multiprocessors, p.columns), std::int64_t{1024}});
    const AddUp<T> task{p, parts, queue.scratch<ColumnSums>(parts * p.columns)};
    auto* maps = queue.scratch<ColumnMap>(p.columns);
    for_each(queue, parts * p.columns, task);
    launch(queue, finish_kernel<T>, grid_of(ceil_div(32 * p.columns, block_size)), block_size, task, maps);
    for_each(queue, p.rows * p.columns, Apply<T>{p, maps});
  });
}

}  // namespace kindling::detail::cuda
