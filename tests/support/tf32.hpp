#pragma once

#include "kindling/modes.hpp"

namespace kindling::test {

/// Allows TF32, or not, for a scope.
class Tf32 {
 public:
  explicit Tf32(bool allowed) { allow_tf32(allowed); }
  Tf32(const Tf32&) = delete;
  Tf32& operator=(const Tf32&) = delete;
  ~Tf32() { allow_tf32(false); }
};

}  // namespace kindling::test
