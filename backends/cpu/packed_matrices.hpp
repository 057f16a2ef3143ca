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
      : given_(b),
        spacing_(spacing),
        floats_(packed_floats(depth, columns)),
        is_packed_(4 * columns >= widest_panel || count * floats_ <= 1 << 20),
        panels_(is_packed_ ? count * floats_ : 0) {
    if (!is_packed_) return;
    const std::int64_t panels = ceil_div(columns, widest_panel);
    parallel_for(count * panels, elements_per_task / (depth * widest_panel), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        const std::int64_t j = i % panels * widest_panel;
        const float* first = given(i / panels) + j * b.column_stride;
        kernels().pack(panels_.data() + i * depth * widest_panel, matrix(first, b.row_stride, b.column_stride), depth,
                       std::min(widest_panel, columns - j));
      }
    });
  }

  /// Large ones with few columns are left as they are, since their panels would be mostly padding.
  bool is_packed() const { return is_packed_; }
  Matrix operator[](std::int64_t i) const {
    return is_packed_ ? matrix(panels_.data() + i * floats_, 0, 0)
                      : matrix(given(i), given_.row_stride, given_.column_stride);
  }

 private:
  const float* given(std::int64_t i) const { return reinterpret_cast<const float*>(given_.data) + i * spacing_; }

  Matrix given_;
  std::int64_t spacing_, floats_;
  bool is_packed_;
  Workspace<float> panels_;
};

}  // namespace kindling::detail::cpu
