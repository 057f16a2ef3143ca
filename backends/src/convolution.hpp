#pragma once

#include <cstdint>

#include "kindling/detail/op_table.hpp"

namespace kindling::detail {

/// Any of the three convolution ops. Each writes one of `x`, `y` and `weight`, and reads the other two.
template <class T>
struct ConvolutionProblem : attr::Sliding {
  ConvolutionProblem(const Op& op, Inputs inputs, Inputs outputs) : attr::Sliding(op.get<attr::Sliding>()) {
    const bool writes_y = op.id == OpId::convolution;
    const bool writes_weight = op.id == OpId::convolution_weight_gradient;
    const Value& kernel = writes_weight ? outputs[0] : inputs[1];
    x = (writes_y ? inputs[0] : (writes_weight ? inputs[1] : outputs[0])).data<T>();
    y = (writes_y ? outputs[0] : inputs[0]).data<T>();
    weight = kernel.data<T>();
    bias = inputs.size() == 3 ? inputs[2].data<T>() : nullptr;
    batch = inputs[0].shape[0];
    x_channels = kernel.shape[3];
    y_channels = kernel.shape[0] / groups;
    cells = down.window * across.window;
    patch = cells * x_channels;
  }

  KINDLING_HOST_DEVICE std::int64_t x_pixels() const { return batch * down.size * across.size; }
  KINDLING_HOST_DEVICE std::int64_t y_pixels() const { return batch * down.count * across.count; }

  T *x, *y, *weight;
  const T* bias;
  std::int64_t batch;
  std::int64_t x_channels, y_channels;  ///< of one group
  std::int64_t cells;                   ///< of the window
  std::int64_t patch;                   ///< the elements of one group under one window
};

}  // namespace kindling::detail
