#include "kindling/detail/building_blocks.hpp"
#include "kindling/ops.hpp"
#include "src/op_rules.hpp"

namespace kindling::detail::decompositions {
namespace {

Tensor widened(const Value& x) { return Tensor(x).cast(compute_dtype(x.dtype)); }

Values narrowed(const Tensor& result, DType dtype) { return {result.cast(dtype).raw()}; }

}  // namespace

Values in_f32(const Op& op, Inputs inputs) {
  Values wide;
  for (const Value& input : inputs) wide.push_back(cast(input, compute_dtype(input.dtype)));
  return narrowed(Tensor(dispatch(op, wide)[0]), inputs[0].dtype);
}

Values linear(const Op& /*op*/, Inputs inputs) {
  const Tensor product = kindling::matmul(widened(inputs[0]), widened(inputs[1]).transpose());
  return narrowed(inputs.size() == 3 ? product + widened(inputs[2]) : product, inputs[0].dtype);
}

Values cross_entropy(const Op& op, Inputs inputs) {
  const auto [ignore_index, smoothing, reduction] = op.get<attr::CrossEntropy>();
  const Tensor logits = widened(inputs[0]);
  const std::int64_t classes = logits.size(1);
  const IntTensor given = IntTensor(inputs[1]).unsqueeze(1);
  const BoolTensor kept = given != ignore_index;
  const IntTensor targets(check_index("cross_entropy", kindling::where(kept, given, 0).raw(), classes));

  const Tensor weight =
      inputs.size() == 3 ? widened(inputs[2]).detach() : Tensor::ones({classes}, options_like(logits.raw()));
  const BoolTensor is_target = targets == IntTensor::arange(classes, {.device = logits.device()});
  const Tensor target_weight = kindling::where(kept & is_target, weight, 0);
  const Tensor share =
      (1 - smoothing) * target_weight + smoothing / static_cast<double>(classes) * kindling::where(kept, weight, 0);

  // What has no share is masked before it meets an infinity, so that neither the loss nor its gradient turns NaN.
  const BoolTensor counts = share != 0;
  const Tensor live = kindling::where(counts.any(1, true), logits, 0);
  const Tensor shifted = live - live.detach().amax(1, true);
  const Tensor surprise = log(exp(shifted).sum(1, true)) - shifted;
  const Tensor losses = (kindling::where(counts, surprise, 0) * share).sum(1);
  if (reduction != Reduction::mean)
    return narrowed(reduction == Reduction::sum ? losses.sum() : losses, inputs[0].dtype);
  const Tensor total = target_weight.sum();
  return narrowed(kindling::where(total != 0, losses.sum() / kindling::where(total != 0, total, 1), 0),
                  inputs[0].dtype);
}

Values adam(const Op& op, Inputs inputs) {
  const auto [lr_scale, beta1, beta2, eps, weight_decay, decoupled] = op.get<attr::Adam>();
  const std::size_t count = inputs.size() / 5;
  const DType dtype = inputs[0].dtype;
  const Tensor lr = Tensor(inputs.back()).cast(DType::f64) * lr_scale;
  const auto rounded = [dtype](const Tensor& factor) { return factor.cast(compute_dtype(dtype)); };

  Values outputs(4 * count);
  for (std::size_t i = 0; i < count; ++i) {
    Tensor parameter = widened(inputs[i]);
    Tensor gradient = widened(inputs[4 * count + i]);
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
