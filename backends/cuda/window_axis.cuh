#pragma once

#include <cstdint>

#include "cuda/divisor.cuh"
#include "kindling/op.hpp"

namespace kindling::detail::cuda {

/// An axis of a convolution or a pooling as the pixels that are written see it. They look into x, or if `Transposed`
/// into y. Positions along an axis are 32-bit, as the front end makes sure.
template <bool Transposed>
struct WindowAxis {
  explicit WindowAxis(const attr::Slide& slide)
      : own(static_cast<int>(Transposed ? slide.size : slide.count)),
        other(static_cast<int>(Transposed ? slide.count : slide.size)),
        window(static_cast<int>(slide.window)),
        step(static_cast<int>(slide.step)),
        dilation(static_cast<int>(slide.dilation)),
        padding(static_cast<int>(slide.padding)),
        by_own(own),
        by_step(step),
        by_dilation(dilation) {}

  __device__ int origin(int position) const { return Transposed ? position + padding : position * step - padding; }

  /// The position in the other image that `cell` joins to `origin`; negative if there is none.
  __device__ int source(int origin, int cell) const {
    int position = Transposed ? origin - cell * dilation : origin + cell * dilation;
    if (Transposed && step > 1 && position >= 0) {
      const auto [steps, rest] = by_step.divide(position);
      position = rest == 0 ? steps : -1;
    }
    return position < other ? position : -1;
  }

  /// Calls `f(source, cell)` for each cell that has one, in rising order.
  template <class F>
  __device__ void for_each_source(int origin, F f) const {
    if constexpr (Transposed) {
#pragma unroll 1
      for (int place = min(by_step.divide(origin).quotient, other - 1); place >= 0; --place) {
        const auto [cell, rest] = by_dilation.divide(origin - place * step);
        if (cell >= window) return;
        if (rest == 0) f(place, cell);
      }
    } else {
#pragma unroll 1
      for (int cell = 0; cell < window; ++cell) {
        if (const int position = source(origin, cell); position >= 0) f(position, cell);
      }
    }
  }

  int own, other, window, step, dilation, padding;
  Divisor by_own, by_step, by_dilation;
};

}  // namespace kindling::detail::cuda
