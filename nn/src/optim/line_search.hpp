#pragma once

#include <cstdint>
#include <functional>

#include "kindling/tensor.hpp"

namespace kindling::optim {

/// The loss at one point of a line through the parameters.
struct Probe {
  double distance = 0;  ///< in multiples of the line's direction
  double loss = 0;
  double slope = 0;  ///< of the loss along the line
  Tensor gradient = {};
};

struct SearchLimits {
  std::int64_t retries;  ///< probes after the first
  double resolution;     ///< the narrowest interval that is worth searching
};

/// Looks along a line that descends from `start` for a point where the loss has fallen enough and is flat enough: the
/// strong Wolfe conditions. If the limits end the search, it gives the better end of the interval that is left.
Probe strong_wolfe(const std::function<Probe(double distance)>& probe, const Probe& start, double first_guess,
                   const SearchLimits& limits);

}  // namespace kindling::optim
