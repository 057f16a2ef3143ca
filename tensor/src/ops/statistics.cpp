// Float reductions that are made of simpler ones. The 16-bit floats are widened for all the steps.

#include <cmath>
#include <limits>

#include "kindling/detail/building_blocks.hpp"
#include "kindling/ops.hpp"

namespace kindling::detail {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

Tensor widened(std::string_view who, const Value& x, const Axes& axes) {
  check_usable(who, x);
  resolve_axes(who, axes, x.shape);
  return detail::widened(x);
}

std::int64_t count_over(const Tensor& x, const Axes& axes) {
  return reduced_count(x.shape(), {resolve_axes("", axes, x.shape()), false});
}

/// `x` to a power, with a gradient of 0 at 0, where the true one may be infinite.
Tensor safe_power(const Tensor& x, double exponent) {
  const BoolTensor zero = x == 0;
  const Tensor safe = kindling::where(zero, 1, x);
  return kindling::where(zero, exponent > 0 ? 0 : infinity, exponent == 0.5 ? sqrt(safe) : pow(safe, exponent));
}

Tensor variance(const Tensor& x, const Axes& axes, const VarianceOptions& options) {
  // The mean of large numbers is rounded coarsely, and centring once more removes what that leaves.
  const Tensor roughly_centred = x - x.detach().mean(axes, true);
  const Tensor centred = roughly_centred - roughly_centred.mean(axes, true);
  const double divisor = std::max(static_cast<double>(count_over(x, axes)) - options.correction, 0.0);
  return square(centred).sum(axes, options.keepdim) / divisor;
}

Tensor vector_norm(const Tensor& x, double p, const Axes& axes, bool keepdim) {
  if (std::isnan(p)) fail("norm", "p is NaN");
  if (p == 2) return safe_power(square(x).sum(axes, keepdim), 0.5);
  if (p == 1) return abs(x).sum(axes, keepdim);
  if (p == 0) return abs(sign(kindling::where(isnan(x), 1, x))).sum(axes, keepdim);
  if (std::isfinite(p)) return safe_power(safe_power(abs(x), p).sum(axes, keepdim), 1 / p);
  if (count_over(x, axes) == 0) fail("norm", "cannot take an infinite norm over an empty axis of shape ", x.shape());
  return p > 0 ? abs(x).amax(axes, keepdim) : abs(x).amin(axes, keepdim);
}

}  // namespace

Value var(const Value& x, const Axes& axes, const VarianceOptions& options) {
  return variance(widened("var", x, axes), axes, options).cast(x.dtype).raw();
}

Value stddev(const Value& x, const Axes& axes, const VarianceOptions& options) {
  return safe_power(variance(widened("stddev", x, axes), axes, options), 0.5).cast(x.dtype).raw();
}

Value norm(const Value& x, double p, const Axes& axes, bool keepdim) {
  return vector_norm(widened("norm", x, axes), p, axes, keepdim).cast(x.dtype).raw();
}

Value logsumexp(const Value& x, const Axes& axes, bool keepdim) {
  const Tensor wide = widened("logsumexp", x, axes);
  if (x.numel() == 0) return log(wide.sum(axes, keepdim)).cast(x.dtype).raw();
  const Tensor largest = wide.detach().amax(axes, true);
  const Tensor shift = kindling::where(isfinite(largest), largest, 0);
  const Tensor logs = log(exp(wide - shift).sum(axes, keepdim));
  return (logs + shift.reshape(logs.shape())).cast(x.dtype).raw();
}

}  // namespace kindling::detail
