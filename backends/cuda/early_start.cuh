#pragma once

// Programmatic dependent launch, from compute capability 9.0 on. NVRTC reads this file too.

namespace kindling::detail::cuda {

/// A kernel from `Queue::launch_awaiting` may start while those before it still run, and every thread must call this
/// before it touches memory. From then on the next such kernel may start.
__device__ inline void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

}  // namespace kindling::detail::cuda
