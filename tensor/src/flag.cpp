#include "kindling/flag.hpp"

#include "kindling/detail/interceptor.hpp"
#include "kindling/modes.hpp"

namespace kindling {

int Flag::get() const {
  const int value = value_->load(std::memory_order_acquire);
  if (auto* interceptor = detail::Interceptor::current()) interceptor->touch(*this, value);
  return value;
}

void Flag::set(int value) const {
  get();
  value_->store(value, std::memory_order_release);
}

detail::Modes& detail::thread_modes() {
  static constinit thread_local Modes modes;
  return modes;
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
