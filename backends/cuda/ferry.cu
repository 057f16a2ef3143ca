#include "cuda/ferry.hpp"

#include "cuda/early_start.cuh"
#include "cuda/launch.cuh"

namespace kindling::detail::cuda {
namespace {

/// Copies whole `T`s from byte `begin` on, and returns where it stopped.
template <class T>
__device__ std::int64_t carry(const Ferry::Load& load, std::int64_t begin) {
  const std::int64_t end = load.bytes / sizeof(T);
  for (std::int64_t i = begin / sizeof(T) + thread_number(); i < end; i += thread_count()) {
    reinterpret_cast<T*>(load.to)[i] = reinterpret_cast<const T*>(load.from)[i];
  }
  return end * sizeof(T);
}

__global__ void ferry_kernel(const __grid_constant__ Ferry ferry) {
  const Ferry::Load& load = ferry.loads[blockIdx.y];
  await_earlier_kernels();
  if (!load.from) {
    if (thread_number() < 2) reinterpret_cast<std::uint64_t*>(load.to)[threadIdx.x] = load.words[threadIdx.x];
    return;
  }
  const auto addresses = reinterpret_cast<std::uintptr_t>(load.to) | reinterpret_cast<std::uintptr_t>(load.from);
  const std::int64_t done =
      addresses % 16 == 0 ? carry<uint4>(load, 0) : (addresses % 4 == 0 ? carry<unsigned>(load, 0) : 0);
  carry<std::uint8_t>(load, done);
}

}  // namespace

cudaKernelNodeParams Ferry::launch_parameters(void** argument, int multiprocessors) const {
  std::size_t largest = 1;
  for (const Load& load : loads) largest = std::max(largest, load.bytes);
  const std::int64_t blocks =
      std::min<std::int64_t>(ceil_div(static_cast<std::int64_t>(largest), 16 * block_size), 16 * multiprocessors);
  return {reinterpret_cast<void*>(ferry_kernel),
          {static_cast<unsigned>(blocks), static_cast<unsigned>(count)},
          block_size,
          0,
          argument,
          nullptr};
}

}  // namespace kindling::detail::cuda
