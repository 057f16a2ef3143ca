#pragma once

// Expectations that must hold both eagerly and under `compile`.

#include <vector>

#include "support/expect.hpp"
#include "tensor/function.hpp"

namespace kindling::test {

/// A tensor of any kind.
struct Given {
  template <AnyTensor T>
  Given(const T& tensor) : value(tensor.raw()) {}

  Value value;
};

/// Checks the shape, dtype and elements of each result of `f(inputs)`.
void expect_results(const Function& f, const std::vector<Given>& inputs, const std::vector<Given>& expected,
                    Tolerance tolerance = {}, Here here = {});

/// Checks the gradient of the sum of `f(inputs)` for each float input.
void expect_gradients(const Function& f, const std::vector<Given>& inputs, const std::vector<Given>& expected,
                      Here here = {});

/// Checks that `f(inputs)` throws, or leaves an error for the next `synchronize`, and that the device then works.
void expect_failure(const Function& f, const std::vector<Given>& inputs, const std::vector<std::string_view>& parts,
                    Here here = {});

}  // namespace kindling::test
