#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "capture/fusion.hpp"
#include "capture/schedule.hpp"
#include "cpu/kernel_table.hpp"
#include "src/index_space.hpp"

namespace kindling::detail::cpu {

/// Runs a fused instruction a tile of whole rows at a time: each step is one of the precompiled loops, and what passes
/// between them stays in L1. The tiles are shared out in parts that depend on the shape alone, so the sums' bits do
/// too.
class FusedKernel {
 public:
  /// The instruction must outlive the kernel.
  explicit FusedKernel(const Instruction& instruction);

  void run() const;

 private:
  /// Where a tile lies: in a tensor, or else in the thread's workspace.
  struct Slot {
    const Value* tensor = nullptr;
    std::int64_t offset = 0;   ///< in bytes
    std::int64_t advance = 0;  ///< from one tile to the next
  };

  struct Action {
    enum class Kind : std::uint8_t { gather, apply, sum_rows, add_columns, add_total };

    Kind kind;
    bool is_for_rows;
    DType dtype;  ///< of what it reads
    Slot to;      ///< for the sums of columns and totals, its offset is in the part's partial sums
    Slot from[3] = {};
    TileLoop loop = nullptr;
    std::size_t walk = 0;  ///< of a gather
    double divisor = 1;
  };

  class Builder;

  void perform(const Action& action, std::int64_t tile, std::byte* workspace, std::byte* sums) const;
  void finish_sums(const std::byte* sums) const;

  const Instruction& instruction_;
  const Fusion& fusion_;
  std::int64_t length_, tile_, tiles_, parts_;
  std::vector<IndexSpace<1>> walks_;
  std::vector<Action> once_, each_tile_;
  std::int64_t workspace_bytes_ = 0;
  std::int64_t sum_bytes_ = 0;  ///< of one part
};

}  // namespace kindling::detail::cpu
