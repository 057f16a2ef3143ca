#pragma once

#include <cstdint>
#include <optional>

#include "kindling/nn/module.hpp"

namespace kindling::nn {

/// Gives the last axes of `x`, which must be `normalized_shape`, mean 0 and variance 1; then multiplies by `weight` and
/// adds `bias`, which have that shape. A single size may stand for the shape.
Tensor layer_norm(const Tensor& x, const Axes& normalized_shape, const std::optional<Tensor>& weight = std::nullopt,
                  const std::optional<Tensor>& bias = std::nullopt, double eps = 1e-5);

/// Likewise, but only scales them to a root mean square of 1. By default `eps` is the spacing at 1 of the dtype that it
/// is computed in.
Tensor rms_norm(const Tensor& x, const Axes& normalized_shape, const std::optional<Tensor>& weight = std::nullopt,
                std::optional<double> eps = std::nullopt);

/// Splits the channels of `x` [n, channels, …] into groups, and gives each group of each sample mean 0 and variance 1;
/// then multiplies by `weight` [channels] and adds `bias` [channels].
Tensor group_norm(const Tensor& x, Dim num_groups, const std::optional<Tensor>& weight = std::nullopt,
                  const std::optional<Tensor>& bias = std::nullopt, double eps = 1e-5);

struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true;
  bool bias = true;
};

/// `layer_norm` with a weight that starts at 1 and a bias that starts at 0.
class LayerNorm : public Module {
 public:
  explicit LayerNorm(const Axes& normalized_shape, const LayerNormOptions& options = {});

  Tensor operator()(const Tensor& x) const { return layer_norm(x, shape_, weight, bias, eps_); }

  OptionalCell<Parameter> weight;
  OptionalCell<Parameter> bias;
  KINDLING_FIELDS(weight, bias)

 private:
  Axes shape_;
  double eps_;
};

struct RMSNormOptions {
  std::optional<double> eps = std::nullopt;
  bool elementwise_affine = true;
};

/// `rms_norm` with a weight that starts at 1.
class RMSNorm : public Module {
 public:
  explicit RMSNorm(const Axes& normalized_shape, const RMSNormOptions& options = {});

  Tensor operator()(const Tensor& x) const { return rms_norm(x, shape_, weight, eps_); }

  OptionalCell<Parameter> weight;
  KINDLING_FIELDS(weight)

 private:
  Axes shape_;
  std::optional<double> eps_;
};

struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;
};

/// `group_norm` with a weight that starts at 1 and a bias that starts at 0.
class GroupNorm : public Module {
 public:
  GroupNorm(Dim num_groups, Dim num_channels, const GroupNormOptions& options = {});

  Tensor operator()(const Tensor& x) const { return group_norm(x, groups_, weight, bias, eps_); }

  OptionalCell<Parameter> weight;
  OptionalCell<Parameter> bias;
  KINDLING_FIELDS(weight, bias)

 private:
  std::int64_t groups_;
  double eps_;
};

}  // namespace kindling::nn
