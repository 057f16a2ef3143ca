// A thread takes one element of the result. For a gradient it visits the windows that cover its cell, so that no two
// threads add to one sum.

#include "cuda/launch.cuh"
#include "src/scalar_functions.hpp"

namespace kindling::detail::cuda {
namespace {

/// Calls `f(position, cell)` for the cells of the window at `place` that are no padding.
struct CellsOfWindow {
  template <class F>
  __device__ void operator()(const attr::Slide& slide, std::int64_t place, F f) const {
    for (std::int64_t cell = 0; cell < slide.window; ++cell) {
      const std::int64_t position = place * slide.step - slide.padding + cell * slide.dilation;
      if (position >= 0 && position < slide.size) f(position, cell);
    }
  }
};

/// Calls `f(place, cell)` for the windows that cover `position`.
struct WindowsOverCell {
  template <class F>
  __device__ void operator()(const attr::Slide& slide, std::int64_t position, F f) const {
    const std::int64_t padded = position + slide.padding;
    for (std::int64_t place = min(padded / slide.step, slide.count - 1); place >= 0; --place) {
      const std::int64_t distance = padded - place * slide.step;
      if (distance > (slide.window - 1) * slide.dilation) return;
      const std::int64_t cell = slide.dilation == 1 ? distance : distance / slide.dilation;
      if (cell * slide.dilation == distance) f(place, cell);
    }
  }
};

template <class T, class Neighbours>
struct Pool {
  __device__ void operator()(std::int64_t i) const {
    const std::int64_t pixel = i / channels;
    const std::int64_t line = pixel / out_width;
    const std::int64_t image = line / out_height;
    float result = id == OpId::max_pool ? -HUGE_VALF : 0;
    int leader = -1;
    Neighbours()(sliding.down, line - image * out_height, [&](std::int64_t row, std::int64_t cell_row) {
      Neighbours()(sliding.across, pixel - line * out_width, [&](std::int64_t column, std::int64_t cell_column) {
        const std::int64_t at = ((image * in_height + row) * in_width + column - pixel) * channels + i;
        const auto cell = static_cast<int>(cell_row * sliding.across.window + cell_column);
        const float value = in[at];
        if (id != OpId::max_pool) {
          if (id != OpId::max_pool_gradient || which[at] == cell) result += value;
        } else if (leader < 0 || (!(value <= result) && !scalar::isnan(result))) {
          result = value;
          leader = cell;
        }
      });
    });
    out[i] = T(result);
    if (id == OpId::max_pool) which[i] = leader;
  }

  OpId id;
  attr::Sliding sliding;
  const T* in;
  T* out;
  std::int32_t* which;
  std::int64_t in_height, in_width, out_height, out_width, channels;
};

}  // namespace

void pool(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const Value& in = inputs[0];
  const Value& out = outputs[0];
  const bool is_gradient = op.id == OpId::max_pool_gradient || op.id == OpId::sum_pool_gradient;
  visit_f32_or_bf16(in.dtype, [&]<class T> {
    const auto run = [&]<class Neighbours>(Neighbours, const Value& which) {
      for_each(
          queue, out.numel(),
          Pool<T, Neighbours>{op.id, op.get<attr::Sliding>(), in.data<T>(), out.data<T>(), which.data<std::int32_t>(),
                              in.shape[1], in.shape[2], out.shape[1], out.shape[2], in.shape[3]});
    };
    is_gradient ? run(WindowsOverCell(), inputs.back()) : run(CellsOfWindow(), outputs.back());
  });
}

}  // namespace kindling::detail::cuda
