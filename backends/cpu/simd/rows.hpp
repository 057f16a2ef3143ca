#pragma once

// Softmax and the row norms: a few passes over a row while it is in L1. Sums are kept in double.

#include <algorithm>
#include <cmath>

#include "cpu/kernel_table.hpp"

namespace kindling::detail::cpu {

template <class F>
[[gnu::always_inline]] inline double sum_of(std::int64_t length, F term) {
  double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(16)
  for (std::int64_t i = 0; i < length; ++i) sum += term(i);
  return sum;
}

template <class F>
[[gnu::always_inline]] inline void fill_row(float* out, std::int64_t length, F element) {
#pragma omp simd
  for (std::int64_t i = 0; i < length; ++i) out[i] = element(i);
}

template <TileLoop Exp>
void exponentiate(float* out, const void* in, std::int64_t length) {
  Exp(out, &in, length);
}

inline float largest_of(const float* x, std::int64_t length) {
  float largest = x[0];
#pragma omp simd reduction(max : largest)
  for (std::int64_t i = 0; i < length; ++i) largest = x[i] > largest ? x[i] : largest;
  return largest;
}

template <TileLoop Exp>
void softmax_row(const float* x, float* y, std::int64_t n, bool is_log) {
  const float largest = largest_of(x, n);
  fill_row(y, n, [=](std::int64_t i) { return x[i] - largest; });
  exponentiate<Exp>(y, y, n);
  const double total = sum_of(n, [=](std::int64_t i) { return y[i]; });
  if (is_log)
    return fill_row(
        y, n, [=, offset = static_cast<float>(std::log(total))](std::int64_t i) { return x[i] - largest - offset; });
  fill_row(y, n, [=, factor = static_cast<float>(1 / total)](std::int64_t i) { return y[i] * factor; });
}

template <TileLoop Exp>
void softmax_gradient_row(const float* g, const float* y, float* out, std::int64_t n, bool is_log) {
  if (is_log) {
    const auto total = static_cast<float>(sum_of(n, [=](std::int64_t i) { return g[i]; }));
    exponentiate<Exp>(out, y, n);
    return fill_row(out, n, [=](std::int64_t i) { return g[i] - out[i] * total; });
  }
  const auto along = static_cast<float>(sum_of(n, [=](std::int64_t i) { return g[i] * y[i]; }));
  fill_row(out, n, [=](std::int64_t i) { return y[i] * (g[i] - along); });
}

template <TileLoop Exp>
void softmax_rows(const SoftmaxProblem<float>& p, std::int64_t begin, std::int64_t end) {
  for (std::int64_t at = begin * p.length; at < end * p.length; at += p.length) {
    if (p.gradient) {
      softmax_gradient_row<Exp>(p.gradient + at, p.in + at, p.out + at, p.length, p.log);
    } else {
      softmax_row<Exp>(p.in + at, p.out + at, p.length, p.log);
    }
  }
}

inline RowScaling scaling_of(const float* x, std::int64_t n, attr::Normalize settings) {
  const double per_element = 1 / static_cast<double>(n);
  const double mean = settings.centred ? sum_of(n, [=](std::int64_t i) { return x[i]; }) * per_element : 0;
  const double variance = sum_of(n, [=](std::int64_t i) { return (x[i] - mean) * (x[i] - mean); }) * per_element;
  const auto rounded = static_cast<float>(mean);
  return {rounded, static_cast<float>(mean - rounded), static_cast<float>(1 / std::sqrt(variance + settings.eps))};
}

/// `sums` are the partial sums for the weight and then for the bias, to which this row adds.
inline void normalize_gradient_row(const NormalizeProblem<float>& p, std::int64_t at, RowScaling normal, float* sums) {
  const std::int64_t n = p.length;
  const float* x = p.x + at;
  const float* g = p.gradient + at;
  float* out = p.out + at;
  fill_row(sums, n, [=](std::int64_t i) { return sums[i] + g[i] * normal(x[i]); });
  fill_row(sums + n, n, [=](std::int64_t i) { return sums[n + i] + g[i]; });
  if (const float* weight = p.weight) {
    fill_row(out, n, [=](std::int64_t i) { return g[i] * weight[i]; });
    g = out;
  }
  const auto mean_of = [n](auto term) { return static_cast<float>(sum_of(n, term) / static_cast<double>(n)); };
  const float along = mean_of([=](std::int64_t i) { return g[i] * normal(x[i]); });
  const float mean = p.settings.centred ? mean_of([=](std::int64_t i) { return g[i]; }) : 0;
  fill_row(out, n, [=](std::int64_t i) { return (g[i] - normal(x[i]) * along - mean) * normal.scale; });
}

/// For the gradient, `begin` must be the first row of a partial sum.
inline void normalize_rows(const NormalizeProblem<float>& p, std::int64_t begin, std::int64_t end) {
  const std::int64_t n = p.length;
  for (std::int64_t row = begin; row < end; ++row) {
    const float* x = p.x + row * n;
    float* y = p.out + row * n;
    const RowScaling normal = scaling_of(x, n, p.settings);
    if (p.gradient) {
      float* sums = p.partial_sums + row / rows_per_partial_sum * 2 * n;
      if (row % rows_per_partial_sum == 0) std::fill_n(sums, 2 * n, 0.0F);
      normalize_gradient_row(p, row * n, normal, sums);
    } else if (p.bias) {
      fill_row(y, n,
               [=, weight = p.weight, bias = p.bias](std::int64_t i) { return normal(x[i]) * weight[i] + bias[i]; });
    } else if (p.weight) {
      fill_row(y, n, [=, weight = p.weight](std::int64_t i) { return normal(x[i]) * weight[i]; });
    } else {
      fill_row(y, n, [=](std::int64_t i) { return normal(x[i]); });
    }
  }
}

}  // namespace kindling::detail::cpu
