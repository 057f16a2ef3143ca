#include "kindling/flag.hpp"

#include "kindling/detail/interceptor.hpp"

namespace kindling {

Flag::Flag(int value) : value_(std::make_shared<std::atomic<int>>(value)) {}
Flag::Flag(const Flag& other) = default;
Flag& Flag::operator=(const Flag& other) = default;
Flag::~Flag() = default;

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
