#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "cuda/block.cuh"
#include "cuda/early_start.cuh"
#include "cuda/queue.hpp"
#include "cuda/runtime.hpp"
#include "cuda/team_size.hpp"
#include "kindling/detail/fail.hpp"
#include "kindling/detail/geometry.hpp"

namespace kindling::detail::cuda {

template <class... Parameters, class... Arguments>
void launch(const Queue& queue, void (*kernel)(Parameters...), dim3 blocks, int threads,
            const Arguments&... arguments) {
  kernel<<<blocks, threads, 0, queue.stream>>>(arguments...);
  check(cudaGetLastError(), "launch");
}

/// For a kernel that calls `await_earlier_kernels`.
template <class... Parameters>
void launch_awaiting(Queue& queue, void (*kernel)(Parameters...), dim3 blocks, int threads,
                     std::type_identity_t<Parameters>... arguments) {
  void* addresses[] = {&arguments...};
  queue.launch_awaiting(reinterpret_cast<void*>(kernel), blocks, threads, addresses);
}

/// A grid of exactly `count` blocks.
inline unsigned grid_of(std::int64_t count) {
  if (count > std::numeric_limits<int>::max())
    fail("cuda", "the op needs ", count, " blocks, more than one launch can have");
  return static_cast<unsigned>(count);
}

/// Enough blocks for `count` threads, but no more than keep the GPU busy for a few waves; kernels loop over the rest.
inline unsigned blocks_for(const Queue& queue, std::int64_t count) {
  return static_cast<unsigned>(std::clamp<std::int64_t>(ceil_div(count, block_size), 1, 64 * queue.multiprocessors));
}

__device__ inline std::int64_t thread_number() { return std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline std::int64_t thread_count() { return std::int64_t{gridDim.x} * blockDim.x; }

template <class F>
__global__ void for_each_kernel(std::int64_t count, const __grid_constant__ F f) {
  for (std::int64_t i = thread_number(); i < count; i += thread_count()) f(i);
}

/// Calls `f(i)` on the device for each `i` below `count`.
template <class F>
void for_each(const Queue& queue, std::int64_t count, const F& f) {
  launch(queue, for_each_kernel<F>, blocks_for(queue, count), block_size, count, f);
}

template <class F>
void visit_f32_or_bf16(DType dtype, F f) {
  dtype == DType::bf16 ? f.template operator()<BFloat16>() : f.template operator()<float>();
}

/// An input that is an address on the device, or a scalar carried along with the launch.
struct Source {
  Source() = default;
  explicit Source(const Value& x)
      : data(x.is_scalar ? nullptr : x.data()), bits(reinterpret_bits<std::uint64_t>(std::to_array(x.immediate))) {}

  template <class T>
  __device__ T scalar() const {
    T value;
    memcpy(&value, &bits, sizeof value);
    return value;
  }
  template <class T>
  __device__ T at(std::int64_t offset) const {
    return data ? static_cast<const T*>(data)[offset] : scalar<T>();
  }

  const void* data = nullptr;
  std::uint64_t bits = 0;
};

}  // namespace kindling::detail::cuda
