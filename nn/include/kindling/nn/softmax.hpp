#pragma once

#include <cstdint>

#include "kindling/nn/module.hpp"

namespace kindling {

/// `exp(x)` scaled to add up to 1 along an axis, without overflow.
Tensor softmax(const Tensor& x, std::int64_t axis = -1);
/// Its logarithm, which stays finite where it underflows.
Tensor log_softmax(const Tensor& x, std::int64_t axis = -1);

namespace nn {

using kindling::log_softmax;
using kindling::softmax;

struct Softmax : Module {
  Softmax() = default;
  explicit Softmax(Dim dim) : dim(dim) {}
  Tensor operator()(const Tensor& x) const { return softmax(x, dim); }

  std::int64_t dim = -1;
  KINDLING_FIELDS()
};

struct LogSoftmax : Module {
  LogSoftmax() = default;
  explicit LogSoftmax(Dim dim) : dim(dim) {}
  Tensor operator()(const Tensor& x) const { return log_softmax(x, dim); }

  std::int64_t dim = -1;
  KINDLING_FIELDS()
};

}  // namespace nn
}  // namespace kindling
