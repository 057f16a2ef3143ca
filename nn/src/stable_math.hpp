#pragma once

// Steps that keep activations, losses and layers accurate in every float dtype and over its whole range.

#include <string_view>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/ops.hpp"

namespace kindling::nn {

/// `x` in the dtype that it is computed in: f32 for the 16-bit floats. Throws, in the name of `who`, if it is
/// undefined.
inline Tensor widened(std::string_view who, const Tensor& x) {
  detail::check_usable(who, x.raw());
  return detail::widened(x);
}

/// `log(1 + exp(x))`. Unlike `relu` and `abs`, `where` keeps to one smooth branch at 0, so every derivative holds
/// there.
inline Tensor log1p_exp(const Tensor& x) {
  const BoolTensor positive = x > 0;
  return where(positive, x, 0) + log1p(exp(where(positive, -x, x)));
}

}  // namespace kindling::nn
