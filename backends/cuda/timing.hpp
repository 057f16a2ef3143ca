#pragma once

#include <string_view>

#include "cuda/queue.hpp"
#include "src/function_ref.hpp"
#include "src/kernel_log.hpp"

namespace kindling::detail::cuda {

/// Calls `launch` inside an NVTX range, waits for what it queued, and notes the GPU's time in the thread's `KernelLog`.
void time_kernels(Gpu& gpu, std::string_view name, Inputs inputs, Inputs outputs, FunctionRef<void()> launch);

/// Keeps the stream busy for some tens of microseconds.
void pause(const Queue& queue);

}  // namespace kindling::detail::cuda
