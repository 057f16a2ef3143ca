#pragma once

#include <functional>

#include "kindling/nn/linear.hpp"
#include "kindling/optim/optimizer.hpp"
#include "trial.hpp"

namespace kindling::parity {

/// A small regression model, and a batch for each step. training.py has the same.
class Training : public Trial {
 public:
  struct Model : nn::Module {
    nn::Linear hidden{5, 7};
    nn::Linear head{7, 3};
    KINDLING_FIELDS(hidden, head)
  };

  explicit Training(Setting setting);

  Tensor loss(const Tensor& x, const Tensor& y) const;

  /// Steps on the gradients of each batch, or on what `adjust` makes of them, and then calls `after` with the loss.
  void train(optim::Optimizer& optimizer);
  void train(optim::Optimizer&& optimizer) { train(optimizer); }
  /// Calls `step` as it is, never compiled, with each batch. It records the rate, the loss that `step` returns, and how
  /// far each weight has moved from its start.
  void follow(const optim::Optimizer& optimizer, const std::function<Tensor(const Tensor& x, const Tensor& y)>& step);

  Model model;
  std::function<Gradients(const Gradients&)> adjust = [](const Gradients& gradients) { return gradients; };
  std::function<void(double loss)> after = [](double /*loss*/) {};
};

}  // namespace kindling::parity

#define TRAINING_CASE(name) PARITY_CASE_WITH(Training, name)
