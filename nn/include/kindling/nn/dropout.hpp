#pragma once

#include "kindling/nn/module.hpp"

namespace kindling::nn {

/// While `training`, zeroes each element with probability `p` and scales the others by 1 / (1 - p).
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true);

/// `dropout` that follows the module's mode.
class Dropout : public Module {
 public:
  Dropout() = default;
  explicit Dropout(double p);

  Tensor operator()(const Tensor& x) const { return dropout(x, p_, is_training()); }

  KINDLING_FIELDS()

 private:
  double p_ = 0.5;
};

}  // namespace kindling::nn
