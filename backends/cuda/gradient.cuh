#pragma once

// NVRTC reads this file too.

#include "cuda/block.cuh"
#include "kindling/half.hpp"

namespace kindling::detail::cuda {

/// A contiguous tensor that an optimizer's kernel reads as f32. In a plan it may be bf16; see `widen_in_adam`.
struct Gradient {
  /// Reads the elements from `first` on that lie a block apart, with zeros past the end.
  template <int Count>
  __device__ void read(long long first, float (&elements)[Count]) const {
    is_bf16 ? read_as<BFloat16>(first, elements) : read_as<float>(first, elements);
  }

  template <class T, int Count>
  __device__ void read_as(long long first, float (&elements)[Count]) const {
#pragma unroll
    for (int j = 0; j < Count; ++j) {
      const long long i = first + j * block_size;
      elements[j] = i < size ? float{static_cast<const T*>(data)[i]} : 0;
    }
  }

  const void* data;
  long long size;
  bool is_bf16;
};

}  // namespace kindling::detail::cuda
