#include "kindling/modes.hpp"

#include "kindling/detail/fail.hpp"
#include "kindling/detail/interceptor.hpp"

namespace kindling {

detail::Modes& detail::thread_modes() {
  static constinit thread_local Modes modes;
  return modes;
}

Autocast::Autocast(DType dtype) : ModeGuard(&detail::Modes::autocast, dtype) {
  if (detail::compute_dtype(dtype) != DType::f32)
    detail::fail("Autocast", "the dtype is ", dtype, ", and must be bf16, f16 or f32");
}

namespace {

const Flag& tf32() {
  static const Flag& flag = *new Flag;
  return flag;
}

}  // namespace

void allow_tf32(bool allowed) {
  detail::forbid_while_recording("allow_tf32", "cannot change the precision", "set it before the call");
  tf32().set(allowed ? 1 : 0);
}

bool tf32_allowed() { return static_cast<bool>(tf32()); }

}  // namespace kindling
