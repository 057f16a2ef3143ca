#pragma once

// Freestanding: the host compiler, nvcc and NVRTC all read this file, and NVRTC has no standard headers.

#ifdef __CUDACC__
#define KINDLING_HOST_DEVICE __host__ __device__ __forceinline__
#else
#define KINDLING_HOST_DEVICE inline __attribute__((always_inline))
#endif

namespace kindling {
namespace detail {

template <class To, class From>
KINDLING_HOST_DEVICE To reinterpret_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
#ifdef __CUDA_ARCH__
  memcpy(&to, &from, sizeof to);
#else
  __builtin_memcpy(static_cast<void*>(&to), &from, sizeof to);
#endif
  return to;
}

}  // namespace detail

/// One element of a `DType::bf16` tensor. Conversion from float rounds to nearest, ties to even.
struct BFloat16 {
  unsigned short bits;

  BFloat16() = default;
  KINDLING_HOST_DEVICE explicit BFloat16(float x) {
    const auto wide = detail::reinterpret_bits<unsigned>(x);
    const bool is_nan = (wide & 0x7FFFFFFFU) > 0x7F800000U;
    bits = static_cast<unsigned short>(is_nan ? 0x7FC0U : (wide + 0x7FFFU + ((wide >> 16) & 1U)) >> 16);
  }
  KINDLING_HOST_DEVICE operator float() const { return detail::reinterpret_bits<float>(unsigned{bits} << 16); }
};

/// One element of a `DType::f16` tensor (IEEE binary16). Conversion from float rounds to nearest, ties to even.
struct Float16 {
  unsigned short bits;

  Float16() = default;
  KINDLING_HOST_DEVICE explicit Float16(float x) {
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
#else
    const auto wide = detail::reinterpret_bits<unsigned>(x);
    const unsigned magnitude = wide & 0x7FFFFFFFU;
    // Adding one half leaves a float whose last place is 2^-24, the spacing of binary16's subnormals.
    const unsigned subnormal =
        detail::reinterpret_bits<unsigned>(detail::reinterpret_bits<float>(magnitude) + 0.5F) - 0x3F000000U;
    const unsigned normal = (magnitude - exponent_gap + 0xFFFU + ((magnitude >> 13) & 1U)) >> 13;
    const unsigned finite = magnitude < 0x38800000U ? subnormal : normal;
    const unsigned special = magnitude > 0x7F800000U ? 0x7E00U : 0x7C00U;
    bits = static_cast<unsigned short>(((wide >> 16) & 0x8000U) | (magnitude < 0x47800000U ? finite : special));
#endif
  }
  KINDLING_HOST_DEVICE operator float() const {
#ifdef __CUDA_ARCH__
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(bits));
    return wide;
#else
    const unsigned magnitude = bits & 0x7FFFU;
    const auto subnormal = detail::reinterpret_bits<unsigned>(static_cast<float>(magnitude) * 0x1p-24F);
    const unsigned other = (magnitude << 13) + (magnitude < 0x7C00U ? exponent_gap : 2 * exponent_gap);
    return detail::reinterpret_bits<float>(((bits & 0x8000U) << 16) | (magnitude < 0x400U ? subnormal : other));
#endif
  }

 private:
  static constexpr unsigned exponent_gap = (127U - 15U) << 23;
};

}  // namespace kindling
