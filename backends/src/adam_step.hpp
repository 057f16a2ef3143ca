#pragma once

// Freestanding, so that NVRTC can read it too.

#include "src/scalar_functions.hpp"

namespace kindling::detail {

/// The settings of an `adam` op that hold for all its tensors, with the slow arithmetic done; see `settings_of`.
struct AdamSettings {
  float lr_scale, beta1, beta2, share1, share2, log_beta1, log_beta2, eps, coupled_decay, decoupled_decay;
};

/// One step of Adam on the f32 elements of one tensor.
struct AdamStep {
  /// `step` counts from 1.
  KINDLING_HOST_DEVICE AdamStep(const AdamSettings& settings, float lr, long long step)
      : s(settings),
        shrink(multiply_add(-lr * s.lr_scale, s.decoupled_decay, 1)),
        rate(lr * s.lr_scale / -::expm1(static_cast<float>(step) * s.log_beta1)),
        unbias(scalar::rsqrt(-::expm1(static_cast<float>(step) * s.log_beta2))) {}

  KINDLING_HOST_DEVICE void apply(float& parameter, float& mean, float& square, float gradient) const {
    gradient = multiply_add(s.coupled_decay, parameter, gradient);
    mean = flushed(multiply_add(s.beta1, mean, s.share1 * gradient));
    square = flushed(multiply_add(s.beta2, square, s.share2 * gradient * gradient));
    parameter = multiply_add(parameter, shrink, -rate * mean / multiply_add(::sqrt(square), unbias, s.eps));
  }

  /// Spelled out for a GPU, so that its generated kernels round as its compiled ones do.
  static KINDLING_HOST_DEVICE float multiply_add(float a, float b, float c) {
#ifdef __CUDA_ARCH__
    return __fmaf_rn(a, b, c);
#else
    return a * b + c;
#endif
  }

  /// A moment whose gradients stay 0 decays into the denormals and sticks there, which slows a CPU down.
  static KINDLING_HOST_DEVICE float flushed(float x) { return ::fabs(x) < 0x1p-126F ? 0 : x; }

  AdamSettings s;
  float shrink, rate, unbias;
};

}  // namespace kindling::detail
