#pragma once

#include <span>
#include <string>
#include <vector>

#include "cuda/jit/kernel_cache.hpp"

namespace kindling::detail::cuda {

/// The code for a GPU of this compute capability, as in 90: from the cache, or else from NVRTC. It is machine code, or
/// PTX if the GPU is one that NVRTC does not know. Needs no GPU.
std::string compile_kernels(const std::string& source, int capability, const KernelCache& cache);

/// The same for several sources, on as many threads as the machine has cores.
std::vector<std::string> compile_all(std::span<const std::string> sources, int capability, const KernelCache& cache);

}  // namespace kindling::detail::cuda
