#pragma once

#include "cuda/launch.cuh"

namespace kindling::detail::cuda {

/// A contiguous tensor that an optimizer's kernel reads as f32. In a plan it may be bf16; see `widen_in_adam`.
struct Gradient {
  Gradient() = default;
  explicit Gradient(const Value& x) : data(x.data()), size(x.numel()), is_bf16(x.dtype == DType::bf16) {}

  /// Reads the elements from `first` on that lie a block apart, with zeros past the end.
  template <int Count>
  __device__ void read(std::int64_t first, float (&elements)[Count]) const {
    const auto read_from = [&](const auto* in) {
#pragma unroll
      for (int j = 0; j < Count; ++j) {
        const std::int64_t i = first + j * block_size;
        elements[j] = i < size ? float{in[i]} : 0;
      }
    };
    is_bf16 ? read_from(static_cast<const BFloat16*>(data)) : read_from(static_cast<const float*>(data));
  }

  const void* data = nullptr;
  std::int64_t size = 0;
  bool is_bf16 = false;
};

}  // namespace kindling::detail::cuda
