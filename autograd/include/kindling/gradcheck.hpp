#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>

#include "kindling/tensor_function.hpp"

namespace kindling {

struct GradcheckOptions {
  double eps = 1e-6;  ///< the step of the central differences
  double atol = 1e-5;
  double rtol = 1e-3;
};

/// The verdict, and the derivative that was furthest outside its tolerance (or closest to it).
struct [[nodiscard]] GradcheckResult {
  bool ok = true;
  std::size_t input = 0;
  std::int64_t input_element = 0;  ///< a row-major position, as is `output_element`
  std::int64_t output_element = 0;
  double analytic = 0;
  double numeric = 0;
  std::string message = {};  ///< all of that in a sentence

  explicit operator bool() const { return ok; }
};

std::ostream& operator<<(std::ostream& out, const GradcheckResult& result);

/// Compares every entry of the Jacobian of `f` with central differences. The inputs are converted to f64 first.
GradcheckResult gradcheck(const TensorFunction& f, const std::vector<Tensor>& inputs,
                          const GradcheckOptions& options = {});

/// The same for the second derivatives. It checks the function from the inputs and a fixed, non-uniform output gradient
/// (which counts as one more input) to all the input gradients, flattened and joined.
GradcheckResult gradgradcheck(const TensorFunction& f, const std::vector<Tensor>& inputs,
                              const GradcheckOptions& options = {});

}  // namespace kindling
