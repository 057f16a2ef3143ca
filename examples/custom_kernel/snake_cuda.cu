#include <cuda_runtime.h>

#include <cstddef>
#include <string>

#include "snake_kernels.hpp"

namespace {

constexpr unsigned block_size = 256;

template <class Work>
__global__ void for_each_element(Work work, std::size_t count) {
  const std::size_t i = std::size_t{blockIdx.x} * block_size + threadIdx.x;
  if (i < count) work(i);
}

}  // namespace

// Under `compile` this launch is captured into a CUDA graph, so it goes on `k.stream()`, and neither waits nor
// allocates.
template <class Work>
void on_cuda(const kindling::KernelArgs& k) {
  const std::size_t count = k.input<float>(0).size();
  if (count == 0) return;
  const auto blocks = static_cast<unsigned>((count + block_size - 1) / block_size);
  for_each_element<<<blocks, block_size, 0, k.stream()>>>(Work(k), count);
  if (const cudaError_t status = cudaGetLastError(); status != cudaSuccess) {
    throw kindling::Error(std::string("snake: ") + cudaGetErrorString(status));
  }
}

template void on_cuda<Forward>(const kindling::KernelArgs& k);
template void on_cuda<Backward>(const kindling::KernelArgs& k);
