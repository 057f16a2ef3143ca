// Works on a few rows at a time, in the gradient's own memory: shift, exponentiate them all in one loop, normalise.

#include "src/cross_entropy.hpp"

#include <cmath>
#include <numeric>

#include "cpu/kernel_table.hpp"
#include "cpu/ops.hpp"
#include "cpu/thread_pool.hpp"
#include "kindling/detail/geometry.hpp"

namespace kindling::detail::cpu {
namespace {

constexpr std::int64_t rows_at_a_time = 32;
constexpr std::int64_t most_pieces = 64;

float shift_row(const float* logits, float* out, std::int64_t classes) {
  float largest = logits[0];
#pragma omp simd reduction(max : largest)
  for (std::int64_t c = 1; c < classes; ++c) largest = logits[c] > largest ? logits[c] : largest;
#pragma omp simd
  for (std::int64_t c = 0; c < classes; ++c) out[c] = logits[c] - largest;
  return largest;
}

/// Turns a row of exponentials into its gradient, and returns its loss before scaling.
float finish_row(const CrossEntropyProblem& problem, std::int64_t row, float largest, float scale) {
  const std::int64_t classes = problem.classes;
  const std::int64_t target = problem.targets[row];
  const float* logits = problem.logits + row * classes;
  float* gradient = problem.gradient + row * classes;
  double sum = 0;
#pragma omp simd reduction(+ : sum)
  for (std::int64_t c = 0; c < classes; ++c) sum += gradient[c];
  const auto log_sum = static_cast<float>(std::log(sum));

  // Without smoothing, only the target has a share.
  const std::int64_t first = problem.on_each == 0 ? target : 0;
  const std::int64_t last = problem.on_each == 0 ? target : classes - 1;
  double loss = 0;
  double total_share = 0;
  for (std::int64_t c = first; !problem.is_ignored(target) && c <= last; ++c) {
    const float share = problem.share(c, target);
    total_share += share;
    if (share != 0) loss += share * (log_sum - (logits[c] - largest));
  }
  if (total_share == 0 || scale == 0) {
    std::fill_n(gradient, classes, 0.0F);
    return 0;
  }
  const auto factor = static_cast<float>(scale * total_share / sum);
#pragma omp simd
  for (std::int64_t c = 0; c < classes; ++c) gradient[c] *= factor;
  for (std::int64_t c = first; c <= last; ++c) gradient[c] -= scale * problem.share(c, target);
  return static_cast<float>(loss);
}

double run_rows(const CrossEntropyProblem& problem, std::int64_t begin, std::int64_t end, float scale) {
  const std::int64_t classes = problem.classes;
  const std::int64_t batch = std::clamp<std::int64_t>(4096 / classes, 1, rows_at_a_time);
  double total = 0;
  for (; begin < end; begin += batch) {
    const std::int64_t count = std::min(batch, end - begin);
    float* const shifted = problem.gradient + begin * classes;
    float largest[rows_at_a_time];
    for (std::int64_t i = 0; i < count; ++i)
      largest[i] = shift_row(problem.logits + (begin + i) * classes, shifted + i * classes, classes);
    const void* input = shifted;
    kernels().loop(OpId::exp, DType::f32)(shifted, &input, count * classes);
    for (std::int64_t i = 0; i < count; ++i) {
      const float loss = finish_row(problem, begin + i, largest[i], scale);
      if (problem.options.reduction == Reduction::none) problem.loss[begin + i] = loss;
      total += loss;
    }
  }
  return total;
}

}  // namespace

void cross_entropy(const Op& op, Inputs inputs, Inputs outputs) {
  const CrossEntropyProblem problem(op, inputs, outputs);
  double kept_weight = 0;
  for (const std::int64_t target : std::span(problem.targets, problem.rows)) {
    if (problem.is_ignored(target)) continue;
    if (!problem.is_class(target)) throw_bad_index(problem.name, target, problem.classes);
    kept_weight += problem.weight(target);
  }
  const double scale = problem.scale(kept_weight);

  const std::int64_t pieces = std::clamp<std::int64_t>(problem.rows * (problem.classes + 32) / 8192, 1, most_pieces);
  const std::int64_t length = ceil_div(problem.rows, pieces);
  double totals[most_pieces];
  run_tasks(static_cast<int>(pieces), [&](int i) {
    totals[i] = run_rows(problem, i * length, std::min((i + 1) * length, problem.rows), static_cast<float>(scale));
  });
  if (problem.options.reduction != Reduction::none)
    *problem.loss = static_cast<float>(scale * std::accumulate(totals, totals + pieces, 0.0));
}

}  // namespace kindling::detail::cpu
