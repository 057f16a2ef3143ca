#pragma once

// Each of these assigns new random values to a parameter, which keeps its shape, dtype and device. For a weight
// [out, in, kernel…], the fan-in is `in` times the kernel's size, and the fan-out `out` times that.

#include <cstdint>

#include "kindling/generator.hpp"
#include "kindling/parameter.hpp"

namespace kindling::nn::init {

/// A `Parameter`, and no tensor: that would convert to a new cell, and stay as it was.
struct Target : Parameter {
  Target(const Parameter& parameter) : Parameter(parameter) {}
};

/// What follows a layer. `linear` stands for nothing, after a convolution too.
enum class Nonlinearity : std::uint8_t { linear, sigmoid, tanh, relu, leaky_relu, selu };

/// The factor on a weight's standard deviation that makes up for the nonlinearity.
double calculate_gain(Nonlinearity nonlinearity, double negative_slope = 0.01);

/// `fan_in` keeps the variance of the activations, and `fan_out` that of the gradients.
enum class FanMode : std::uint8_t { fan_in, fan_out };

struct KaimingOptions {
  double a = 0;  ///< the negative slope of a `leaky_relu`
  FanMode mode = FanMode::fan_in;
  Nonlinearity nonlinearity = Nonlinearity::leaky_relu;
};

// NOLINTBEGIN(readability-identifier-naming): as in PyTorch, a final underscore says that the argument changes

/// Mean 0 and standard deviation `gain / √fan`. These and the next three throw on fewer than two axes.
void kaiming_uniform_(const Target& weight, const KaimingOptions& options = {},
                      const Generator& generator = default_generator());
void kaiming_normal_(const Target& weight, const KaimingOptions& options = {},
                     const Generator& generator = default_generator());

/// Mean 0 and standard deviation `gain * √(2 / (fan_in + fan_out))`.
void xavier_uniform_(const Target& weight, double gain = 1, const Generator& generator = default_generator());
void xavier_normal_(const Target& weight, double gain = 1, const Generator& generator = default_generator());

/// `gain` times a matrix [out, all the rest] with orthonormal rows, or columns if it has fewer of those.
void orthogonal_(const Target& weight, double gain = 1, const Generator& generator = default_generator());

struct TruncNormalOptions {
  double mean = 0;
  double std = 1;
  double a = -2;  ///< the lowest value, not a multiple of `std`
  double b = 2;   ///< the highest
};

/// A normal distribution, restricted to [a, b]. Throws if all of that is more than six deviations from the mean.
void trunc_normal_(const Target& weight, const TruncNormalOptions& options = {},
                   const Generator& generator = default_generator());

// NOLINTEND(readability-identifier-naming)

}  // namespace kindling::nn::init
