#include "kindling/nn/norms.hpp"

#include "src/channels.hpp"
#include "src/settings.hpp"
#include "src/stable_math.hpp"

namespace kindling::nn {
namespace {

Tensor normalize(const char* who, const Tensor& x, const Shape& shape, const std::optional<Tensor>& weight,
                 const std::optional<Tensor>& bias, detail::attr::Normalize settings) {
  detail::check_usable(who, x.raw());
  if (shape.empty() || shape.size() > x.dim() || x.shape().between(x.dim() - shape.size(), x.dim()) != shape) {
    detail::fail(who, "the input has shape ", x.shape(), ", and must end in the normalized shape ", shape);
  }
  not_negative(who, "eps", settings.eps);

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

void check_groups(std::string_view who, std::int64_t groups, std::int64_t channels) {
  if (groups < 1 || channels % groups != 0)
    detail::fail(who, "cannot split ", channels, " channels into ", groups, " equal groups");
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

Tensor group_norm(const Tensor& x, Dim num_groups, const std::optional<Tensor>& weight,
                  const std::optional<Tensor>& bias, double eps) {
  constexpr const char* who = "group_norm";
  const std::int64_t channels = channels_of(who, x);
  check_groups(who, num_groups, channels);
  const std::int64_t length = x.shape().between(1, x.dim()).numel() / num_groups;
  const Tensor groups = widened(who, x).reshape({x.size(0), num_groups, length});
  Tensor y = normalize(who, groups, {length}, std::nullopt, std::nullopt, {eps, true}).reshape(x.shape());
  DType dtype = detail::sensitive_dtype(x.dtype());
  const auto spread = [&](const char* role, const Tensor& vector) {
    dtype = promote_types(dtype, vector.dtype());
    return per_channel(who, role, vector, channels).reshape(detail::ones_but(x.dim(), 1, channels));
  };
  if (weight) y *= spread("weight", *weight);
  if (bias) y += spread("bias", *bias);
  return y.cast(dtype);
}

LayerNorm::LayerNorm(const Axes& normalized_shape, const LayerNormOptions& options)
    : shape_(normalized_shape), eps_(not_negative("LayerNorm", "eps", options.eps)) {
  if (options.elementwise_affine) weight.emplace(Tensor::ones(shape_));
  if (options.elementwise_affine && options.bias) bias.emplace(Tensor::zeros(shape_));
}

RMSNorm::RMSNorm(const Axes& normalized_shape, const RMSNormOptions& options)
    : shape_(normalized_shape), eps_(options.eps) {
  not_negative("RMSNorm", "eps", eps_.value_or(0));
  if (options.elementwise_affine) weight.emplace(Tensor::ones(shape_));
}

GroupNorm::GroupNorm(Dim num_groups, Dim num_channels, const GroupNormOptions& options)
    : groups_(num_groups), eps_(not_negative("GroupNorm", "eps", options.eps)) {
  check_groups("GroupNorm", num_groups, num_channels);
  if (!options.affine) return;
  weight.emplace(Tensor::ones({num_channels}));
  bias.emplace(Tensor::zeros({num_channels}));
}

}  // namespace kindling::nn
