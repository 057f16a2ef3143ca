#pragma once

#include "kindling/dtype.hpp"

namespace kindling {
namespace detail {

/// The switches that belong to one thread. All of them are part of a compiled plan's key.
struct Modes {
  bool no_grad = false;
  bool detect_anomaly = false;
  bool decompose = false;
  DType autocast = DType::f32;

  bool operator==(const Modes&) const = default;
};

Modes& thread_modes();

/// Sets one of this thread's modes for a scope.
template <class T>
class ModeGuard {
 public:
  ModeGuard(T Modes::* mode, T value) : mode_(thread_modes().*mode), previous_(mode_) { mode_ = value; }
  ModeGuard(const ModeGuard&) = delete;
  ModeGuard& operator=(const ModeGuard&) = delete;
  ~ModeGuard() { mode_ = previous_; }

 private:
  T& mode_;
  T previous_;
};

}  // namespace detail

/// While one is alive, nothing is tracked on this thread.
struct [[nodiscard]] NoGrad : detail::ModeGuard<bool> {
  [[nodiscard]] NoGrad() : ModeGuard(&detail::Modes::no_grad, true) {}
};

/// Turns tracking back on inside a `NoGrad` scope.
struct [[nodiscard]] EnableGrad : detail::ModeGuard<bool> {
  [[nodiscard]] EnableGrad() : ModeGuard(&detail::Modes::no_grad, false) {}
};

/// While one is alive, the first op on an autodiff device to make a NaN or an infinity throws, forward or backward.
struct [[nodiscard]] DetectAnomaly : detail::ModeGuard<bool> {
  [[nodiscard]] DetectAnomaly() : ModeGuard(&detail::Modes::detect_anomaly, true) {}
};

/// While one is alive, coarse ops such as `linear` run as their definitions in primitives, not as tuned kernels.
struct [[nodiscard]] Decompose : detail::ModeGuard<bool> {
  [[nodiscard]] Decompose() : ModeGuard(&detail::Modes::decompose, true) {}
};

/// While one is alive, products of f32 and 16-bit floats on this thread are done in `dtype`, and softmax, norms and
/// losses in f32. Parameters and their gradients keep their own dtype, and f64 is left alone. `DType::f32` turns it off
/// again.
struct [[nodiscard]] Autocast : detail::ModeGuard<DType> {
  /// Throws unless `dtype` is bf16, f16 or f32.
  [[nodiscard]] explicit Autocast(DType dtype = DType::bf16);
};

/// False under `NoGrad`.
inline bool is_grad_enabled() { return !detail::thread_modes().no_grad; }

/// Lets f32 matrix products on a GPU round their inputs to TF32's ten mantissa bits. Process-wide; off by default.
void allow_tf32(bool allowed);
bool tf32_allowed();

}  // namespace kindling
