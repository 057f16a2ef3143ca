#pragma once

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "kindling/optim/optimizer.hpp"

namespace kindling::optim {

struct AdamOptions {
  LearningRate lr = 1e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
};

struct AdamWOptions {
  LearningRate lr = 1e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;
};

/// Adam, as one kernel over all the parameters of a group. Weight decay is a term of the gradient.
class Adam : public Optimizer {
 public:
  explicit Adam(const Groups& groups, const AdamOptions& options = {}) : Adam(groups, options, false) {}

 protected:
  Adam(const Groups& groups, const AdamOptions& options, bool decoupled);

  void update(std::span<const Update> updates, const Tensor& lr) override;

 private:
  void update_alike(std::span<const Update> updates, const Tensor& lr);

  detail::attr::Adam settings_;
  std::vector<State<Tensor>> exp_avg_ = add_state("exp_avg");
  std::vector<State<Tensor>> exp_avg_sq_ = add_state("exp_avg_sq");
  std::vector<State<IntTensor>> step_ = add_counter("step");
};

/// Adam whose weight decay shrinks the weights directly.
class AdamW : public Adam {
 public:
  explicit AdamW(const Groups& groups, const AdamWOptions& options = {})
      : Adam(groups, {options.lr, options.betas, options.eps, options.weight_decay}, true) {}
};

}  // namespace kindling::optim
