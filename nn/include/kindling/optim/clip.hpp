#pragma once

#include "kindling/gradients.hpp"

namespace kindling::optim {

/// What `clip_grad_norm` returns.
struct Clipped {
  Gradients gradients;
  Tensor norm;  ///< before clipping, of rank 0
};

/// Scales all the gradients by one factor, so that their norm as one long vector is at most `max_norm`. `norm_type` may
/// be infinite. A NaN in one gradient spreads to the norm and to all the others.
[[nodiscard]] Clipped clip_grad_norm(const Gradients& gradients, double max_norm, double norm_type = 2);

/// Clamps every element to ±`clip_value`.
[[nodiscard]] Gradients clip_grad_value(const Gradients& gradients, double clip_value);

}  // namespace kindling::optim
