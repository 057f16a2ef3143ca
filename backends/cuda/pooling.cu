// A thread takes four channels of one pixel of the result, or one if they do not divide so. For a gradient it visits
// the windows that cover its cell, so that no two threads add to one sum.

#include "cuda/launch.cuh"
#include "cuda/packs.cuh"
#include "cuda/window_axis.cuh"
#include "src/scalar_functions.hpp"

namespace kindling::detail::cuda {
namespace {

template <class T, int Size, bool IsGradient>
struct Pool {
  __device__ void operator()(std::int64_t i) const {
    const auto [pixel, channel] = by_channels.divide(i * Size);
    const auto [line, own_column] = across.by_own.divide(pixel);
    const auto [image, own_row] = down.by_own.divide(line);
    Pack<float, Size> results;
    Pack<int, Size> leaders;
    for (float& result : results.at) result = !IsGradient && which ? -HUGE_VALF : 0;
    for (int& leader : leaders.at) leader = -1;
    down.for_each_source(down.origin(own_row), [&](int row, int cell_row) {
      across.for_each_source(across.origin(own_column), [&](int column, int cell_column) {
        const std::int64_t at = ((image * down.other + row) * across.other + column) * channels + channel;
        const int cell = cell_row * across.window + cell_column;
        const auto values = load_pack<Size>(in + at);
        if (IsGradient && which) leaders = load_pack<Size>(which + at);
#pragma unroll
        for (int j = 0; j < Size; ++j) {
          const float value = values.at[j];
          float& result = results.at[j];
          if (IsGradient || !which) {
            if (!which || leaders.at[j] == cell) result += value;
          } else if (leaders.at[j] < 0 || (!(value <= result) && !scalar::isnan(result))) {
            result = value;
            leaders.at[j] = cell;
          }
        }
      });
    });
    if (!IsGradient && which) store_pack(which + i * Size, leaders);
    store_pack(out + i * Size, narrowed<T>(results));
  }

  WindowAxis<IsGradient> down, across;
  const T* in;
  T* out;
  std::int32_t* which;  ///< null for sums
  std::int64_t channels;
  Divisor by_channels;
};

}  // namespace

void pool(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const Value& in = inputs[0];
  const Value& out = outputs[0];
  const auto& sliding = op.get<attr::Sliding>();
  const std::int64_t channels = in.shape[3];
  const bool is_gradient = op.id == OpId::max_pool_gradient || op.id == OpId::sum_pool_gradient;
  const Inputs with_which = is_gradient ? inputs : outputs;
  std::int32_t* which =
      op.id == OpId::max_pool || op.id == OpId::max_pool_gradient ? with_which.back().data<std::int32_t>() : nullptr;
  visit_f32_or_bf16(in.dtype, [&]<class T> {
    const auto run = [&]<int Size, bool IsGradient> {
      for_each(queue, out.numel() / Size,
               Pool<T, Size, IsGradient>{WindowAxis<IsGradient>(sliding.down), WindowAxis<IsGradient>(sliding.across),
                                         in.data<T>(), out.data<T>(), which, channels, Divisor(channels)});
    };
    const auto run_in_packs_of = [&]<int Size> {
      is_gradient ? run.template operator()<Size, true>() : run.template operator()<Size, false>();
    };
    const bool in_packs =
        channels % 4 == 0 && are_aligned(4 * sizeof(T), in.data(), out.data()) && are_aligned(16, which);
    in_packs ? run_in_packs_of.template operator()<4>() : run_in_packs_of.template operator()<1>();
  });
}

}  // namespace kindling::detail::cuda
