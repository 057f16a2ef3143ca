#pragma once

#include "kindling/modes.hpp"
#include "kindling/ops.hpp"

namespace kindling::test {

/// Allows TF32, or not, for a scope.
class Tf32 {
 public:
  explicit Tf32(bool allowed) { allow_tf32(allowed); }
  Tf32(const Tf32&) = delete;
  Tf32& operator=(const Tf32&) = delete;
  ~Tf32() { allow_tf32(false); }
};

/// Whole numbers that TF32 holds exactly.
inline Tensor small_numbers(const Shape& shape, Device device) {
  return Tensor::randint(-3, 4, shape, {.device = device});
}

/// Whether products round to TF32 now. The CPU and GPUs before compute capability 8.0 never do.
inline bool rounds_to_tf32(Device device) {
  const Tensor x = Tensor::full({16, 16}, 1 + 0x1p-12, {.device = device});
  return matmul(x, x).max().item() == 16;
}

}  // namespace kindling::test
