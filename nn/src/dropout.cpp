#include "kindling/nn/dropout.hpp"

#include "kindling/detail/fail.hpp"
#include "kindling/ops/arithmetic.hpp"
#include "kindling/ops/compare.hpp"

namespace kindling::nn {
namespace {

double checked_probability(double p) {
  if (!(p >= 0 && p <= 1)) detail::fail("dropout", "the probability is ", p, ", and must be from 0 to 1");
  return p;
}

}  // namespace

Tensor dropout(const Tensor& x, double p, bool training) {
  if (checked_probability(p) == 0 || !training) return x;
  const BoolTensor dropped = BoolTensor::bernoulli(x.shape(), p, {.device = x.device()});
  return where(dropped, 0, p == 1 ? x : x * (1 / (1 - p)));
}

Dropout::Dropout(double p) : p_(checked_probability(p)) {}

}  // namespace kindling::nn
