#pragma once

// The warp-wide instructions of compute capability 8.0. Before that they do nothing, and must not be reached.

namespace kindling::detail::cuda {

#if __CUDA_ARCH__ >= 800
inline constexpr bool has_tensor_cores = true;
#define KINDLING_PTX(...) __VA_ARGS__
#else
inline constexpr bool has_tensor_cores = false;
#define KINDLING_PTX(...)
#endif

__device__ inline unsigned to_tf32([[maybe_unused]] float x) {
  unsigned bits = 0;
  KINDLING_PTX(asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x)));
  return bits;
}

/// `c` [16, 8] += `a` [16, 8] times `b` [8, 8].
__device__ inline void mma_tf32(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  KINDLING_PTX(asm(
      "mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" : "+f"(
          c[0]),
      "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1)));
}

/// `c` [16, 8] += `a` [16, 16] times `b` [16, 8].
__device__ inline void mma_bf16(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  KINDLING_PTX(
      asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" : "+f"(
              c[0]),
          "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1)));
}

/// Loads four 8 x 8 matrices of 16-bit elements from shared memory. Each thread names one of their 32 rows.
template <bool Transposed>
__device__ void load_matrices(unsigned (&m)[4], const void* row) {
  [[maybe_unused]] const auto address = static_cast<unsigned>(__cvta_generic_to_shared(row));
  if constexpr (Transposed) {
    KINDLING_PTX(asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];" : "=r"(m[0]),
                              "=r"(m[1]), "=r"(m[2]), "=r"(m[3]) : "r"(address) : "memory"));
  } else {
    KINDLING_PTX(asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];" : "=r"(m[0]), "=r"(m[1]),
                              "=r"(m[2]), "=r"(m[3]) : "r"(address) : "memory"));
  }
}

/// Like `to_tf32`, but in one instruction where there is one, which rounds ties to even.
__device__ inline unsigned quickly_to_tf32(float x) {
#if __CUDA_ARCH__ >= 900
  unsigned bits;
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return bits;
#else
  return to_tf32(x);
#endif
}

/// Two neighbouring bf16 elements.
__device__ inline unsigned to_bf16_pair([[maybe_unused]] float first, [[maybe_unused]] float second) {
  unsigned bits = 0;
  KINDLING_PTX(asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(bits) : "f"(first), "f"(second)));
  return bits;
}

/// Starts to copy 4 or 16 bytes from global to shared memory, bypassing the registers. Unless the source `exists`, it
/// writes zeros.
template <int Bytes>
__device__ void start_copy([[maybe_unused]] void* to, [[maybe_unused]] const void* from, [[maybe_unused]] bool exists) {
  [[maybe_unused]] const auto address = static_cast<unsigned>(__cvta_generic_to_shared(to));
  KINDLING_PTX(asm volatile(
      "{ .reg .pred absent; setp.eq.u32 absent, %3, 0; cp.async.ca.shared.global [%0], [%1], %2, absent; }" : : "r"(
          address),
      "l"(from), "n"(Bytes), "r"(unsigned{exists}) : "memory"));
}

/// Waits for the copies that this thread has started.
__device__ inline void finish_copies() { KINDLING_PTX(asm volatile("cp.async.wait_all;" : : : "memory")); }

#undef KINDLING_PTX

}  // namespace kindling::detail::cuda
