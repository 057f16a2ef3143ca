#pragma once

#include <kindling/kindling.hpp>

/// The periodic activation `x + sin(alpha x)² / alpha`, for f32 `x` [rows, features] and `alpha` [features].
kindling::Tensor snake(const kindling::Tensor& x, const kindling::Tensor& alpha);

/// `snake` with a trained frequency for each feature.
struct Snake : kindling::nn::Module {
  explicit Snake(int features) : alpha(kindling::Tensor::ones({features})) {}

  kindling::Tensor operator()(const kindling::Tensor& x) const { return snake(x, alpha); }

  kindling::Parameter alpha;
  KINDLING_FIELDS(alpha)
};
