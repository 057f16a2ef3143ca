#include "kindling/optim/muon.hpp"

#include <algorithm>

#include "kindling/ops/arithmetic.hpp"
#include "kindling/ops/linalg.hpp"
#include "kindling/ops/math.hpp"
#include "src/optim/conversions.hpp"
#include "src/settings.hpp"

namespace kindling::optim {
namespace {

/// Drives the singular values of `matrix` towards 1: each round takes a value s to a s + b s³ + c s⁵.
Tensor orthogonalized(const Tensor& matrix, const MuonOptions& options) {
  // The Gram matrix of the shorter side is the smaller one.
  if (matrix.size(0) > matrix.size(1)) return orthogonalized(matrix.transpose(), options).transpose();
  const auto [a, b, c] = options.ns_coefficients;
  Tensor x = (matrix / maximum(sqrt(square(matrix).sum()), options.eps)).cast(options.ns_dtype);
  for (std::int64_t round = 0; round < options.ns_steps; ++round) {
    const Tensor gram = matmul(x, x.transpose());
    // The terms of these sums nearly cancel, so each sum is rounded once, at the end.
    const Tensor polynomial = (b * widened(gram) + c * widened(matmul(gram, gram))).cast(x.dtype());
    x = (a * widened(x) + matmul(polynomial, x)).cast(x.dtype());
  }
  return x;
}

double adjustment(AdjustLr rule, const Shape& shape) {
  const auto rows = static_cast<double>(shape[0]);
  const auto columns = static_cast<double>(shape[1]);
  return rule == AdjustLr::original ? std::sqrt(std::max(1.0, rows / columns))
                                    : 0.2 * std::sqrt(std::max(rows, columns));
}

}  // namespace

Muon::Muon(const Groups& groups, const MuonOptions& options)
    : Optimizer("Muon", groups, options.lr, options.weight_decay), options_(options) {
  fraction("Muon", "momentum", options.momentum);
  not_negative("Muon", "eps", options.eps);
  at_least(0, "Muon", "ns_steps", options.ns_steps);
  for (const double coefficient : options.ns_coefficients) {
    if (!std::isfinite(coefficient))
      detail::fail("Muon", "one of the ns_coefficients is ", coefficient, ", and must be finite");
  }
  if (kind_of(options.ns_dtype) != Kind::floating)
    detail::fail("Muon", "ns_dtype is ", options.ns_dtype, ", and must be a float dtype");
  for (const Group& group : groups) {
    for (const Parameter& parameter : group.params) {
      if (parameter.rank() == 2) continue;
      detail::fail("Muon", parameter.name().empty() ? "a parameter" : parameter.name(), " has shape ",
                   parameter.shape(), ", and must be a matrix; give the others to a second optimizer, such as AdamW");
    }
  }
}

void Muon::update(std::span<const Update> updates, const Tensor& lr) {
  for (const Update& update : updates) {
    const Tensor gradient = widened(update.gradient);
    const Tensor velocity = lerp(momentum_buffer_[update.index].value(), gradient, 1 - options_.momentum);
    momentum_buffer_[update.index].assign(velocity);
    const Tensor ahead = options_.nesterov ? lerp(gradient, velocity, options_.momentum) : velocity;

    const Tensor rate = rate_for(update, lr);
    const Tensor stride = rate * adjustment(options_.adjust_lr_fn, gradient.shape());
    Tensor kept = update.parameter;
    if (update.weight_decay != 0) kept *= 1 - rate * update.weight_decay;
    update.parameter.assign(kept - stride * orthogonalized(ahead, options_));
  }
}

}  // namespace kindling::optim
