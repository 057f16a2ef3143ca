#pragma once

// The whole optimizer in one generated kernel. Its first blocks sum the gradients' squares, and the last of them to
// finish works out the rate and the clipping factor. Adam's blocks load their tensors meanwhile, and wait for those two
// before they take a ticket, so both kinds may share a counter. The wait assumes, as a single-pass scan does, that a
// GPU starts a kernel's blocks in order. NVRTC reads this file too.

#include "cuda/adam.cuh"
#include "cuda/sum_of_squares.cuh"

namespace kindling::detail::cuda {

template <int Capacity>
struct OptimizerTask {
  KINDLING_HOST_DEVICE unsigned first_blocks() const { return squares.shares.count > 0 ? squares.shares.blocks() : 1; }

  /// The first thread of `find_numbers` must store its results.
  template <class F>
  __device__ void run(F find_numbers) const {
    if (blockIdx.x >= first_blocks()) {
      if (adam.run(blockIdx.x - first_blocks(), [this] { return receive(); })) *mailbox = 0;
    } else if (squares.shares.count == 0 || squares.run(blockIdx.x)) {
      __syncthreads();
      find_numbers();
      if (threadIdx.x == 0) send(adam.read_numbers());
    }
  }

  /// The bits are inverted, so only two NaNs could look like no message, and those stay NaNs.
  __device__ void send(AdamNumbers numbers) const {
    unsigned long long bits;
    memcpy(&bits, &numbers, sizeof bits);
    *mailbox = max(~bits, 1ULL);
  }

  __device__ AdamNumbers receive() const {
    __shared__ AdamNumbers numbers;
    if (threadIdx.x == 0) {
      unsigned long long bits = ~0ULL;
      while (bits == ~0ULL) bits = ~*mailbox;
      memcpy(&numbers, &bits, sizeof bits);
    }
    __syncthreads();
    return numbers;
  }

  SquaresTask<Capacity> squares;  ///< with no tensors if nothing is clipped
  AdamTask<Capacity> adam;
  volatile unsigned long long* mailbox;
};

}  // namespace kindling::detail::cuda
