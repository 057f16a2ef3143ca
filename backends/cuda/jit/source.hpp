#pragma once

#include <cstdint>
#include <string>

#include "capture/schedule.hpp"
#include "cuda/jit/tiling.hpp"

namespace kindling::detail::cuda {

/// What follows the name in the definition of a kernel for a fused instruction. Its parameters are the addresses of the
/// inputs that are not scalars, then those of the outputs; each of their placeholders must start on 16 bytes. Sums over
/// columns are stored for each band, and totals for each block.
///
/// The means among those two are divided by `terms`, if it is given.
std::string kernel_source(const Instruction& instruction, const Tiling& tiling, std::int64_t terms = 0);

}  // namespace kindling::detail::cuda
