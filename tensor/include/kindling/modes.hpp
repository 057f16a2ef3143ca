#pragma once

namespace kindling {
namespace detail {

/// The switches that belong to one thread. All of them are part of a compiled plan's key.
struct Modes {
  bool no_grad = false;
  bool detect_anomaly = false;
  bool decompose = false;

  bool operator==(const Modes&) const = default;
};

Modes& thread_modes();

/// Sets one of this thread's modes for a scope.
class ModeGuard {
 public:
  ModeGuard(bool Modes::* mode, bool value) : mode_(thread_modes().*mode), previous_(mode_) { mode_ = value; }
  ModeGuard(const ModeGuard&) = delete;
  ModeGuard& operator=(const ModeGuard&) = delete;
  ~ModeGuard() { mode_ = previous_; }

 private:
  bool& mode_;
  bool previous_;
};

}  // namespace detail

/// While one is alive, nothing is tracked on this thread.
struct [[nodiscard]] NoGrad : detail::ModeGuard {
  [[nodiscard]] NoGrad() : ModeGuard(&detail::Modes::no_grad, true) {}
};

/// Turns tracking back on inside a `NoGrad` scope.
struct [[nodiscard]] EnableGrad : detail::ModeGuard {
  [[nodiscard]] EnableGrad() : ModeGuard(&detail::Modes::no_grad, false) {}
};

/// While one is alive, the first op on an autodiff device to make a NaN or an infinity throws, forward or backward.
struct [[nodiscard]] DetectAnomaly : detail::ModeGuard {
  [[nodiscard]] DetectAnomaly() : ModeGuard(&detail::Modes::detect_anomaly, true) {}
};

/// While one is alive, coarse ops such as `linear` run as their definitions in primitives, not as tuned kernels.
struct [[nodiscard]] Decompose : detail::ModeGuard {
  [[nodiscard]] Decompose() : ModeGuard(&detail::Modes::decompose, true) {}
};

inline bool is_grad_enabled() { return !detail::thread_modes().no_grad; }

/// Lets f32 matrix products on a GPU round their inputs to TF32's ten mantissa bits. Process-wide; off by default.
void allow_tf32(bool allowed);
bool tf32_allowed();

}  // namespace kindling
