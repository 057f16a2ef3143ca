// Each of the sums, and each part of the columns' maps, is an array of its own, so that loops over a row vectorise.

#include "src/column_norm.hpp"

#include "cpu/memory.hpp"
#include "cpu/ops.hpp"

namespace kindling::detail::cpu {
namespace {

using Problem = ColumnNormProblem<float>;

constexpr std::int64_t most_parts = 64;

void add_up(const Problem& p, std::int64_t first, std::int64_t end, double* sums) {
  const std::int64_t n = p.columns;
  const float* origin = p.x;
  std::fill_n(sums, 4 * n, 0.0);
  for (std::int64_t row = first; row < end; ++row) {
    const float* x = p.x + row * n;
#pragma omp simd
    for (std::int64_t i = 0; i < n; ++i) {
      const double d = double{x[i]} - origin[i];
      sums[i] += d;
      sums[n + i] += d * d;
    }
    if (!p.gradient) continue;
    const float* g = p.gradient + row * n;
#pragma omp simd
    for (std::int64_t i = 0; i < n; ++i) {
      sums[2 * n + i] += g[i];
      sums[3 * n + i] += g[i] * (double{x[i]} - origin[i]);
    }
  }
}

void apply(const Problem& p, std::int64_t row, const float* maps) {
  const std::int64_t n = p.columns;
  const float* x = p.x + row * n;
  const float* g = p.gradient ? p.gradient + row * n : x;  // The op itself multiplies it by 0.
  float* out = p.out + row * n;
#pragma omp simd
  for (std::int64_t i = 0; i < n; ++i)
    out[i] = ColumnMap{maps[i], maps[n + i], maps[2 * n + i], maps[3 * n + i]}(x[i], g[i]);
}

}  // namespace

void normalize_columns(const Op& op, Inputs inputs, Inputs outputs) {
  const Problem p(op, inputs, outputs);
  const std::int64_t n = p.columns;
  const std::int64_t parts =
      std::clamp<std::int64_t>(std::min(p.rows * n / elements_per_task, p.rows / 16), 1, most_parts);
  const Workspace<double> partial(parts * 4 * n);
  parallel_for(parts, 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t part = begin; part < end; ++part)
      add_up(p, part * p.rows / parts, (part + 1) * p.rows / parts, partial.data() + part * 4 * n);
  });

  const Workspace<float> maps(4 * n);
  for (std::int64_t i = 0; i < n; ++i) {
    ColumnSums sums{};
    for (std::int64_t part = 0; part < parts; ++part) {
      const double* at = partial.data() + part * 4 * n + i;
      sums += {at[0], at[n], at[2 * n], at[3 * n]};
    }
    const auto [mean, per_x, per_g, offset] = p.finish(i, sums);
    for (std::int64_t slot = 0; const float value : {mean, per_x, per_g, offset}) maps.data()[slot++ * n + i] = value;
  }
  parallel_for(p.rows, elements_per_task / n, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin; row < end; ++row) apply(p, row, maps.data());
  });
}

}  // namespace kindling::detail::cpu
