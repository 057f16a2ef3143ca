#pragma once

#include <cstdint>
#include <string>

#include "capture/schedule.hpp"
#include "cuda/jit/tiling.hpp"

namespace kindling::detail::cuda {

/// What follows the name in the definition of a kernel for a fused instruction. Its parameters are the addresses of the
/// inputs that are not scalars, then those of the outputs; each of their placeholders must start on 16 bytes. If it
/// writes a cell a guard follows, and for Adam a ticket. Sums over columns are stored for each band, and totals for
/// each block.
///
/// The means among those two are divided by `terms`, if it is given.
std::string kernel_source(const Instruction& instruction, const Tiling& tiling, std::int64_t terms = 0);

/// The same for a kernel that takes an `OptimizerTask` first, and runs it with this fusion of single numbers.
std::string optimizer_source(const Instruction& numbers, const Tiling& tiling, int capacity);

}  // namespace kindling::detail::cuda
