#pragma once

#include <cstdint>

#include "kindling/detail/op_table.hpp"

namespace kindling::detail {

/// An f32 `cross_entropy` op. A row's loss is the sum over the classes of `share * -log p`, so its gradient is
/// `p * total share - share`, which is written in the same pass.
struct CrossEntropyProblem {
  CrossEntropyProblem(const Op& op, Inputs inputs, Inputs outputs)
      : logits(inputs[0].data<float>()),
        targets(inputs[1].data<std::int64_t>()),
        weights(inputs.size() == 3 ? inputs[2].data<float>() : nullptr),
        loss(outputs[0].data<float>()),
        gradient(outputs[1].data<float>()),
        rows(inputs[0].shape[0]),
        classes(inputs[0].shape[1]),
        options(op.get<attr::CrossEntropy>()),
        on_target(static_cast<float>(1 - options.label_smoothing)),
        on_each(static_cast<float>(options.label_smoothing / static_cast<double>(classes))) {}

  KINDLING_HOST_DEVICE bool is_ignored(std::int64_t target) const { return target == options.ignore_index; }
  KINDLING_HOST_DEVICE bool is_class(std::int64_t target) const { return target >= 0 && target < classes; }
  KINDLING_HOST_DEVICE float weight(std::int64_t c) const { return weights ? weights[c] : 1; }
  KINDLING_HOST_DEVICE float share(std::int64_t c, std::int64_t target) const {
    return weight(c) * (on_each + (c == target ? on_target : 0));
  }
  /// What each row's loss and gradient are multiplied by, given the weights of all the kept targets.
  KINDLING_HOST_DEVICE double scale(double kept_weight) const {
    if (options.reduction != Reduction::mean) return 1;
    return kept_weight == 0 ? 0 : 1 / kept_weight;
  }

  const char* name = "cross_entropy";  ///< a host address, even on the device
  const float* logits;
  const std::int64_t* targets;
  const float* weights;
  float* loss;
  float* gradient;
  std::int64_t rows, classes;
  attr::CrossEntropy options;
  float on_target, on_each;
};

}  // namespace kindling::detail
