#pragma once

namespace kindling::train {

/// While one is alive, Ctrl-C and SIGTERM only ask the program to stop, so that a loop can save first. The same signal
/// again has its old effect, and a signal that was ignored stays so. Guards may nest: the last to end restores the
/// handlers, and forgets the request.
///
/// Ctrl-C also ends the reader of a pipe, such as `tee`. So meanwhile SIGPIPE is ignored, and such a write just fails.
class [[nodiscard]] InterruptGuard {
 public:
  [[nodiscard]] InterruptGuard();
  InterruptGuard(const InterruptGuard&) = delete;
  InterruptGuard& operator=(const InterruptGuard&) = delete;
  ~InterruptGuard();

  /// Whether a signal has come.
  bool requested() const;
};

}  // namespace kindling::train
