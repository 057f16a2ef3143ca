#pragma once

// One launch updates as many tensors as fit in a kernel's arguments. A block takes 1,024 elements of one of them. Every
// block reads its tensor's step count and then takes a ticket, so the last to take one may advance them all. NVRTC
// reads this file too.

#include "cuda/block_shares.cuh"
#include "cuda/early_start.cuh"
#include "cuda/gradient.cuh"
#include "src/adam_step.hpp"

namespace kindling::detail::cuda {

struct AdamNumbers {
  float rate, factor;
};

template <int Capacity>
struct AdamTask {
  struct Tensors {
    /// The parameter and its two moments.
    float* fresh[3];
    const float* old[3];
    BFloat16* copy;  ///< of the fresh parameter, or null
    Gradient gradient;
    long long* fresh_step;
    const long long* old_step;
    AdamSettings settings;
  };

  __device__ AdamNumbers read_numbers() const {
    return {lr_is_double ? static_cast<float>(*static_cast<const double*>(lr)) : *static_cast<const float*>(lr),
            factor ? *factor : 1};
  }

  __device__ void run(unsigned block) const {
    run(block, [this] { return read_numbers(); });
  }

  /// Every thread calls `get_numbers` once it has started its loads. Gives true in the first thread of the block that
  /// was the last to have them.
  template <class F>
  __device__ bool run(unsigned block, F get_numbers) const {
    const auto share = shares.of(block);
    const Tensors& t = tensors[share.tensor];
    const long long first = share.first + threadIdx.x;
    const long long size = t.gradient.size;
    const unsigned last_ticket = shares.blocks() - 1;

    await_earlier_kernels();
    float values[4][3];
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const long long i = first + j * block_size;
      for (int role = 0; role < 3; ++role) values[j][role] = i < size ? t.old[role][i] : 0;
    }
    float gradients[4];
    t.gradient.read(first, gradients);
    const bool suppressed = is_suppressed(guard);
    const long long steps = *t.old_step;
    const AdamNumbers numbers = get_numbers();
    const AdamStep step(t.settings, numbers.rate, steps + 1);
    __syncthreads();
    const unsigned own_ticket = threadIdx.x == 0 ? atomicInc(ticket, last_ticket) : 0;
#pragma unroll
    for (int j = 0; j < 4; ++j) {
      const long long i = first + j * block_size;
      if (!suppressed) step.apply(values[j][0], values[j][1], values[j][2], gradients[j] * numbers.factor);
      for (int role = 0; role < 3 && i < size; ++role) t.fresh[role][i] = values[j][role];
      if (t.copy && i < size) t.copy[i] = BFloat16(values[j][0]);
    }

    if (threadIdx.x >= 32 || __shfl_sync(~0U, own_ticket, 0) != last_ticket) return false;
    for (int i = threadIdx.x; i < shares.count; i += 32)
      *tensors[i].fresh_step = *tensors[i].old_step + (suppressed ? 0 : 1);
    return threadIdx.x == 0;
  }

  const void* lr;
  bool lr_is_double;
  const float* factor;  ///< of the gradients, or null
  const int* guard;
  unsigned* ticket;
  BlockShares<Capacity, 4 * block_size> shares = {};
  Tensors tensors[Capacity] = {};
};

}  // namespace kindling::detail::cuda
