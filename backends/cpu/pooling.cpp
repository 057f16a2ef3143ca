// Pooling and its gradients, an image at a time, with the channels of a pixel side by side.

#include <limits>

#include "cpu/ops.hpp"
#include "cpu/thread_pool.hpp"
#include "cpu/window_runs.hpp"

namespace kindling::detail::cpu {
namespace {

/// For each image of `out`, calls `clear(first, count)` on its elements, and then `f(y, x, cell)` with the offsets of
/// the elements that each cell of each window joins.
template <class Clear, class F>
void for_each_pair(const Op& op, const Value& out, const Clear& clear, const F& f) {
  const auto& sliding = op.get<attr::Sliding>();
  const std::int64_t channels = out.shape[3];
  const std::int64_t elements = out.numel() / out.shape[0];
  const std::int64_t windows = sliding.down.count * sliding.across.count;
  parallel_for(out.shape[0], elements_per_task / elements, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t image = begin; image < end; ++image) {
      clear(image * elements, elements);
      for_each_covered(sliding, image * windows, (image + 1) * windows,
                       [channels, f](std::int64_t y_pixel, std::int64_t x_pixel, std::int64_t cell) {
#pragma omp simd
                         for (std::int64_t c = 0; c < channels; ++c)
                           f(y_pixel * channels + c, x_pixel * channels + c, static_cast<std::int32_t>(cell));
                       });
    }
  });
}

void max_pool(const Op& op, const float* in, Inputs outputs) {
  auto* out = outputs[0].data<float>();
  auto* which = outputs[1].data<std::int32_t>();
  const auto clear = [=](std::int64_t first, std::int64_t count) {
    std::fill_n(out + first, count, -std::numeric_limits<float>::infinity());
    std::fill_n(which + first, count, -1);
  };
  for_each_pair(op, outputs[0], clear, [=](std::int64_t y, std::int64_t x, std::int32_t cell) {
    const float value = in[x];
    const float best = out[y];
    const std::int32_t leader = which[y];
    const bool wins = (leader < 0) | (!(value <= best) & (best == best));  // NOLINT(misc-redundant-expression)
    out[y] = wins ? value : best;
    which[y] = wins ? cell : leader;
  });
}

}  // namespace

void pool(const Op& op, Inputs inputs, Inputs outputs) {
  const auto* in = inputs[0].data<float>();
  auto* out = outputs[0].data<float>();
  const auto accumulate = [&](const auto& f) {
    for_each_pair(
        op, outputs[0], [=](std::int64_t first, std::int64_t count) { std::fill_n(out + first, count, 0.0F); }, f);
  };
  if (op.id == OpId::max_pool) return max_pool(op, in, outputs);
  if (op.id == OpId::sum_pool) return accumulate([=](std::int64_t y, std::int64_t x, int) { out[y] += in[x]; });
  if (op.id == OpId::sum_pool_gradient)
    return accumulate([=](std::int64_t y, std::int64_t x, int) { out[x] += in[y]; });
  accumulate([=, which = inputs[1].data<std::int32_t>()](std::int64_t y, std::int64_t x, std::int32_t cell) {
    const float gradient = in[y];
    out[x] += which[y] == cell ? gradient : 0;
  });
}

}  // namespace kindling::detail::cpu
