#include "kindling/gradcheck.hpp"

#include <cmath>
#include <ostream>

#include "kindling/autodiff.hpp"
#include "kindling/derivatives.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/modes.hpp"
#include "kindling/ops.hpp"

namespace kindling {
namespace {

std::vector<Tensor> in_f64(const char* who, const std::vector<Tensor>& inputs) {
  if (inputs.empty()) detail::fail(who, "needs at least one input");
  std::vector<Tensor> wide;
  wide.reserve(inputs.size());
  for (const Tensor& x : inputs) wide.push_back(x.detach().cast(DType::f64).to_device(autodiff(x.device())));
  return wide;
}

/// Calls `f` on tracked inputs, since it may differentiate inside.
Tensor evaluate(const TensorFunction& f, std::vector<Tensor> inputs) {
  for (Tensor& x : inputs) x = x.require_grad();
  return f(inputs).detach().cast(DType::f64);
}

/// The central differences for one input, as [input elements, output elements].
std::vector<double> differences(const TensorFunction& f, std::vector<Tensor> inputs, std::size_t which, double eps) {
  const Tensor x = inputs[which];
  const IntTensor positions = IntTensor::arange(x.numel(), {.device = x.device()}).reshape(x.shape());
  std::vector<Tensor> columns;
  for (std::int64_t element = 0; element < x.numel(); ++element) {
    const auto nudged = [&](double by) {
      inputs[which] = where(positions == element, x + by, x);
      return evaluate(f, inputs);
    };
    columns.push_back((nudged(eps) - nudged(-eps)).flatten() / (2 * eps));
  }
  return columns.empty() ? std::vector<double>() : cat(columns).to_vector<double>();
}

/// The Jacobians as [output elements, input elements]. With the axes of both they could have too many.
std::vector<Tensor> flat_jacobians(const TensorFunction& f, const std::vector<Tensor>& inputs) {
  const auto of_vectors = [&](std::vector<Tensor> given) {
    for (std::size_t i = 0; i < given.size(); ++i) given[i] = given[i].reshape(inputs[i].shape());
    return f(given).flatten();
  };
  std::vector<Tensor> vectors = inputs;
  for (Tensor& x : vectors) x = x.flatten();
  return jacobian(of_vectors, vectors);
}

GradcheckResult compare(const char* who, const TensorFunction& f, const std::vector<Tensor>& inputs,
                        const GradcheckOptions& options) {
  if (!(options.eps > 0 && options.atol >= 0 && options.rtol >= 0)) {
    detail::fail(who, "eps must be positive, and the tolerances must not be negative");
  }
  const EnableGrad tracking;
  const std::vector<Tensor> jacobians = flat_jacobians(f, inputs);
  GradcheckResult worst;
  double worst_ratio = -1;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const std::vector<double> analytic = jacobians[i].to_vector<double>();
    const std::vector<double> numeric = differences(f, inputs, i, options.eps);
    const std::int64_t columns = inputs[i].numel();
    for (std::int64_t k = 0; k < std::ssize(analytic); ++k) {
      const double expected = numeric[k % columns * (std::ssize(analytic) / columns) + k / columns];
      const double error = std::abs(analytic[k] - expected);
      const double ratio = error == 0 ? 0 : error / (options.atol + options.rtol * std::abs(expected));
      if (ratio <= worst_ratio || std::isnan(worst_ratio)) continue;
      worst_ratio = ratio;
      worst = {ratio <= 1, i, k % columns, k / columns, analytic[k], expected};
    }
  }
  worst.message =
      detail::concat(who, worst.ok ? " passed" : " failed", ": the worst derivative is that of output element ",
                     worst.output_element, " by element ", worst.input_element, " of input ", worst.input,
                     ": analytic ", worst.analytic, ", numeric ", worst.numeric);
  return worst;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const GradcheckResult& result) { return out << result.message; }

GradcheckResult gradcheck(const TensorFunction& f, const std::vector<Tensor>& inputs, const GradcheckOptions& options) {
  return compare("gradcheck", f, in_f64("gradcheck", inputs), options);
}

GradcheckResult gradgradcheck(const TensorFunction& f, const std::vector<Tensor>& inputs,
                              const GradcheckOptions& options) {
  const EnableGrad tracking;
  std::vector<Tensor> arguments = in_f64("gradgradcheck", inputs);
  const Tensor output = evaluate(f, arguments);
  arguments.push_back(0.5 + rand_like(output, {.device = autodiff(output.device())}, Generator(0)));

  const auto gradients = [&f](const std::vector<Tensor>& all) {
    const std::vector<Tensor> xs(all.begin(), all.end() - 1);
    std::vector<Tensor> parts =
        grad(f(xs), xs, {.grad_output = all.back(), .create_graph = true, .allow_unused = true});
    for (Tensor& part : parts) part = part.flatten().to_device(all.back().device());
    return cat(parts);
  };
  return compare("gradgradcheck", gradients, arguments, options);
}

}  // namespace kindling
