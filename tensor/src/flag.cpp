#include "kindling/flag.hpp"

#include "kindling/detail/interceptor.hpp"

namespace kindling {

int Flag::get() const {
  const int value = value_->load(std::memory_order_acquire);
  if (auto* interceptor = detail::Interceptor::current()) interceptor->touch(value_, value, std::nullopt);
  return value;
}

void Flag::set(int value) const {
  const int old = value_->exchange(value, std::memory_order_acq_rel);
  if (auto* interceptor = detail::Interceptor::current()) interceptor->touch(value_, old, value);
}

}  // namespace kindling
