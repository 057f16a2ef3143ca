#pragma once

#include <optional>

#include "kindling/nn/module.hpp"

namespace kindling::nn {

/// A running mean or variance: none, a `State`, or a tensor, which training cannot update and so refuses.
struct RunningStatistic {
  RunningStatistic(std::nullopt_t /*none*/ = std::nullopt) {}
  RunningStatistic(const State<Tensor>& cell) : cell(cell) {}
  RunningStatistic(const std::optional<State<Tensor>>& cell) : cell(cell) {}
  RunningStatistic(const Tensor& fixed) : fixed(fixed) {}

  bool exists() const { return cell || fixed.defined(); }
  Tensor value() const { return cell ? cell->value() : fixed; }

  std::optional<State<Tensor>> cell;
  Tensor fixed;
};

struct BatchNormCallOptions {
  bool training = false;
  double momentum = 0.1;
  double eps = 1e-5;
};

/// Normalises each channel of `x` [n, channels, …], then multiplies by `weight` and adds `bias`. While `training` it
/// uses the batch's own mean and variance, and moves the running ones, if given, towards them by `momentum`. Otherwise
/// it uses the running ones.
Tensor batch_norm(const Tensor& x, const RunningStatistic& running_mean, const RunningStatistic& running_var,
                  const std::optional<Tensor>& weight = std::nullopt, const std::optional<Tensor>& bias = std::nullopt,
                  const BatchNormCallOptions& options = {});

struct BatchNormOptions {
  double eps = 1e-5;
  std::optional<double> momentum = 0.1;  ///< without one, the running statistics are the mean over all batches
  bool affine = true;
  bool track_running_stats = true;  ///< if not, evaluation uses the batch's statistics too
};

}  // namespace kindling::nn

namespace kindling::detail {

template <int SpatialAxes>
class BatchNorm : public nn::Module {
 public:
  explicit BatchNorm(Dim num_features, const nn::BatchNormOptions& options = {});

  Tensor operator()(const Tensor& x) const;

  OptionalCell<Parameter> weight;
  OptionalCell<Parameter> bias;
  OptionalCell<State<Tensor>> running_mean;
  OptionalCell<State<Tensor>> running_var;
  OptionalCell<State<IntTensor>> num_batches_tracked;
  KINDLING_FIELDS(weight, bias, running_mean, running_var, num_batches_tracked)

 private:
  nn::BatchNormOptions options_;
};

}  // namespace kindling::detail

namespace kindling::nn {

/// `batch_norm` that follows the module's mode. `BatchNorm1d` takes [n, channels] or [n, channels, length], and
/// `BatchNorm2d` [n, channels, height, width].
using BatchNorm1d = detail::BatchNorm<1>;
using BatchNorm2d = detail::BatchNorm<2>;

}  // namespace kindling::nn
