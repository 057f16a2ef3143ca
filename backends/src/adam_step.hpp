#pragma once

#include <cstdint>

#include "kindling/op.hpp"
#include "src/scalar_functions.hpp"

namespace kindling::detail {

/// The settings of an `adam` op that hold for all its tensors, with the slow arithmetic done.
struct AdamSettings {
  explicit AdamSettings(const attr::Adam& adam)
      : lr_scale(static_cast<float>(adam.lr_scale)),
        beta1(static_cast<float>(adam.beta1)),
        beta2(static_cast<float>(adam.beta2)),
        share1(static_cast<float>(1 - adam.beta1)),
        share2(static_cast<float>(1 - adam.beta2)),
        log_beta1(static_cast<float>(::log(adam.beta1))),
        log_beta2(static_cast<float>(::log(adam.beta2))),
        eps(static_cast<float>(adam.eps)),
        coupled_decay(adam.decoupled ? 0 : static_cast<float>(adam.weight_decay)),
        decoupled_decay(adam.decoupled ? static_cast<float>(adam.weight_decay) : 0) {}

  float lr_scale, beta1, beta2, share1, share2, log_beta1, log_beta2, eps, coupled_decay, decoupled_decay;
};

/// One step of Adam on the f32 elements of one tensor.
struct AdamStep {
  /// `step` counts from 1.
  KINDLING_HOST_DEVICE AdamStep(const AdamSettings& settings, float lr, std::int64_t step)
      : s(settings),
        shrink(1 - lr * s.lr_scale * s.decoupled_decay),
        rate(lr * s.lr_scale / -::expm1(static_cast<float>(step) * s.log_beta1)),
        unbias(scalar::rsqrt(-::expm1(static_cast<float>(step) * s.log_beta2))) {}

  KINDLING_HOST_DEVICE void apply(float& parameter, float& mean, float& square, float gradient) const {
    gradient += s.coupled_decay * parameter;
    mean = flushed(s.beta1 * mean + s.share1 * gradient);
    square = flushed(s.beta2 * square + s.share2 * gradient * gradient);
    parameter = parameter * shrink - rate * mean / (::sqrt(square) * unbias + s.eps);
  }

  /// A moment whose gradients stay 0 decays into the denormals and sticks there, which slows a CPU down.
  static KINDLING_HOST_DEVICE float flushed(float x) { return ::fabs(x) < 0x1p-126F ? 0 : x; }

  AdamSettings s;
  float shrink, rate, unbias;
};

}  // namespace kindling::detail
