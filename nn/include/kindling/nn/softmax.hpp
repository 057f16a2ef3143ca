#pragma once

#include "kindling/nn/module.hpp"

namespace kindling {

/// `exp(x)` scaled to add up to 1 along an axis, without overflow.
Tensor softmax(const Tensor& x, Dim axis = -1);
/// Its logarithm, which stays finite where it underflows.
Tensor log_softmax(const Tensor& x, Dim axis = -1);

namespace nn {

using kindling::log_softmax;
using kindling::softmax;

/// `softmax` as a layer.
class Softmax : public Module {
 public:
  Softmax() = default;
  explicit Softmax(Dim dim) : dim_(dim) {}

  Tensor operator()(const Tensor& x) const { return softmax(x, dim_); }

  KINDLING_FIELDS()

 private:
  Dim dim_ = -1;
};

/// `log_softmax` as a layer.
class LogSoftmax : public Module {
 public:
  LogSoftmax() = default;
  explicit LogSoftmax(Dim dim) : dim_(dim) {}

  Tensor operator()(const Tensor& x) const { return log_softmax(x, dim_); }

  KINDLING_FIELDS()

 private:
  Dim dim_ = -1;
};

}  // namespace nn
}  // namespace kindling
