#pragma once

// Conversions that cost no op where there is nothing to convert.

#include "kindling/detail/op_table.hpp"
#include "kindling/tensor.hpp"

namespace kindling::optim {

/// The 16-bit floats as f32, in which a small `eps` or a square does not round to zero.
inline Tensor widened(const Tensor& x) { return x.cast(detail::compute_dtype(x.dtype())); }

inline Tensor on_device(const Tensor& x, Device device) { return x.device() == device ? x : x.to_device(device); }

}  // namespace kindling::optim
