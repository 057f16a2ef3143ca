#pragma once

// One launch takes as many tensors as fit in a kernel's arguments. A block sums 4,096 squares of one of them, and the
// last block of the last launch adds up those sums, in order. NVRTC reads this file too.

#include "cuda/block_shares.cuh"
#include "cuda/early_start.cuh"
#include "cuda/gradient.cuh"

namespace kindling::detail::cuda {

template <int Capacity>
struct SquaresTask {
  static constexpr int per_thread = 16;
  using Shares = BlockShares<Capacity, per_thread * block_size>;

  /// Tells whether this block has stored the total.
  __device__ bool run(unsigned block) const {
    const auto [tensor, first] = shares.of(block);
    await_earlier_kernels();
    float elements[per_thread];
    tensors[tensor].read(first + threadIdx.x, elements);
    double sum = 0;
    for (const float x : elements) sum += x * x;
    sum = sum_over_block<block_size>(sum);
    if (threadIdx.x == 0) sums[blocks_before + block] = sum;
    if (!ticket || !is_last_to_finish(ticket, shares.blocks())) return false;

    sum = 0;
    for (unsigned i = threadIdx.x; i < blocks_before + shares.blocks(); i += block_size) sum += __ldcg(sums + i);
    sum = sum_over_block<block_size>(sum);
    if (threadIdx.x == 0) *total = static_cast<float>(sum);
    return true;
  }

  double* sums = nullptr;  ///< one for each block of every launch
  float* total = nullptr;
  unsigned* ticket = nullptr;  ///< only in the last launch
  unsigned blocks_before = 0;
  Shares shares = {};
  Gradient tensors[Capacity] = {};
};

}  // namespace kindling::detail::cuda
