#pragma once

// What the three families of convolution kernels share.

#include "cuda/launch.cuh"
#include "cuda/window_axis.cuh"
#include "src/convolution.hpp"

namespace kindling::detail::cuda {

/// Writes the weight's gradient as the sum of [parts, its size] partial sums.
void add_parts(const Queue& queue, const float* partial_sums, std::int64_t parts, const Value& gradient);

/// Runs any of the three ops if it has too few channels to fill the tiles, and tells whether it did.
bool convolve_if_thin(Queue& queue, const Op& op, Inputs inputs, Inputs outputs);

/// Runs a convolution or its weight's gradient if it has one group of short patches, and tells whether it did.
bool convolve_if_short(Queue& queue, const Op& op, Inputs inputs, Inputs outputs);

}  // namespace kindling::detail::cuda
