#pragma once

#include <vector>

#include "kindling/tensor_function.hpp"

namespace kindling {

/// `f(inputs)`, without keeping the tensors that its backward pass needs: that pass runs `f` again to get them. The
/// second run sees the random numbers and `State` values that the first saw, and writes no `State`. `f` is kept until
/// then, so what it captures by reference must live that long.
Tensor checkpoint(TensorFunction f, const std::vector<Tensor>& inputs);

}  // namespace kindling
