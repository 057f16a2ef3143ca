#pragma once

#include <algorithm>
#include <cstdint>

#include "cpu/kernel_table.hpp"
#include "cpu/memory.hpp"

namespace kindling::detail::cpu {

/// The right-hand operands of many f32 products, packed once for all the threads.
class PackedMatrices {
 public:
  /// There are `count` of them, `spacing` elements apart.
  PackedMatrices(const Matrix& b, std::int64_t depth, std::int64_t columns, std::int64_t count = 1,
                 std::int64_t spacing = 0)
      : floats_(packed_floats(depth, columns)), panels_(count * floats_) {
    const std::int64_t panels = ceil_div(columns, widest_panel);
    parallel_for(count * panels, elements_per_task / (depth * widest_panel), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        const std::int64_t j = i % panels * widest_panel;
        const float* first = reinterpret_cast<const float*>(b.data) + i / panels * spacing + j * b.column_stride;
        kernels().pack(panels_.data() + i * depth * widest_panel, matrix(first, b.row_stride, b.column_stride), depth,
                       std::min(widest_panel, columns - j));
      }
    });
  }

  /// For a `ProductBlock` that has `b_is_packed`.
  Matrix operator[](std::int64_t i) const { return matrix(panels_.data() + i * floats_, 0, 0); }

 private:
  std::int64_t floats_;
  Workspace<float> panels_;
};

}  // namespace kindling::detail::cpu
