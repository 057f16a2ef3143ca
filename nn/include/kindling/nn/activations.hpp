#pragma once

// f16 and bf16 are computed in f32 and rounded once. NaN propagates, and an infinity gives the function's limit.

#include <cstdint>

#include "kindling/nn/module.hpp"
#include "kindling/ops/math.hpp"

namespace kindling {

/// `x` where it is positive, else `negative_slope * x`.
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);

/// `leaky_relu` with the slopes in `weight`: one for all of `x`, or one for each channel of `x` [n, channels, …].
Tensor prelu(const Tensor& x, const Tensor& weight);

/// `x` where it is positive, else `alpha * (exp(x) - 1)`.
Tensor elu(const Tensor& x, double alpha = 1);

/// `elu` with the scale and `alpha` at which a standard normal input keeps its mean and variance.
Tensor selu(const Tensor& x);

/// Whether `gelu` uses the error function, or its approximation by `tanh`.
enum class Approximate : std::uint8_t { none, tanh };

struct GELUOptions {
  Approximate approximate = Approximate::none;
};

/// `x` times the standard normal distribution function of `x`.
Tensor gelu(const Tensor& x, const GELUOptions& options = {});

/// `x * sigmoid(x)`.
Tensor silu(const Tensor& x);

/// `x * tanh(softplus(x))`.
Tensor mish(const Tensor& x);

struct SoftplusOptions {
  double beta = 1;
  double threshold = 20;  ///< where `beta * x` exceeds this, the result is `x`
};

/// `log(1 + exp(beta * x)) / beta`.
Tensor softplus(const Tensor& x, const SoftplusOptions& options = {});

/// `x * clamp(x + 3, 0, 6) / 6`.
Tensor hardswish(const Tensor& x);

/// The first half of an axis times the sigmoid of the second. Throws if its size is odd.
Tensor glu(const Tensor& x, Dim dim = -1);

namespace nn {

using kindling::Approximate;
using kindling::elu;
using kindling::gelu;
using kindling::GELUOptions;
using kindling::glu;
using kindling::hardswish;
using kindling::leaky_relu;
using kindling::mish;
using kindling::prelu;
using kindling::relu;
using kindling::selu;
using kindling::sigmoid;
using kindling::silu;
using kindling::softplus;
using kindling::SoftplusOptions;
using kindling::tanh;

}  // namespace nn

namespace detail {

/// The module of a function that has no options.
template <Tensor (*Function)(const Tensor&)>
class Activation : public nn::Module {
 public:
  Tensor operator()(const Tensor& x) const { return Function(x); }

  KINDLING_FIELDS()
};

}  // namespace detail

namespace nn {

/// The functions of these names, as layers.
using ReLU = detail::Activation<relu>;
using Sigmoid = detail::Activation<sigmoid>;
using Tanh = detail::Activation<tanh>;
using SELU = detail::Activation<selu>;
using SiLU = detail::Activation<silu>;
using Mish = detail::Activation<mish>;
using Hardswish = detail::Activation<hardswish>;

/// `leaky_relu` as a layer.
class LeakyReLU : public Module {
 public:
  LeakyReLU() = default;
  explicit LeakyReLU(double negative_slope) : negative_slope_(negative_slope) {}

  Tensor operator()(const Tensor& x) const { return leaky_relu(x, negative_slope_); }

  KINDLING_FIELDS()

 private:
  double negative_slope_ = 0.01;
};

struct PReLUOptions {
  double init = 0.25;  ///< what each slope starts at
};

/// `prelu` that learns its slopes: one, or one for each channel.
class PReLU : public Module {
 public:
  PReLU() : PReLU(1) {}
  explicit PReLU(Dim num_parameters, const PReLUOptions& options = {});

  Tensor operator()(const Tensor& x) const { return prelu(x, weight); }

  Parameter weight;
  KINDLING_FIELDS(weight)
};

/// `elu` as a layer.
class ELU : public Module {
 public:
  ELU() = default;
  explicit ELU(double alpha) : alpha_(alpha) {}

  Tensor operator()(const Tensor& x) const { return elu(x, alpha_); }

  KINDLING_FIELDS()

 private:
  double alpha_ = 1;
};

/// `gelu` as a layer.
class GELU : public Module {
 public:
  GELU() = default;
  explicit GELU(const GELUOptions& options) : options_(options) {}

  Tensor operator()(const Tensor& x) const { return gelu(x, options_); }

  KINDLING_FIELDS()

 private:
  GELUOptions options_;
};

/// `softplus` as a layer.
class Softplus : public Module {
 public:
  Softplus() = default;
  explicit Softplus(const SoftplusOptions& options) : options_(options) {}

  Tensor operator()(const Tensor& x) const { return softplus(x, options_); }

  KINDLING_FIELDS()

 private:
  SoftplusOptions options_;
};

/// `glu` as a layer.
class GLU : public Module {
 public:
  GLU() = default;
  explicit GLU(Dim dim) : dim_(dim) {}

  Tensor operator()(const Tensor& x) const { return glu(x, dim_); }

  KINDLING_FIELDS()

 private:
  std::int64_t dim_ = -1;
};

}  // namespace nn
}  // namespace kindling
