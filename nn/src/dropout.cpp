#include "kindling/nn/dropout.hpp"

#include "kindling/ops/arithmetic.hpp"
#include "kindling/ops/compare.hpp"
#include "src/settings.hpp"

namespace kindling::nn {

Tensor dropout(const Tensor& x, double p, bool training) {
  if (fraction("dropout", "the probability of dropping", p) == 0 || !training) return x;
  const BoolTensor dropped = BoolTensor::bernoulli(x.shape(), p, {.device = x.device()});
  return where(dropped, 0, p == 1 ? x : x * (1 / (1 - p)));
}

Dropout::Dropout(double p) : p_(fraction("dropout", "the probability of dropping", p)) {}

}  // namespace kindling::nn
