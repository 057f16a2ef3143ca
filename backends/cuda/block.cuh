#pragma once

// What the threads of a block do together. NVRTC reads this file too.

namespace kindling::detail::cuda {

inline constexpr int block_size = 256;

/// Every thread of a team gets the sum. A team is a power of two of neighbouring threads, up to a warp.
template <class T>
__device__ T sum_over_team(T x, int team) {
  for (int reach = team / 2; reach > 0; reach /= 2) x += __shfl_xor_sync(~0U, x, reach);
  return x;
}

__device__ inline float largest_in_team(float x, int team) {
  for (int reach = team / 2; reach > 0; reach /= 2) x = fmaxf(x, __shfl_xor_sync(~0U, x, reach));
  return x;
}

/// Every thread gets the sum.
template <int Threads>
__device__ double sum_over_block(double x) {
  __shared__ double of_warps[Threads / 32];
  x = sum_over_team(x, 32);
  __syncthreads();
  if (threadIdx.x % 32 == 0) of_warps[threadIdx.x / 32] = x;
  __syncthreads();
  return sum_over_team(of_warps[threadIdx.x % (Threads / 32)], Threads / 32);
}

/// Whether all the others of so many blocks have been here. If so, this one sees what their first threads wrote before.
__device__ inline bool is_last_to_finish(unsigned* ticket, unsigned blocks) {
  bool is_last = false;
  if (threadIdx.x == 0) {
    __threadfence();
    is_last = atomicInc(ticket, blocks - 1) == blocks - 1;
    __threadfence();
  }
  return __syncthreads_or(is_last) != 0;
}

/// Whether a failure is pending, for a kernel that was given a guard.
__device__ inline bool is_suppressed(const int* guard) { return guard != nullptr && *guard != 0; }

}  // namespace kindling::detail::cuda
