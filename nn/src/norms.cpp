#include "kindling/nn/norms.hpp"

#include "kindling/detail/building_blocks.hpp"

namespace kindling::nn {
namespace {

Tensor normalize(const char* who, const Tensor& x, const Shape& shape, const std::optional<Tensor>& weight,
                 const std::optional<Tensor>& bias, attr::Normalize settings) {
  detail::check_usable(who, x.raw());
  if (shape.empty() || shape.size() > x.dim() || x.shape().between(x.dim() - shape.size(), x.dim()) != shape) {
    detail::fail(who, "the input has shape ", x.shape(), ", and must end in the normalized shape ", shape);
  }
  if (!(settings.eps >= 0)) detail::fail(who, "eps is ", settings.eps, ", and must not be negative");

  Values inputs{detail::as_rows(x.cast(detail::sensitive_dtype(x.dtype())).raw(), shape.size())};
  const auto add = [&](const char* role, const Tensor& vector) {
    if (vector.shape() != shape)
      detail::fail(who, "the ", role, " has shape ", vector.shape(), ", and must have ", shape);
    inputs.push_back(vector.dim() == 1 ? vector.raw() : vector.flatten().raw());
  };
  if (weight || bias) add("weight", weight ? *weight : Tensor::ones(shape, detail::options_like(x.raw())));
  if (bias) add("bias", *bias);
  detail::promote_all(who, inputs);
  for (Value& input : inputs) input = detail::contiguous(input);
  const Tensor y(detail::dispatch({OpId::normalize, settings}, inputs)[0]);
  return y.shape() == x.shape() ? y : y.reshape(x.shape());
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Axes& normalized_shape, const std::optional<Tensor>& weight,
                  const std::optional<Tensor>& bias, double eps) {
  return normalize("layer_norm", x, normalized_shape, weight, bias, {eps, true});
}

Tensor rms_norm(const Tensor& x, const Axes& normalized_shape, const std::optional<Tensor>& weight,
                std::optional<double> eps) {
  const double spacing = x.dtype() == DType::f64 ? 0x1p-52 : 0x1p-23;
  return normalize("rms_norm", x, normalized_shape, weight, std::nullopt, {eps.value_or(spacing), false});
}

LayerNorm::LayerNorm(const Axes& normalized_shape, const LayerNormOptions& options)
    : shape_(normalized_shape), eps_(options.eps) {
  if (options.elementwise_affine) weight.emplace(Tensor::ones(shape_));
  if (options.elementwise_affine && options.bias) bias.emplace(Tensor::zeros(shape_));
}

RMSNorm::RMSNorm(const Axes& normalized_shape, const RMSNormOptions& options)
    : shape_(normalized_shape), eps_(options.eps) {
  if (options.elementwise_affine) weight.emplace(Tensor::ones(shape_));
}

}  // namespace kindling::nn
