#pragma once

#include <cmath>

#include "kindling/op.hpp"
#include "src/adam_step.hpp"

namespace kindling::detail {

inline AdamSettings settings_of(const attr::Adam& adam) {
  const auto decay = static_cast<float>(adam.weight_decay);
  return {.lr_scale = static_cast<float>(adam.lr_scale),
          .beta1 = static_cast<float>(adam.beta1),
          .beta2 = static_cast<float>(adam.beta2),
          .share1 = static_cast<float>(1 - adam.beta1),
          .share2 = static_cast<float>(1 - adam.beta2),
          .log_beta1 = static_cast<float>(std::log(adam.beta1)),
          .log_beta2 = static_cast<float>(std::log(adam.beta2)),
          .eps = static_cast<float>(adam.eps),
          .coupled_decay = adam.decoupled ? 0 : decay,
          .decoupled_decay = adam.decoupled ? decay : 0};
}

}  // namespace kindling::detail
