#pragma once

#include <tuple>

#include "kindling/nn/linear.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/ops.hpp"
#include "workloads.hpp"

namespace kindling::bench {

inline constexpr int classes = 10;

inline auto labelled(const Shape& shape, const TensorOptions& on) {
  return std::tuple{Tensor::randn(shape, on), IntTensor::randint(classes, {shape[0]}, on)};
}

struct Mlp : nn::Module {
  explicit Mlp(Scale s) : first(784, s.width(256)), second(s.width(256), s.width(128)), head(s.width(128), classes) {}

  Tensor operator()(const Tensor& x) const { return head(relu(second(relu(first(x))))); }
  Tensor loss(const Tensor& x, const IntTensor& y) const { return nn::cross_entropy((*this)(x), y); }
  static auto batch(Scale s, const TensorOptions& on) { return labelled({s.batch(128), 784}, on); }

  nn::Linear first, second, head;
  KINDLING_FIELDS(first, second, head)
};

}  // namespace kindling::bench
