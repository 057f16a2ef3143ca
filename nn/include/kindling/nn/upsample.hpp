#pragma once

#include <cstdint>

#include "kindling/nn/module.hpp"
#include "kindling/nn/per_axis.hpp"

namespace kindling::nn {

/// `nearest` takes any number of spatial axes, and each of the others as many as its value.
enum class UpsampleMode : std::uint8_t { nearest, linear = 1, bilinear = 2, trilinear = 3 };

/// Give either `size` or `scale_factor`.
struct UpsampleOptions {
  PerAxis<Dim> size = {};
  PerAxis<double> scale_factor = {};  ///< the new size is the old one times this, rounded down
  UpsampleMode mode = UpsampleMode::nearest;
  bool align_corners = false;  ///< whether the centres of the outermost cells line up, rather than their edges
};

/// Resamples the spatial axes of `x` [n, channels, …], up or down.
Tensor interpolate(const Tensor& x, const UpsampleOptions& options);

/// `interpolate` as a module.
class Upsample : public Module {
 public:
  explicit Upsample(UpsampleOptions options);

  Tensor operator()(const Tensor& x) const { return interpolate(x, options_); }

  KINDLING_FIELDS()

 private:
  UpsampleOptions options_;
};

}  // namespace kindling::nn
