#pragma once

// Two ways to tell a sequence […, length, features] where its elements stand. Both take the features in pairs, and give
// pair `i` at position `p` the angle `p / base^(2i / features)`. Positions are 0, 1, 2… along `length`, unless given as
// a tensor that broadcasts to […, length]. Both throw if the number of features is odd.

#include "kindling/nn/module.hpp"

namespace kindling::nn {

struct PositionOptions {
  double base = 10'000;
  bool interleaved = true;  ///< whether pair `i` is features `2i` and `2i + 1`, rather than `i` and `i + features / 2`
};

/// `x` with the sine and cosine of each pair's angle added to that pair.
Tensor sinusoidal_positions(const Tensor& x, const PositionOptions& options = {});
Tensor sinusoidal_positions(const Tensor& x, const IntTensor& positions, const PositionOptions& options = {});

/// `x` with each pair rotated by its angle, so that products of queries and keys see only the distance between them.
Tensor rotary_positions(const Tensor& x, const PositionOptions& options = {});
Tensor rotary_positions(const Tensor& x, const IntTensor& positions, const PositionOptions& options = {});

/// `sinusoidal_positions` as a layer.
class SinusoidalPositions : public Module {
 public:
  SinusoidalPositions() = default;
  explicit SinusoidalPositions(const PositionOptions& options) : options_(options) {}

  Tensor operator()(const Tensor& x) const { return sinusoidal_positions(x, options_); }
  Tensor operator()(const Tensor& x, const IntTensor& positions) const {
    return sinusoidal_positions(x, positions, options_);
  }

  KINDLING_FIELDS()

 private:
  PositionOptions options_;
};

/// `rotary_positions` as a layer.
class RotaryPositions : public Module {
 public:
  RotaryPositions() = default;
  explicit RotaryPositions(const PositionOptions& options) : options_(options) {}

  Tensor operator()(const Tensor& x) const { return rotary_positions(x, options_); }
  Tensor operator()(const Tensor& x, const IntTensor& positions) const {
    return rotary_positions(x, positions, options_);
  }

  KINDLING_FIELDS()

 private:
  PositionOptions options_;
};

}  // namespace kindling::nn
