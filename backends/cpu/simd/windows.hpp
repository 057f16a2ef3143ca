#pragma once

// The loops that follow a sliding window over images whose channels come last: pooling, and a convolution's patches.

#include <algorithm>
#include <cstdint>
#include <limits>

#include "cpu/kernel_table.hpp"
#include "cpu/simd/rows.hpp"

namespace kindling::detail::cpu {

/// One cell of the windows of `count` neighbouring pixels of y. Pixels are numbered through the batch.
struct CellRun {
  std::int64_t cell, y_pixel, count;
  std::int64_t x_pixel;  ///< under the first; those that follow are `across.step` apart
};

/// Goes through the windows of the pixels [first, end) of y, each one's cells in row-major order. Runs that lie in the
/// padding go to `outside`.
template <class Inside, class Outside>
void for_each_run(const attr::Sliding& sliding, std::int64_t first, std::int64_t end, Inside inside, Outside outside) {
  const auto [down, across, groups] = sliding;
  const auto places_before = [step = across.step](std::int64_t cells) {
    return cells <= 0 || step == 1 ? cells : (cells + step - 1) / step;
  };
  for (std::int64_t line = first / across.count; line * across.count < end; ++line) {
    const std::int64_t y_start = line * across.count;
    const std::int64_t from = std::max<std::int64_t>(first - y_start, 0);
    const std::int64_t to = std::min(end - y_start, across.count);
    const std::int64_t image = line / down.count;
    for (std::int64_t i = 0, cell = 0; i < down.window; ++i) {
      const std::int64_t row = (line - image * down.count) * down.step - down.padding + i * down.dilation;
      for (std::int64_t j = 0; j < across.window; ++j, ++cell) {
        const std::int64_t left = j * across.dilation - across.padding;
        const std::int64_t start = row < 0 || row >= down.size ? to : std::clamp(places_before(-left), from, to);
        const std::int64_t stop = std::clamp(places_before(across.size - left), start, to);
        const std::int64_t x_pixel = (image * down.size + row) * across.size + left + start * across.step;
        if (from < start) outside(CellRun{cell, y_start + from, start - from, 0});
        if (start < stop) inside(CellRun{cell, y_start + start, stop - start, x_pixel});
        if (stop < to) outside(CellRun{cell, y_start + stop, to - stop, 0});
      }
    }
  }
}

/// Calls `f(i)` for each `i` below a `count` that is small, in the widest vectors that fit.
template <class F>
[[gnu::always_inline]] inline void for_each_of_few(std::int64_t count, const F& f) {
  std::int64_t i = 0;
  const auto in_blocks = [&]<int Size>(std::integral_constant<int, Size> /*size*/) {
    for (; i + Size <= count; i += Size) {
#pragma omp simd
      for (int j = 0; j < Size; ++j) f(i + j);
    }
  };
  in_blocks(std::integral_constant<int, 16>());
  in_blocks(std::integral_constant<int, 4>());
  for (; i < count; ++i) f(i);
}

/// Calls `f(element, under)` for each element of some patches: with the element of x under it, or for the padding,
/// `blank(element)`.
template <class F, class Blank>
[[gnu::flatten]] void for_each_in_patches(const Patches& shared, F f, Blank blank) {
  const Patches p = shared;
  const std::int64_t x_step = p.sliding.across.step * p.x_stride;
  const auto walk = [p, x_step](const CellRun& run, const auto& visit) {
    float* first = p.data + (run.y_pixel - p.first) * p.pixel_stride + run.cell * p.channels * p.element_stride;
    const std::int64_t under = run.x_pixel * p.x_stride;
    for (std::int64_t i = 0; p.element_stride == 1 && i < run.count; ++i)
      for_each_of_few(p.channels,
                      [&](std::int64_t c) { visit(first[i * p.pixel_stride + c], under + i * x_step + c); });
    for (std::int64_t c = 0; p.element_stride != 1 && c < p.channels; ++c, first += p.element_stride) {
      if (x_step == 1) for_each_of_few(run.count, [&](std::int64_t i) { visit(first[i], under + i); });
      for (std::int64_t i = 0; x_step != 1 && i < run.count; ++i) visit(first[i], under + i * x_step + c);
    }
  };
  for_each_run(
      p.sliding, p.first, p.first + p.count,
      [&](const CellRun& run) { walk(run, [&](float& element, std::int64_t under) { f(element, p.x[under]); }); },
      [&](const CellRun& run) { walk(run, [&](float& element, std::int64_t /*under*/) { blank(element); }); });
}

inline void gather_patches(const Patches& patches) {
  for_each_in_patches(
      patches, [](float& element, float under) { element = under; }, [](float& element) { element = 0; });
}

inline void scatter_patches(const Patches& patches) {
  for_each_in_patches(patches, [](float element, float& under) { under += element; }, [](float /*element*/) {});
}

/// Calls `f(y, x, cell)` with the offsets of the elements that each cell of each window of an image joins.
template <class F>
[[gnu::flatten]] void for_each_pair(const Pooling& p, std::int64_t image, F f) {
  const std::int64_t windows = p.sliding.down.count * p.sliding.across.count;
  const auto inside = [f, channels = p.channels, step = p.sliding.across.step](const CellRun& run) {
    for (std::int64_t i = 0; i < run.count; ++i) {
      for_each_of_few(channels, [&](std::int64_t c) {
        f((run.y_pixel + i) * channels + c, (run.x_pixel + i * step) * channels + c,
          static_cast<std::int32_t>(run.cell));
      });
    }
  };
  for_each_run(p.sliding, image * windows, (image + 1) * windows, inside, [](const CellRun& /*run*/) {});
}

inline void pool(const Pooling& p, std::int64_t image) {
  const float* in = p.in;
  float* out = p.out;
  std::int32_t* which = p.which;
  const float nothing = p.id == OpId::max_pool ? -std::numeric_limits<float>::infinity() : 0;
  fill_row(out + image * p.outputs, p.outputs, [nothing](std::int64_t /*i*/) { return nothing; });
  switch (p.id) {
    case OpId::sum_pool: return for_each_pair(p, image, [=](std::int64_t y, std::int64_t x, int) { out[y] += in[x]; });
    case OpId::sum_pool_gradient:
      return for_each_pair(p, image, [=](std::int64_t y, std::int64_t x, int) { out[x] += in[y]; });
    case OpId::max_pool_gradient:
      return for_each_pair(p, image, [=](std::int64_t y, std::int64_t x, std::int32_t cell) {
        const float gradient = in[y];
        out[x] += which[y] == cell ? gradient : 0;
      });
    default:
      std::fill_n(which + image * p.outputs, p.outputs, -1);
      return for_each_pair(p, image, [=](std::int64_t y, std::int64_t x, std::int32_t cell) {
        const float value = in[x];
        const float best = out[y];
        const std::int32_t leader = which[y];
        const bool wins = (leader < 0) | (!(value <= best) & (best == best));  // NOLINT(misc-redundant-expression)
        out[y] = wins ? value : best;
        which[y] = wins ? cell : leader;
      });
  }
}

}  // namespace kindling::detail::cpu
