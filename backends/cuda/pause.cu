#include "cuda/launch.cuh"
#include "cuda/timing.hpp"

namespace kindling::detail::cuda {
namespace {

constexpr long long cycles = 100'000;

__global__ void pause_kernel() {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

}  // namespace

void pause(const Queue& queue) { launch(queue, pause_kernel, 1, 1); }

}  // namespace kindling::detail::cuda
