#pragma once

#include <span>
#include <vector>

#include "kindling/optim/optimizer.hpp"

namespace kindling::optim {

struct RMSpropOptions {
  LearningRate lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;  ///< divide by the gradient's standard deviation instead
};

/// Divides each gradient by the root of a moving average of its square.
class RMSprop : public Optimizer {
 public:
  explicit RMSprop(const Groups& groups, const RMSpropOptions& options = {});

 protected:
  void update(std::span<const Update> updates, const Tensor& lr) override;

 private:
  RMSpropOptions options_;
  std::vector<State<Tensor>> square_avg_ = add_state("square_avg");
  std::vector<State<Tensor>> grad_avg_;
  std::vector<State<Tensor>> momentum_buffer_;
};

}  // namespace kindling::optim
