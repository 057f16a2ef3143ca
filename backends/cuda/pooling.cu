// A thread takes four channels of one pixel of the result. For a gradient it visits the windows that cover its cell, so
// that no two threads add to one sum.

#include "cuda/launch.cuh"
#include "cuda/packs.cuh"
#include "cuda/window_axis.cuh"
#include "src/scalar_functions.hpp"

namespace kindling::detail::cuda {
namespace {

constexpr int quad = 4;

/// Its channels are neighbours if `InPacks`, and otherwise as far apart as a pixel has threads.
template <class T, bool InPacks, bool IsGradient>
struct Pool {
  __device__ void operator()(std::int64_t i) const {
    const auto [pixel, thread] = by_threads.divide(i);
    const std::int64_t channel = thread * (InPacks ? quad : 1);
    const auto [line, own_column] = across.by_own.divide(pixel);
    const auto [image, own_row] = down.by_own.divide(line);
    Pack<float, quad> results;
    Pack<int, quad> leaders;
    for (float& result : results.at) result = !IsGradient && which ? -HUGE_VALF : 0;
    for (int& leader : leaders.at) leader = -1;
    down.for_each_source(down.origin(own_row), [&](int row, int cell_row) {
      across.for_each_source(across.origin(own_column), [&](int column, int cell_column) {
        const std::int64_t source = (image * down.other + row) * across.other + column;
        const int cell = cell_row * across.window + cell_column;
        const auto values = load(in, source, channel);
        if (IsGradient && which) leaders = load(which, source, channel);
#pragma unroll
        for (int j = 0; j < quad; ++j) {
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
    if (!IsGradient && which) store(which, pixel, channel, leaders);
    store(out, pixel, channel, narrowed<T>(results));
  }

  template <class U>
  __device__ Pack<U, quad> load(const U* image, std::int64_t pixel, std::int64_t channel) const {
    const U* first = image + pixel * channels + channel;
    auto values = InPacks ? load_pack<quad>(first) : Pack<U, quad>{};
#pragma unroll
    for (int j = 0; j < quad; ++j) {
      if (!InPacks && channel + j * threads < channels) values.at[j] = first[j * threads];
    }
    return values;
  }

  template <class U>
  __device__ void store(U* image, std::int64_t pixel, std::int64_t channel, const Pack<U, quad>& values) const {
    U* first = image + pixel * channels + channel;
    if (InPacks) store_pack(first, values);
#pragma unroll
    for (int j = 0; j < quad; ++j) {
      if (!InPacks && channel + j * threads < channels) first[j * threads] = values.at[j];
    }
  }

  WindowAxis<IsGradient> down, across;
  const T* in;
  T* out;
  std::int32_t* which;             ///< null for sums
  std::int64_t channels, threads;  ///< of a pixel
  Divisor by_threads;
};

}  // namespace

void pool(Queue& queue, const Op& op, Inputs inputs, Inputs outputs) {
  const Value& in = inputs[0];
  const Value& out = outputs[0];
  const auto& sliding = op.get<attr::Sliding>();
  const std::int64_t channels = in.shape[3];
  const std::int64_t threads = ceil_div(channels, quad);
  const bool is_gradient = op.id == OpId::max_pool_gradient || op.id == OpId::sum_pool_gradient;
  const Inputs with_which = is_gradient ? inputs : outputs;
  std::int32_t* which =
      op.id == OpId::max_pool || op.id == OpId::max_pool_gradient ? with_which.back().data<std::int32_t>() : nullptr;
  visit_f32_or_bf16(in.dtype, [&]<class T> {
    const auto run = [&]<bool InPacks, bool IsGradient> {
      for_each(
          queue, out.numel() / channels * threads,
          Pool<T, InPacks, IsGradient>{WindowAxis<IsGradient>(sliding.down), WindowAxis<IsGradient>(sliding.across),
                                       in.data<T>(), out.data<T>(), which, channels, threads, Divisor(threads)});
    };
    const auto run_with = [&]<bool InPacks> {
      is_gradient ? run.template operator()<InPacks, true>() : run.template operator()<InPacks, false>();
    };
    const bool in_packs =
        channels % quad == 0 && are_aligned(quad * sizeof(T), in.data(), out.data()) && are_aligned(16, which);
    in_packs ? run_with.template operator()<true>() : run_with.template operator()<false>();
  });
}

}  // namespace kindling::detail::cuda
