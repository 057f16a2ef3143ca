#pragma once

// A decomposition computes in f32 for the 16-bit floats, and rounds once.

#include "kindling/detail/building_blocks.hpp"
#include "kindling/ops.hpp"
#include "src/op_rules.hpp"

namespace kindling::detail::decompositions {

inline Values narrowed(const Tensor& result, DType dtype) { return {result.cast(dtype).raw()}; }

}  // namespace kindling::detail::decompositions
