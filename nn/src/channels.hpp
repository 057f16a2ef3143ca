#pragma once

// Checks for the norms whose input is [n, channels, …].

#include <string_view>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/tensor.hpp"

namespace kindling::nn {

inline std::int64_t channels_of(std::string_view who, const Tensor& x) {
  detail::check_usable(who, x.raw());
  if (x.dim() < 2) detail::fail(who, "the input has shape ", x.shape(), ", and must be [n, channels, ...]");
  return x.size(1);
}

inline Tensor per_channel(std::string_view who, std::string_view role, const Tensor& vector, std::int64_t channels) {
  detail::check_usable(who, vector.raw());
  if (vector.shape() != Shape{channels}) {
    detail::fail(who, "the input has ", channels, " channels, and the ", role, " has shape ", vector.shape());
  }
  return vector;
}

}  // namespace kindling::nn
