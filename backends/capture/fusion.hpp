#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "kindling/op.hpp"

namespace kindling::detail {

constexpr bool is_sum(OpId id) { return id == OpId::sum || id == OpId::mean; }

/// Elementwise ops and sums that one kernel does together. They see their tensors, in row-major order, as a matrix of
/// `count` elements in rows of `length`. No row needs another, so what passes between the steps needs no buffer.
struct Fusion {
  /// How many results a step has: one for each element, row or column, or just one.
  enum class Extent : std::uint8_t { elements, rows, columns, total };

  /// An earlier step, or an input of the instruction, which has been expanded to the shape that the step reads.
  struct Source {
    bool is_step;
    std::size_t index;
  };

  /// A sum or a mean reads elements. Any other op reads its own extent, or rows, which it repeats for their elements.
  struct Step {
    bool is_sum() const { return detail::is_sum(id); }

    OpId id;
    Extent extent;
    DType operand, result;
    std::vector<Source> sources = {};
    std::optional<std::size_t> output = std::nullopt;  ///< of the instruction, if the results are needed elsewhere
    bool writes_cell = false;                          ///< that output is one; only in generated kernels
  };

  /// Only in generated kernels. That step's sources are two inputs, as matrices, and its rows are `length` long.
  bool starts_with_product() const { return steps[0].id == OpId::matmul; }
  /// Only after a product. That step's sources are the operands of the instruction's own `adam` op, for one parameter,
  /// and it writes all the outputs.
  bool ends_with_adam() const { return steps.back().id == OpId::adam; }
  bool has(Extent extent) const { return std::ranges::count(steps, extent, &Step::extent) > 0; }

  std::int64_t count = 0;
  std::int64_t length = 1;
  std::vector<Step> steps = {};
};

/// No row that is summed over or into may be longer.
inline constexpr std::int64_t longest_fused_row = 4096;
/// The same in a fusion that starts with a product.
inline constexpr std::int64_t longest_product_row = 128;

}  // namespace kindling::detail
