#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "kindling/optim/optimizer.hpp"

namespace kindling::optim {

/// How L-BFGS picks the length of a step. With `none`, the rate decides.
enum class LineSearch : std::uint8_t { none, strong_wolfe };

struct LBFGSOptions {
  LearningRate lr = 1;
  std::int64_t max_iter = 20;                           ///< in one step
  std::optional<std::int64_t> max_eval = std::nullopt;  ///< of the closure in one step; by default 5/4 of `max_iter`
  double tolerance_grad = 1e-7;
  double tolerance_change = 1e-9;
  std::int64_t history_size = 100;
  LineSearch line_search_fn = LineSearch::none;
};

/// Limited-memory BFGS, which treats all the parameters as one vector. It decides on the host, so it cannot be
/// compiled.
class LBFGS : public Optimizer {
 public:
  /// Computes the loss from the present parameters. The optimizer calls `backward()` on it.
  using Closure = std::function<Tensor()>;

  explicit LBFGS(const std::vector<Parameter>& parameters, const LBFGSOptions& options = {});

  /// Takes up to `max_iter` iterations, and returns the loss from before them. If the closure throws, the parameters
  /// are left where the last iteration put them.
  Tensor step(const Closure& closure);

  NamedStates named_states() const override;

 private:
  /// A move of the parameters, and how the gradient changed over it.
  struct Secant {
    State<Tensor> move;
    State<Tensor> change;
    State<Tensor> curvature;  ///< their inner product
  };

  void update(std::span<const Update> updates, const Tensor& lr) override;
  NamedStates history_states() const;
  void remember(const Tensor& gradient);
  Tensor direction_for(const Tensor& gradient) const;

  std::vector<Parameter> parameters_;
  LBFGSOptions options_;
  std::vector<Secant> history_;  ///< a ring
  State<IntTensor> secants_;     ///< how many have ever entered it
  State<IntTensor> n_iter_;
  State<Tensor> last_move_;
  State<Tensor> last_gradient_;
};

}  // namespace kindling::optim
