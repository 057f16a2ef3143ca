#pragma once

// `normalize_columns` and its gradient take two passes. The first adds up a few sums for each column, in double and
// relative to the column's first element, so that a large mean costs no precision. The second is affine.

#include <cstdint>

#include "kindling/detail/op_table.hpp"
#include "src/scalar_functions.hpp"

namespace kindling::detail {

/// The sums of `d`, `d²`, `g` and `g d`, where `d` is an element less the column's first, and `g` its gradient.
struct ColumnSums {
  KINDLING_HOST_DEVICE ColumnSums& operator+=(const ColumnSums& other) {
    return *this = {d + other.d, dd + other.dd, g + other.g, gd + other.gd};
  }

  double d, dd, g, gd;
};

struct ColumnMap {
  KINDLING_HOST_DEVICE float operator()(float x, float g) const { return (x - mean) * per_x + g * per_g + offset; }

  float mean, per_x, per_g, offset;
};

template <class T>
struct ColumnNormProblem {
  ColumnNormProblem(const Op& op, Inputs inputs, Inputs outputs)
      : gradient(op.id == OpId::normalize_columns_gradient ? inputs[0].data<T>() : nullptr),
        x(inputs[gradient ? 1 : 0].template data<T>()),
        weight(inputs[gradient ? 2 : 1].template data<T>()),
        bias(gradient ? nullptr : inputs[2].data<T>()),
        out(outputs[0].data<T>()),
        summary(outputs[1].data<float>()),
        rows(inputs[0].shape[0]),
        columns(inputs[0].shape[1]),
        eps(op.get<attr::Normalize>().eps) {}

  /// Writes the column's part of the second output, and gives what the second pass does to its elements.
  KINDLING_HOST_DEVICE ColumnMap finish(std::int64_t column, const ColumnSums& sums) const {
    const auto count = static_cast<double>(rows);
    const double shift = sums.d / count;
    const double mean = float{x[column]} + shift;
    const double variance = scalar::relu(sums.dd / count - shift * shift);
    const double scale = scalar::rsqrt(variance + eps);
    const double along = (sums.gd - shift * sums.g) * scale;
    summary[column] = static_cast<float>(gradient ? along : mean);
    summary[columns + column] = static_cast<float>(gradient ? sums.g : variance);

    const double factor = scale * float{weight[column]};
    const double per_x = gradient ? -factor * scale * along / count : factor;
    const double offset = gradient ? -factor * sums.g / count : float{bias[column]};
    const auto rounded = static_cast<float>(mean);
    return {rounded, static_cast<float>(per_x), gradient ? static_cast<float>(factor) : 0,
            static_cast<float>(offset - (mean - rounded) * per_x)};
  }

  const T* gradient;  ///< null for the op itself
  const T *x, *weight, *bias;
  T* out;
  float* summary;
  std::int64_t rows, columns;
  double eps;
};

}  // namespace kindling::detail
