#include "kindling/detail/adam_operands.hpp"
#include "src/decompositions/precision.hpp"

namespace kindling::detail::decompositions {

Values sum_of_squares(const Op& /*op*/, Inputs inputs) {
  Tensor total = square(widened(inputs[0])).sum();
  for (const Value& x : inputs.subspan(1)) total += square(widened(x)).sum();
  return narrowed(total, inputs[0].dtype);
}

Values adam(const Op& op, Inputs inputs) {
  const auto [lr_scale, beta1, beta2, eps, weight_decay, decoupled] = op.get<attr::Adam>();
  const auto operands = AdamOperands::among(inputs.size());
  const DType dtype = inputs[0].dtype;
  const Tensor lr = Tensor(inputs[operands.rate()]).cast(DType::f64) * lr_scale;
  const auto rounded = [dtype](const Tensor& factor) { return factor.cast(compute_dtype(dtype)); };

  Values outputs(operands.outputs());
  for (std::size_t i = 0; i < operands.count; ++i) {
    const auto at = [&](std::size_t role) { return operands.at(role, i); };
    Tensor parameter = widened(inputs[at(AdamOperands::parameter)]);
    Tensor gradient = widened(inputs[at(AdamOperands::gradient)]);
    if (operands.has_factor) gradient *= widened(inputs[operands.factor()]);
    if (weight_decay != 0 && decoupled) parameter *= rounded(1 - lr * weight_decay);
    if (weight_decay != 0 && !decoupled) gradient += weight_decay * parameter;
    const Tensor mean = beta1 * widened(inputs[at(AdamOperands::mean)]) + (1 - beta1) * gradient;
    const Tensor square = beta2 * widened(inputs[at(AdamOperands::square)]) + (1 - beta2) * gradient * gradient;
    const IntTensor step = IntTensor(inputs[at(AdamOperands::step)]) + 1;
    const Tensor time = step.to_float(DType::f64);
    parameter -=
        rounded(lr / (1 - pow(beta1, time))) * mean / (sqrt(square) * rounded(rsqrt(1 - pow(beta2, time))) + eps);

    outputs[at(AdamOperands::parameter)] = parameter.cast(dtype).raw();
    outputs[at(AdamOperands::mean)] = mean.cast(dtype).raw();
    outputs[at(AdamOperands::square)] = square.cast(dtype).raw();
    outputs[at(AdamOperands::step)] = step.raw();
  }
  return outputs;
}

}  // namespace kindling::detail::decompositions
