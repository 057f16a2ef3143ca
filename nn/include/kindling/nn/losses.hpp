#pragma once

#include <cstdint>
#include <optional>

#include "kindling/tensor.hpp"

namespace kindling::nn {

using kindling::Reduction;

struct CrossEntropyOptions {
  std::optional<Tensor> weight = std::nullopt;  ///< one for each class; it gets no gradient
  std::int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;
};

/// The negative log-probability that the softmax of `logits` [n, classes, …] or [classes] gives to `targets` [n, …] or
/// []. The mean is over the weights of the kept targets, and is 0 if there are none. A target out of range is an error,
/// reported like a bad index.
Tensor cross_entropy(const Tensor& logits, const IntTensor& targets, const CrossEntropyOptions& options = {});

struct LossOptions {
  Reduction reduction = Reduction::mean;
};

/// The squared difference. The shapes must be equal: broadcasting here is nearly always a mistake.
Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});

}  // namespace kindling::nn
