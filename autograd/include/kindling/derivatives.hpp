#pragma once

// Derivatives of whole functions. The inputs may be on any device, tracked or not. All of these work inside `compile`.

#include <initializer_list>
#include <vector>

#include "kindling/tensor_function.hpp"

namespace kindling {

struct DerivativeOptions {
  /// Track the results, so that they can be differentiated in turn.
  bool create_graph = false;
};

/// What `vjp` returns.
struct Vjp {
  Tensor output;
  std::vector<Tensor> gradients;  ///< one for each input, of its shape
};

/// What `jvp` returns.
struct Jvp {
  Tensor output;
  Tensor tangent;  ///< of the output's shape
};

/// `f(inputs)`, and the product of `v`, which has its shape, with its Jacobian.
Vjp vjp(const TensorFunction& f, const std::vector<Tensor>& inputs, const Tensor& v,
        const DerivativeOptions& options = {});

/// `f(inputs)`, and its derivative in the direction of `tangents`. It takes two backward passes.
Jvp jvp(const TensorFunction& f, const std::vector<Tensor>& inputs, const std::vector<Tensor>& tangents,
        const DerivativeOptions& options = {});

/// Every derivative of `f` at `x`, with the output's axes and then the input's. It takes a pass per output element.
Tensor jacobian(const TensorFunction& f, const Tensor& x, const DerivativeOptions& options = {});
/// The same for each of several inputs.
std::vector<Tensor> jacobian(const TensorFunction& f, const std::vector<Tensor>& inputs,
                             const DerivativeOptions& options = {});
inline std::vector<Tensor> jacobian(const TensorFunction& f, std::initializer_list<Tensor> inputs,
                                    const DerivativeOptions& options = {}) {
  return jacobian(f, std::vector(inputs), options);
}

/// Every second derivative of `f`, which gives one element, with the axes of `x` twice.
Tensor hessian(const TensorFunction& f, const Tensor& x, const DerivativeOptions& options = {});

}  // namespace kindling
