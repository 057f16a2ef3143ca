#pragma once

// Conversions that cost no op where there is nothing to convert.

#include "kindling/detail/building_blocks.hpp"
#include "kindling/tensor.hpp"

namespace kindling::optim {

// In f32, a small `eps` or a square does not round to zero.
using detail::widened;

inline Tensor on_device(const Tensor& x, Device device) { return x.device() == device ? x : x.to_device(device); }

}  // namespace kindling::optim
