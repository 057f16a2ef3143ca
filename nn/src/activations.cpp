// A branch that `where` does not take still gets a gradient of 0, which an infinite slope would turn into NaN. So each
// branch is given only inputs at which it is finite.

#include "kindling/nn/activations.hpp"

#include <cmath>

#include "src/stable_math.hpp"

namespace kindling {
namespace {

using nn::log1p_exp;
using nn::widened;

/// `x * gate(x)`, for a gate that rises from 0 to 1.
Tensor self_gated(std::string_view who, const Tensor& x, Tensor (*gate)(const Tensor&)) {
  constexpr double saturated = 1000;  // beyond which each gate is exactly 0 or 1, in f64 too
  const Tensor wide = widened(who, x);
  const Tensor bounded = clamp(wide, -saturated, saturated);
  return where(wide > saturated, wide, bounded * gate(bounded)).cast(x.dtype());
}

Tensor exponential_linear(const Tensor& x, double alpha) {
  const BoolTensor positive = x > 0;
  return where(positive, x, alpha * expm1(where(positive, 0, x)));
}

}  // namespace

Tensor leaky_relu(const Tensor& x, double negative_slope) {
  detail::check_usable("leaky_relu", x.raw());
  return where(x > 0, x, negative_slope == 0 ? relu(x) : x * negative_slope);
}

Tensor prelu(const Tensor& x, const Tensor& weight) {
  const Tensor wide = widened("prelu", x);
  const Tensor slopes = widened("prelu", weight);
  const std::int64_t channels = x.dim() > 1 ? x.size(1) : 1;
  if (weight.dim() > 1 || (weight.numel() != 1 && weight.numel() != channels)) {
    detail::fail("prelu", "cannot apply the weight ", weight.shape(), " to the input ", x.shape(),
                 ": it must be [1], or [channels] for an input [n, channels, ...]");
  }
  Shape along_channels = detail::repeated(x.dim(), 1);
  if (x.dim() > 1) along_channels[1] = weight.numel();
  const BoolTensor positive = wide > 0;
  return where(positive, wide, slopes.reshape(along_channels) * where(positive, 0, wide))
      .cast(promote_types(x.dtype(), weight.dtype()));
}

Tensor elu(const Tensor& x, double alpha) { return exponential_linear(widened("elu", x), alpha).cast(x.dtype()); }

Tensor selu(const Tensor& x) {
  constexpr double scale = 1.0507009873554805;
  constexpr double alpha = 1.6732632423543772;
  return (scale * exponential_linear(widened("selu", x), alpha)).cast(x.dtype());
}

Tensor gelu(const Tensor& x, const GELUOptions& options) {
  return detail::apply<Tensor>(options.approximate == Approximate::tanh ? OpId::gelu_tanh : OpId::gelu, x.raw());
}

Tensor silu(const Tensor& x) { return self_gated("silu", x, sigmoid); }

Tensor mish(const Tensor& x) {
  return self_gated("mish", x, [](const Tensor& bounded) { return tanh(log1p_exp(bounded)); });
}

Tensor softplus(const Tensor& x, const SoftplusOptions& options) {
  const auto [beta, threshold] = options;
  if (beta == 0 || !std::isfinite(beta)) detail::fail("softplus", "beta is ", beta, ", and must be finite and not 0");
  const Tensor wide = widened("softplus", x);
  const Tensor scaled = beta * wide;
  return where(scaled > threshold, wide, log1p_exp(scaled) / beta).cast(x.dtype());
}

Tensor hardswish(const Tensor& x) {
  const Tensor wide = widened("hardswish", x);
  const Tensor curved = where(abs(wide.detach()) >= 3, 0, wide);
  return where(wide >= 3, wide, curved * (curved + 3) / 6).cast(x.dtype());
}

Tensor glu(const Tensor& x, Dim dim) {
  const Tensor wide = widened("glu", x);
  const int axis = detail::resolve_axis("glu", dim, x.shape());
  if (x.dim() == 0 || x.size(axis) % 2 != 0) {
    detail::fail("glu", "cannot halve axis ", axis, " of shape ", x.shape(), ": its size must be even");
  }
  const std::int64_t half = x.size(axis) / 2;
  return (wide.narrow(axis, 0, half) * sigmoid(wide.narrow(axis, half, half))).cast(x.dtype());
}

nn::PReLU::PReLU(Dim num_parameters, const PReLUOptions& options)
    : weight(Tensor::full(detail::Layout::dense({num_parameters}, DType::f32, "PReLU").shape, options.init)) {}

}  // namespace kindling
