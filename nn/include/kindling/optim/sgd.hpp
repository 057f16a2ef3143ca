#pragma once

#include <span>
#include <vector>

#include "kindling/optim/optimizer.hpp"

namespace kindling::optim {

struct SGDOptions {
  LearningRate lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

/// Stochastic gradient descent, with momentum if asked for.
class SGD : public Optimizer {
 public:
  explicit SGD(const Groups& groups, const SGDOptions& options = {});

 protected:
  void update(std::span<const Update> updates, const Tensor& lr) override;

 private:
  Tensor with_momentum(std::size_t index, const Tensor& gradient) const;

  SGDOptions options_;
  std::vector<State<Tensor>> momentum_buffer_;
  std::vector<State<IntTensor>> step_;
};

}  // namespace kindling::optim
