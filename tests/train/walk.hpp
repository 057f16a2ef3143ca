#pragma once

#include <functional>

#include "kindling/ops.hpp"
#include "kindling/optim/sgd.hpp"
#include "kindling/train/fit.hpp"

namespace kindling::test {

/// One weight that starts at 0 and moves by the rate in each epoch, past the validation's target of 3.2.
struct Walk : nn::Module {
  explicit Walk(Device device, const optim::LearningRate& rate = 1)
      : far(std::tuple{Tensor::full({1}, 100)}, {.device = device}),
        near(std::tuple{Tensor::full({1}, 3.2)}, {.device = device}),
        optimizer({position}, {.lr = rate}) {
    to(device);
  }

  /// In silence unless the options name a stream of their own.
  train::FitResult fit(train::FitOptions options) {
    options.validation = &near;
    options.metrics.emplace_back(height);
    if (options.output == stdout) options.output = nullptr;
    const auto loss = [&](const Tensor& target) {
      height.update(position);
      in_loss();
      return abs(position - target);
    };
    return train::fit(*this, optimizer, far, loss, options);
  }

  Parameter position{Tensor::zeros({})};
  data::Loader<Tensor> far;
  data::Loader<Tensor> near;
  optim::SGD optimizer;
  train::Mean height{"height", true};
  std::function<void()> in_loss = [] {};
  KINDLING_FIELDS(position)
};

}  // namespace kindling::test
