#include "kindling/nn/losses.hpp"

#include "kindling/detail/building_blocks.hpp"
#include "kindling/ops/arithmetic.hpp"

namespace kindling::nn {
namespace {

Tensor reduced(const Tensor& losses, Reduction reduction) {
  if (reduction == Reduction::none) return losses;
  return reduction == Reduction::sum ? losses.sum() : losses.mean();
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const IntTensor& targets, const CrossEntropyOptions& options) {
  detail::check_usable("cross_entropy", logits.raw());
  detail::check_usable("cross_entropy", targets.raw());
  const int class_axis = logits.dim() > 1 ? 1 : 0;
  if (logits.dim() == 0 || targets.shape() != logits.shape().replace(class_axis, class_axis + 1, {})) {
    detail::fail("cross_entropy", "the logits have shape ", logits.shape(), " and the targets ", targets.shape(),
                 "; they must be [n, classes, ...] and [n, ...]");
  }
  Value inputs[] = {logits.cast(detail::sensitive_dtype(logits.dtype())).raw(), targets.cast(DType::i64).raw(), {}};
  if (logits.dim() != 2) {
    inputs[0] = detail::reshape(detail::move_axis(inputs[0], class_axis, logits.dim() - 1),
                                {targets.numel(), logits.size(class_axis)});
    inputs[1] = detail::reshape(inputs[1], {targets.numel()});
  }
  if (options.weight) inputs[2] = options.weight->detach().cast(inputs[0].dtype).raw();
  const std::span<Value> given(inputs, options.weight ? 3 : 2);
  for (Value& input : given) input = detail::contiguous(input);

  const Op op{OpId::cross_entropy,
              attr::CrossEntropy{options.ignore_index, options.label_smoothing, options.reduction}};
  const Tensor loss(std::move(detail::dispatch(op, given)[0]));
  return options.reduction == Reduction::none ? loss.reshape(targets.shape()) : loss;
}

Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  if (input.shape() != target.shape()) {
    detail::fail("mse_loss", "the input has shape ", input.shape(), " and the target ", target.shape(),
                 "; they must be equal");
  }
  return reduced(square(input.cast(detail::sensitive_dtype(input.dtype())) - target), options.reduction);
}

}  // namespace kindling::nn
