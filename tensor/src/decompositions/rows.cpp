// The coarse ops that work on the rows of a matrix.

#include "src/decompositions/precision.hpp"

namespace kindling::detail::decompositions {
namespace {

/// The rows of `x`, normalised, and what each was multiplied by.
std::pair<Tensor, Tensor> normalised(const Op& op, Tensor x) {
  const auto [eps, centred] = op.get<attr::Normalize>();
  if (centred) {
    x -= x.detach().mean(1, true);  // Centring twice removes what the rounding of a large mean leaves.
    x -= x.mean(1, true);
  }
  const Tensor scale = rsqrt(square(x).mean(1, true) + eps);
  return {x * scale, scale};
}

}  // namespace

Values linear(const Op& /*op*/, Inputs inputs) {
  const Tensor product = kindling::matmul(widened(inputs[0]), widened(inputs[1]).transpose());
  return narrowed(inputs.size() == 3 ? product + widened(inputs[2]) : product, inputs[0].dtype);
}

Values softmax(const Op& op, Inputs inputs) {
  const Tensor x = widened(inputs[0]);
  const Tensor shifted = x.numel() == 0 ? x : x - x.detach().amax(1, true);
  const Tensor powers = exp(shifted);
  const Tensor total = powers.sum(1, true);
  return narrowed(op.get<attr::Softmax>().log ? shifted - log(total) : powers / total, inputs[0].dtype);
}

Values softmax_gradient(const Op& op, Inputs inputs) {
  const Tensor g = widened(inputs[0]);
  const Tensor y = widened(inputs[1]);
  const bool is_log = op.get<attr::Softmax>().log;
  return narrowed(is_log ? g - exp(y) * g.sum(1, true) : y * (g - (g * y).sum(1, true)), inputs[0].dtype);
}

Values normalize(const Op& op, Inputs inputs) {
  Tensor y = normalised(op, widened(inputs[0])).first;
  if (inputs.size() > 1) y *= widened(inputs[1]);
  if (inputs.size() > 2) y += widened(inputs[2]);
  return narrowed(y, inputs[0].dtype);
}

Values normalize_gradient(const Op& op, Inputs inputs) {
  const Tensor g = widened(inputs[0]);
  const auto [y, scale] = normalised(op, widened(inputs[1]));
  const Tensor weighted = inputs.size() > 2 ? g * widened(inputs[2]) : g;
  Tensor across = weighted - y * (weighted * y).mean(1, true);
  if (op.get<attr::Normalize>().centred) across -= weighted.mean(1, true);

  const std::int64_t blocks = ceil_div(g.size(0), rows_per_partial_sum);
  const Tensor terms = kindling::stack({g * y, g}, 1).pad({0, 0, 0, 0, 0, blocks * rows_per_partial_sum - g.size(0)});
  return {(across * scale).cast(inputs[0].dtype).raw(),
          terms.reshape({blocks, rows_per_partial_sum, 2, g.size(1)}).sum(1).raw()};
}

Values normalize_columns(const Op& op, Inputs inputs) {
  const Tensor x = widened(inputs[0]);
  const Tensor y = normalised(op, x.transpose()).first.transpose() * widened(inputs[1]) + widened(inputs[2]);
  const Tensor data = x.detach();
  return {y.cast(inputs[0].dtype).raw(), kindling::stack({data.mean(0), data.var(0, {.correction = 0})}).raw()};
}

Values cross_entropy(const Op& op, Inputs inputs) {
  if (is_narrow(inputs[0])) return in_f32(op, inputs);
  const auto [ignore_index, smoothing, reduction] = op.get<attr::CrossEntropy>();
  const Tensor logits(inputs[0]);
  const std::int64_t classes = logits.size(1);
  const IntTensor given = IntTensor(inputs[1]).unsqueeze(1);
  const BoolTensor kept = given != ignore_index;
  const IntTensor targets(check_index("cross_entropy", kindling::where(kept, given, 0).raw(), classes));

  const Tensor weight =
      inputs.size() == 3 ? Tensor(inputs[2]).detach() : Tensor::ones({classes}, options_like(logits.raw()));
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
  if (reduction != Reduction::mean) return {(reduction == Reduction::sum ? losses.sum() : losses).raw()};
  const Tensor total = target_weight.sum();
  return {kindling::where(total != 0, losses.sum() / kindling::where(total != 0, total, 1), 0).raw()};
}

}  // namespace kindling::detail::decompositions
