#include "src/decompositions/precision.hpp"

namespace kindling::detail::decompositions {

Values sum_of_squares(const Op& /*op*/, Inputs inputs) {
  Tensor total = square(widened(inputs[0])).sum();
  for (const Value& x : inputs.subspan(1)) total += square(widened(x)).sum();
  return narrowed(total, inputs[0].dtype);
}

Values adam(const Op& op, Inputs inputs) {
  const auto [lr_scale, beta1, beta2, eps, weight_decay, decoupled] = op.get<attr::Adam>();
  const std::size_t count = inputs.size() / 5;
  const DType dtype = inputs[0].dtype;
  const Tensor lr = Tensor(inputs[5 * count]).cast(DType::f64) * lr_scale;
  const auto rounded = [dtype](const Tensor& factor) { return factor.cast(compute_dtype(dtype)); };

  Values outputs(4 * count);
  for (std::size_t i = 0; i < count; ++i) {
    Tensor parameter = widened(inputs[i]);
    Tensor gradient = widened(inputs[4 * count + i]);
    if (inputs.size() == 5 * count + 2) gradient *= widened(inputs.back());
    if (weight_decay != 0 && decoupled) parameter *= rounded(1 - lr * weight_decay);
    if (weight_decay != 0 && !decoupled) gradient += weight_decay * parameter;
    const Tensor mean = beta1 * widened(inputs[count + i]) + (1 - beta1) * gradient;
    const Tensor square = beta2 * widened(inputs[2 * count + i]) + (1 - beta2) * gradient * gradient;
    const IntTensor step = IntTensor(inputs[3 * count + i]) + 1;
    const Tensor time = step.to_float(DType::f64);
    parameter -=
        rounded(lr / (1 - pow(beta1, time))) * mean / (sqrt(square) * rounded(rsqrt(1 - pow(beta2, time))) + eps);

    outputs[i] = parameter.cast(dtype).raw();
    outputs[count + i] = mean.cast(dtype).raw();
    outputs[2 * count + i] = square.cast(dtype).raw();
    outputs[3 * count + i] = step.raw();
  }
  return outputs;
}

}  // namespace kindling::detail::decompositions
