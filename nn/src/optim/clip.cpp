#include "kindling/optim/clip.hpp"

#include <cmath>
#include <vector>

#include "kindling/detail/dispatch.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/ops/arithmetic.hpp"
#include "kindling/ops/math.hpp"
#include "src/optim/conversions.hpp"

namespace kindling::optim {
namespace {

/// By one op, which takes contiguous f32 on one device. Undefined if it cannot take them, or there are none.
Tensor sum_of_squares(const Gradients& gradients) {
  std::vector<Value> all;
  for (const auto& [key, gradient] : gradients) {
    if (gradient.numel() == 0) continue;
    const bool is_elsewhere = !all.empty() && gradient.device() != all[0].device();
    if (gradient.dtype() != DType::f32 || is_elsewhere) return {};
    all.push_back(gradient.raw());
  }
  return all.empty() ? Tensor() : Tensor(detail::dispatch(OpId::sum_of_squares, all)[0]);
}

/// Undefined if there are no elements.
Tensor joint_norm(const Gradients& gradients, double p) {
  if (const Tensor sum = p == 2 ? sum_of_squares(gradients) : Tensor(); sum.defined()) return sqrt(sum);
  const bool largest = std::isinf(p);
  Tensor total;
  for (const auto& [key, gradient] : gradients) {
    if (gradient.numel() == 0) continue;
    const Tensor x = widened(gradient);
    const Tensor share = largest ? abs(x).amax() : (p == 2 ? square(x) : pow(abs(x), p)).sum();
    if (!total.defined()) {
      total = share;
    } else {
      const Tensor near = on_device(share, total.device());
      total = largest ? maximum(total, near) : total + near;
    }
  }
  if (largest || !total.defined()) return total;
  return p == 2 ? sqrt(total) : pow(total, 1 / p);
}

}  // namespace

Clipped clip_grad_norm(const Gradients& gradients, double max_norm, double norm_type) {
  if (!(max_norm >= 0)) detail::fail("clip_grad_norm", "max_norm is ", max_norm, ", and must not be negative");
  if (!(norm_type > 0)) detail::fail("clip_grad_norm", "norm_type is ", norm_type, ", and must be above 0");
  // Adam wants them so too, and can then apply the factor itself.
  const Gradients dense = gradients.map([](const Tensor& gradient) { return gradient.contiguous(); });
  const Tensor norm = joint_norm(dense, norm_type);
  if (!norm.defined()) return {gradients, Tensor::zeros({})};
  const Tensor factor = minimum(max_norm / (norm + 1e-6), 1);
  const auto scale = [&](const Tensor& gradient) {
    const Tensor fitted = on_device(factor, gradient.device()).cast(detail::compute_dtype(gradient.dtype()));
    return (gradient * fitted).cast(gradient.dtype());
  };
  return {dense.map(scale), norm};
}

Gradients clip_grad_value(const Gradients& gradients, double clip_value) {
  if (!(clip_value >= 0)) detail::fail("clip_grad_value", "clip_value is ", clip_value, ", and must not be negative");
  return gradients.map([=](const Tensor& gradient) { return clamp(gradient, -clip_value, clip_value); });
}

}  // namespace kindling::optim
