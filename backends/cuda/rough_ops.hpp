#pragma once

// With the exact exponential, arithmetic would bound the tanh form of GELU on 16-bit floats, instead of memory.

#include "kindling/op.hpp"
#include "src/scalar_functions.hpp"

namespace kindling::detail::cuda {

/// Whether a GPU uses its approximate exponential for this op, eagerly and in generated kernels.
constexpr bool is_rough(OpId id, DType result) {
  return (id == OpId::gelu_tanh || id == OpId::gelu_tanh_gradient) && (result == DType::bf16 || result == DType::f16);
}

#ifdef __CUDACC__
/// One element of such an op.
__device__ inline float apply_roughly(OpId id, float a, float b) {
  return id == OpId::gelu_tanh ? scalar::gelu_tanh<float, true>(a) : scalar::gelu_tanh_gradient<float, true>(a, b);
}
#endif

}  // namespace kindling::detail::cuda
