#pragma once

#include <optional>

#include "kindling/nn/module.hpp"

namespace kindling::nn {

/// `x` […, in] times the transpose of `weight` [out, in], plus `bias` [out].
Tensor linear(const Tensor& x, const Tensor& weight, const std::optional<Tensor>& bias = std::nullopt);

struct LinearOptions {
  bool bias = true;
};

/// A fully connected layer. Weight and bias start uniform within ±1/√in_features.
class Linear : public Module {
 public:
  Linear(Dim in_features, Dim out_features, const LinearOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  Parameter weight;
  OptionalCell<Parameter> bias;
  KINDLING_FIELDS(weight, bias)
};

}  // namespace kindling::nn
