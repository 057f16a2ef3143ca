#pragma once

#include <cmath>
#include <string_view>

#include "kindling/detail/geometry.hpp"
#include "kindling/ops/arithmetic.hpp"

namespace kindling::nn {

/// Uniform within ±1/√fan_in: what most of PyTorch's layers start with.
inline Tensor uniform_for_fan_in(std::string_view who, const Shape& shape, std::int64_t fan_in) {
  detail::check_shape(who, shape, DType::f32);
  const double bound = fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0;
  return Tensor::rand(shape) * (2 * bound) - bound;
}

}  // namespace kindling::nn
