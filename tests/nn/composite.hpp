#pragma once

// Checks for any function that is composed of tensor ops. The inputs are f32, on an autodiff device.

#include <limits>
#include <vector>

#include "kindling/tensor_function.hpp"
#include "support/expect.hpp"

namespace kindling::test {

inline constexpr double inf = std::numeric_limits<double>::infinity();

/// Checks the result and then the gradient of its sum for the first inputs, eagerly and compiled.
void expect_results(const TensorFunction& f, const std::vector<Tensor>& inputs,
                    const std::vector<std::vector<double>>& expected, Here here = {});

/// Checks that first and second derivatives match finite differences, that `compile` changes nothing, and that the
/// 16-bit floats give the f32 result rounded once. Keep the inputs away from kinks.
void expect_sound(const TensorFunction& f, const std::vector<Tensor>& inputs, Here here = {});

}  // namespace kindling::test
