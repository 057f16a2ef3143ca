#pragma once

// Adam as the last step of a generated kernel, which takes one pass over one parameter. Every block reads the step
// count and then takes a ticket, so the last to take one may advance it.

#include "src/adam_step.hpp"

namespace kindling::jit {

class AdamUpdate {
 public:
  /// `guard` is the word that tells of a pending failure.
  __device__ AdamUpdate(long long steps, float lr, const int* guard)
      : step_(steps + 1), lr_(lr), is_suppressed_(*guard != 0) {}

  template <int Size>
  __device__ void apply(const detail::AdamSettings& settings, unsigned* ticket, float (&parameter)[Size],
                        float (&mean)[Size], float (&square)[Size], const float (&gradient)[Size]) {
    if (is_suppressed_) return;
    const detail::AdamStep step(settings, lr_, step_);
    __syncthreads();
    if (threadIdx.x == 0) ticket_ = atomicInc(ticket, gridDim.x - 1);
#pragma unroll
    for (int i = 0; i < Size; ++i) step.apply(parameter[i], mean[i], square[i], gradient[i]);
  }

  /// This comes last, since it waits for the ticket.
  __device__ void store_step(long long* steps) const {
    if (ticket_ == gridDim.x - 1) *steps = step_;
  }

 private:
  long long step_;
  float lr_;
  bool is_suppressed_;
  unsigned ticket_ = ~0U;
};

}  // namespace kindling::jit
