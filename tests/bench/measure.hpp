#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "workloads.hpp"

namespace kindling::bench {

/// What to measure.
struct Subject {
  Workload workload;
  Scale scale;
  Mode mode;
  Device hardware;
};

struct Timing {
  double step_us;          ///< the median of nine blocks of steps
  double min_us;           ///< the fastest of them
  double first_step_s;     ///< from building the model to the end of its first step
  std::size_t peak_bytes;  ///< of all tensors, the batches among them
  double allocations;      ///< of tensors, in each step
};

/// Runs steps for about `seconds`.
Timing time_steps(const Subject& subject, double seconds);

/// The kernels in a compiled step's plan, or the ops of an eager step that are not views.
std::size_t count_kernels(const Subject& subject);

/// Those that the products, convolutions, attention and recurrences of a step need by their definitions.
std::int64_t count_multiply_adds(const Subject& subject);

/// The profiler's table for 20 steps.
std::string profile(const Subject& subject);

/// The loss of a new model at the end of its second pass over the batches, or the sum of an integer result. Throws if
/// it is not finite, or if that of a compiled step is not what eager steps reach.
double checked_loss(const Subject& subject);

}  // namespace kindling::bench
