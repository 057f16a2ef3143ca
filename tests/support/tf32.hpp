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

/// Whether it does so now. The CPU and GPUs before compute capability 8.0 never do.
inline bool rounds_to_tf32(Device device) {
  const Tensor x = Tensor::full({16, 16}, 1 + 0x1p-12, {.device = device});
  return matmul(x, x).max().item() == 16;
}

}  // namespace kindling::test
