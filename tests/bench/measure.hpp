#pragma once

#include <cstddef>

#include "workloads.hpp"

namespace kindling::bench {

struct Timing {
  double step_us;          ///< the median of nine blocks of steps
  double min_us;           ///< the fastest of them
  double first_step_s;     ///< from building the model to the end of its first step
  std::size_t peak_bytes;  ///< of all tensors, the batches among them
};

/// Trains for about `seconds` on `hardware`.
Timing time_steps(const Workload& workload, Mode mode, Device hardware, double seconds);

/// The kernels in a compiled step's plan, or the ops of an eager step that are not views.
std::size_t count_kernels(const Workload& workload, Mode mode, Device hardware);

/// The loss of a new model at the end of its second pass over the batches. Throws if it is not finite, or if that of a
/// compiled step is not what eager steps reach.
double checked_loss(const Workload& workload, Mode mode, Device hardware);

}  // namespace kindling::bench
