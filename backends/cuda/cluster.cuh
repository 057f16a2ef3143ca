#pragma once

// A cluster is a few blocks that run at the same time and can write to each other's shared memory. One of more than a
// single block needs compute capability 9.0.

#include "cuda/launch.cuh"

namespace kindling::detail::cuda {

inline constexpr int largest_cluster = 8;

/// Launches `clusters` times `blocks` blocks. The cluster is `blockIdx.y`, and the block within it `blockIdx.x`.
template <class... Parameters, class... Arguments>
void launch_clusters(const Queue& queue, void (*kernel)(Parameters...), unsigned clusters, unsigned blocks, int threads,
                     const Arguments&... arguments) {
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension, {}, {}};
  cluster.val.clusterDim = {blocks, 1, 1};
  const cudaLaunchConfig_t config{{blocks, clusters}, dim3(threads), 0, queue.stream, &cluster, blocks > 1 ? 1U : 0U};
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "launch");
}

#if __CUDA_ARCH__ >= 900
#define KINDLING_PTX(...) asm volatile(__VA_ARGS__ : "memory")
#else
#define KINDLING_PTX(...)
#endif

/// A vector of floats in shared memory that the threads of a cluster write together, round after round, and of which
/// each block has a copy. A write announces itself at the receiver's barrier, so unlike a barrier over the cluster
/// it need not wait for writes to global memory. Rounds use two buffers in turn. So a
/// warp that reads a round must write some of the next: that is how the others know it to be done.
template <int Capacity>
class SharedVector {
 public:
  /// All threads call this first. It leaves zeros.
  __device__ void open() {
    for (int i = threadIdx.x; i < 2 * Capacity; i += blockDim.x) buffers_[i / Capacity][i % Capacity] = 0;
    if (gridDim.x > 1 && threadIdx.x < 2) {
      KINDLING_PTX("mbarrier.init.shared.b64 [%0], 1;" : : "r"(address_of(barriers_ + threadIdx.x)));
      KINDLING_PTX("fence.mbarrier_init.release.cluster;" : :);
    }
    meet();
  }
  /// And this last, so that no block is gone while a write is under way.
  __device__ void close() { meet(); }

  /// Writes `Size` floats, 1 or 4, to one block's copy.
  template <int Size>
  __device__ void write(int round, [[maybe_unused]] int block, int position, const float (&values)[Size]) {
    float* to = buffers_[round % 2] + position;
    if (gridDim.x == 1) {
      for (int i = 0; i < Size; ++i) to[i] = values[i];
    } else if constexpr (Size == 1) {
      KINDLING_PTX(
          "st.async.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %2, [%1];" : : "r"(address_in(block, to)),
          "r"(address_in(block, barriers_ + round % 2)), "f"(values[0]));
    } else {
      KINDLING_PTX("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%2,%3,%4,%5}, [%1];" : : "r"(
                       address_in(block, to)),
                   "r"(address_in(block, barriers_ + round % 2)), "f"(values[0]), "f"(values[1]), "f"(values[2]),
                   "f"(values[3]));
    }
  }

  /// Waits until all `count` floats of the round have been written.
  __device__ const float* read(int round, [[maybe_unused]] int count) {
    if (gridDim.x == 1) {
      __syncthreads();
    } else {
      [[maybe_unused]] const unsigned barrier = address_of(barriers_ + round % 2);
      if (threadIdx.x == 0) {
        KINDLING_PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" : : "r"(barrier), "r"(4 * count));
      }
      KINDLING_PTX(
          "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }" : : "r"(
              barrier),
          "r"(round / 2 % 2));
    }
    return buffers_[round % 2];
  }

 private:
  static __device__ void meet() {
    if (gridDim.x == 1) return __syncthreads();
    KINDLING_PTX("barrier.cluster.arrive; barrier.cluster.wait;" : :);
  }
  static __device__ unsigned address_of(const void* own) {
    return static_cast<unsigned>(__cvta_generic_to_shared(own));
  }
  static __device__ unsigned address_in([[maybe_unused]] int block, const void* own) {
    unsigned address = address_of(own);
    KINDLING_PTX("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
    return address;
  }

  alignas(16) float buffers_[2][Capacity];
  std::uint64_t barriers_[2];
};

#undef KINDLING_PTX

}  // namespace kindling::detail::cuda
