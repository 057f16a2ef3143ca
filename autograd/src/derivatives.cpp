#include "kindling/derivatives.hpp"

#include "kindling/autodiff.hpp"
#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/modes.hpp"
#include "kindling/ops.hpp"

namespace kindling {

void detail::check_argument_count(std::size_t given, std::size_t taken) {
  if (given != taken) fail("TensorFunction", "the function takes ", taken, " tensors, and got ", given);
}

namespace {

/// One call of a function on inputs that each have a node of their own, so that equal ones get separate gradients.
class Evaluation {
 public:
  Evaluation(const TensorFunction& f, const std::vector<Tensor>& given, const DerivativeOptions& options)
      : given_(given), create_graph_(options.create_graph) {
    for (const Tensor& x : given) {
      const Tensor moved = x.to_device(autodiff(x.device()));
      inputs_.push_back(create_graph_ && x.requires_grad() ? moved : moved.require_grad());
    }
    output_ = f(inputs_);
    detail::check_usable("the function's result", output_.raw());
  }

  const Tensor& output() const { return output_; }

  std::vector<Tensor> pull_back(const Tensor& v, bool create_graph) const {
    return grad(output_, inputs_,
                {.grad_output = v, .retain_graph = true, .create_graph = create_graph, .allow_unused = true});
  }

  /// A result as the caller gets it: without `create_graph`, untracked, and off autodiff if input `i` was.
  Tensor finished(const Tensor& result, std::size_t i = 0) const {
    if (create_graph_) return result;
    const bool unwraps = i < given_.size() && result.device() == autodiff(given_[i].device());
    return unwraps ? result.detach().to_device(given_[i].device()) : result.detach();
  }

 private:
  EnableGrad tracking_;
  const std::vector<Tensor>& given_;
  bool create_graph_;
  std::vector<Tensor> inputs_;
  Tensor output_;
};

}  // namespace

Vjp vjp(const TensorFunction& f, const std::vector<Tensor>& inputs, const Tensor& v, const DerivativeOptions& options) {
  const Evaluation call(f, inputs, options);
  if (v.shape() != call.output().shape())
    detail::fail("vjp", "v has shape ", v.shape(), ", and the output ", call.output().shape());
  Vjp result{call.finished(call.output()), call.pull_back(v, options.create_graph)};
  for (std::size_t i = 0; i < inputs.size(); ++i) result.gradients[i] = call.finished(result.gradients[i], i);
  return result;
}

Jvp jvp(const TensorFunction& f, const std::vector<Tensor>& inputs, const std::vector<Tensor>& tangents,
        const DerivativeOptions& options) {
  if (tangents.size() != inputs.size())
    detail::fail("jvp", "got ", tangents.size(), " tangents for ", inputs.size(), " inputs");
  const Evaluation call(f, inputs, options);
  // The pull-back of u is linear in u, so its own pull-back is the push-forward.
  const Tensor u = zeros_like(call.output(), {.device = autodiff(call.output().device())}).require_grad();
  const std::vector<Tensor> pulled = call.pull_back(u, true);
  Tensor total = Tensor::zeros({}, {.dtype = u.dtype(), .device = u.device()});
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (tangents[i].shape() != inputs[i].shape()) {
      detail::fail("jvp", "tangent ", i, " has shape ", tangents[i].shape(), ", and its input ", inputs[i].shape());
    }
    total += (pulled[i] * tangents[i]).sum().to_device(u.device());
  }
  const Tensor tangent =
      grad(total, {u}, {.retain_graph = true, .create_graph = options.create_graph, .allow_unused = true})[0];
  return {call.finished(call.output()), call.finished(tangent)};
}

std::vector<Tensor> jacobian(const TensorFunction& f, const std::vector<Tensor>& inputs,
                             const DerivativeOptions& options) {
  const Evaluation call(f, inputs, options);
  const Tensor& output = call.output();
  const IntTensor positions = IntTensor::arange(output.numel(), {.device = output.device()}).reshape(output.shape());
  std::vector<std::vector<Tensor>> rows(inputs.size());
  for (std::int64_t element = 0; element < output.numel(); ++element) {
    const std::vector<Tensor> row =
        call.pull_back((positions == element).to_float(output.dtype()), options.create_graph);
    for (std::size_t i = 0; i < inputs.size(); ++i) rows[i].push_back(row[i]);
  }

  std::vector<Tensor> jacobians;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Shape shape = inputs[i].shape().replace(0, 0, output.shape());
    const Tensor whole =
        rows[i].empty() ? Tensor::zeros(shape, detail::options_like(inputs[i].raw())) : stack(rows[i]).reshape(shape);
    jacobians.push_back(call.finished(whole, i));
  }
  return jacobians;
}

Tensor jacobian(const TensorFunction& f, const Tensor& x, const DerivativeOptions& options) {
  return jacobian(f, std::vector{x}, options)[0];
}

Tensor hessian(const TensorFunction& f, const Tensor& x, const DerivativeOptions& options) {
  const auto gradient = [&f](const Tensor& at) {
    const Tensor y = f({at});
    if (y.numel() != 1) detail::fail("hessian", "the function gives shape ", y.shape(), ", and must give one element");
    return grad(y, {at}, {.create_graph = true, .allow_unused = true})[0];
  };
  return jacobian(gradient, x, options);
}

}  // namespace kindling
