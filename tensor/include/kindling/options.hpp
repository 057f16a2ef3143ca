#pragma once

#include <cstdint>
#include <optional>

#include "kindling/device.hpp"
#include "kindling/dtype.hpp"
#include "kindling/scalar.hpp"
#include "kindling/shape.hpp"

namespace kindling {

/// What a new tensor holds and where. Left out, these are the kind's default dtype and the CPU; in the `_like`
/// functions they are the model's.
struct TensorOptions {
  std::optional<DType> dtype = std::nullopt;
  std::optional<Device> device = std::nullopt;
};

struct VarianceOptions {
  double correction = 1;  ///< the divisor is the count less this
  bool keepdim = false;
};

/// How a loss combines its samples.
enum class Reduction : std::uint8_t { none, mean, sum };

/// What lies beyond the edges of a padded tensor.
enum class PadMode : std::uint8_t { constant, reflect, replicate, circular };

struct PadOptions {
  PadMode mode = PadMode::constant;
  Scalar value = 0;  ///< what `constant` pads with
};

struct TopkOptions {
  Dim dim = -1;
  bool largest = true;
};

struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};

}  // namespace kindling
