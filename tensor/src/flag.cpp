#include "kindling/flag.hpp"

#include "kindling/detail/interceptor.hpp"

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

}  // namespace kindling
