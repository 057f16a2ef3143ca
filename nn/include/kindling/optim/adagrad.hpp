#pragma once

#include <span>
#include <vector>

#include "kindling/optim/optimizer.hpp"

namespace kindling::optim {

struct AdagradOptions {
  LearningRate lr = 1e-2;
  double lr_decay = 0;  ///< after n steps the rate is divided by 1 + n × this
  double weight_decay = 0;
  double initial_accumulator_value = 0;
  double eps = 1e-10;
};

/// Divides each gradient by the root of the sum of its squares so far.
class Adagrad : public Optimizer {
 public:
  explicit Adagrad(const Groups& groups, const AdagradOptions& options = {});

 protected:
  void update(std::span<const Update> updates, const Tensor& lr) override;

 private:
  AdagradOptions options_;
  std::vector<State<Tensor>> sum_ = add_state("sum");
  std::vector<State<IntTensor>> step_;
};

}  // namespace kindling::optim
