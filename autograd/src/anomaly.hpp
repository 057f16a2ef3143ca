#pragma once

// `DetectAnomaly`. An op is blamed for a NaN if none came in, and for an infinity if all that came in was finite. The
// checks are ops themselves, so they are compiled along with the rest.

#include <span>
#include <string>

#include "kindling/detail/op_table.hpp"
#include "kindling/tensor.hpp"

namespace kindling::detail {

void check_forward(const Op& op, Inputs inputs, Inputs outputs);
void check_backward(const std::string& name, std::span<const Tensor> gradients, std::span<const Tensor> results);

}  // namespace kindling::detail
