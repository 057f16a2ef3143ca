#pragma once

#include <algorithm>
#include <cstdint>

#include "kindling/detail/geometry.hpp"

namespace kindling::detail::cpu {

/// Calls `f(y_pixel, x_pixel, cell)` for each cell of the windows of the pixels [first, end) of y that lies inside x.
/// Pixels are numbered through the batch. A window's cells come in row-major order.
template <class F>
void for_each_covered(const attr::Sliding& sliding, std::int64_t first, std::int64_t end, const F& f) {
  const auto [down, across, groups] = sliding;
  for (std::int64_t line = first / across.count; line * across.count < end; ++line) {
    const std::int64_t y_start = line * across.count;
    const std::int64_t image = line / down.count;
    const std::int64_t top = line % down.count * down.step - down.padding;
    for (std::int64_t i = 0; i < down.window; ++i) {
      const std::int64_t row = top + i * down.dilation;
      if (row < 0 || row >= down.size) continue;
      for (std::int64_t j = 0; j < across.window; ++j) {
        const std::int64_t left = j * across.dilation - across.padding;
        const auto places_before = [&, step = across.step](std::int64_t column) {
          return ceil_div(std::max<std::int64_t>(column - left, 0), step);
        };
        const std::int64_t stop = std::min({places_before(across.size), across.count, end - y_start});
        const std::int64_t x_start = (image * down.size + row) * across.size + left;
        for (std::int64_t place = std::max(places_before(0), first - y_start); place < stop; ++place) {
          f(y_start + place, x_start + place * across.step, i * across.window + j);
        }
      }
    }
  }
}

}  // namespace kindling::detail::cpu
