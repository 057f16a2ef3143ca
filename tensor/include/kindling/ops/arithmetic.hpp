#pragma once

// Arithmetic on floats and on ints. Operands broadcast, and either may be a host number. Integers wrap on overflow.

#include <optional>
#include <utility>

#include "kindling/detail/apply.hpp"

namespace kindling {

inline Tensor operator-(const Tensor& x) { return detail::apply<Tensor>(OpId::neg, x.raw()); }
inline IntTensor operator-(const IntTensor& x) { return detail::apply<IntTensor>(OpId::neg, x.raw()); }
inline Tensor operator+(FloatArg a, FloatArg b) { return detail::apply<Tensor>(OpId::add, a, b); }
inline IntTensor operator+(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::add, a, b); }
inline Tensor operator-(FloatArg a, FloatArg b) { return detail::apply<Tensor>(OpId::sub, a, b); }
inline IntTensor operator-(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::sub, a, b); }
inline Tensor operator*(FloatArg a, FloatArg b) { return detail::apply<Tensor>(OpId::mul, a, b); }
inline IntTensor operator*(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::mul, a, b); }
/// Integers truncate, as in C++. Their zero divisor gives 0 in a tensor, and throws as a host number.
inline Tensor operator/(FloatArg a, FloatArg b) { return detail::apply<Tensor>(OpId::div, a, b); }
inline IntTensor operator/(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::div, a, b); }
/// What `/` leaves: it has the sign of `a`.
inline IntTensor operator%(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::fmod, a, b); }
inline Tensor fmod(FloatArg a, FloatArg b) { return detail::apply<Tensor>(OpId::fmod, a, b); }
inline IntTensor fmod(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::fmod, a, b); }
/// Rounds the quotient down.
inline Tensor floor_divide(FloatArg a, FloatArg b) { return detail::apply<Tensor>(OpId::floor_divide, a, b); }
inline IntTensor floor_divide(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::floor_divide, a, b); }
/// What `floor_divide` leaves: it has the sign of `b`.
inline Tensor remainder(FloatArg a, FloatArg b) { return detail::apply<Tensor>(OpId::remainder, a, b); }
inline IntTensor remainder(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::remainder, a, b); }
/// An integer to a negative power gives 0, unless it is 1 or -1.
inline Tensor pow(FloatArg a, FloatArg b) { return detail::apply<Tensor>(OpId::pow, a, b); }
inline IntTensor pow(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::pow, a, b); }

/// The operators under their names.
inline Tensor neg(const Tensor& x) { return detail::apply<Tensor>(OpId::neg, x.raw()); }
inline IntTensor neg(const IntTensor& x) { return detail::apply<IntTensor>(OpId::neg, x.raw()); }
inline Tensor add(FloatArg a, FloatArg b) { return detail::apply<Tensor>(OpId::add, a, b); }
inline IntTensor add(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::add, a, b); }
inline Tensor sub(FloatArg a, FloatArg b) { return detail::apply<Tensor>(OpId::sub, a, b); }
inline IntTensor sub(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::sub, a, b); }
inline Tensor mul(FloatArg a, FloatArg b) { return detail::apply<Tensor>(OpId::mul, a, b); }
inline IntTensor mul(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::mul, a, b); }
inline Tensor div(FloatArg a, FloatArg b) { return detail::apply<Tensor>(OpId::div, a, b); }
inline IntTensor div(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::div, a, b); }

/// These rebind the handle: the elements that it held before do not change.
template <AnyTensor T, class U>
auto operator+=(T& a, const U& b) -> decltype(a = a + b) {
  return a = a + b;
}
template <AnyTensor T, class U>
auto operator-=(T& a, const U& b) -> decltype(a = a - b) {
  return a = a - b;
}
template <AnyTensor T, class U>
auto operator*=(T& a, const U& b) -> decltype(a = a * b) {
  return a = a * b;
}
template <AnyTensor T, class U>
auto operator/=(T& a, const U& b) -> decltype(a = a / b) {
  return a = a / b;
}
template <AnyTensor T, class U>
auto operator%=(T& a, const U& b) -> decltype(a = a % b) {
  return a = a % b;
}

/// The magnitude of each element. That of the lowest signed integer wraps to itself.
inline Tensor abs(const Tensor& x) { return detail::apply<Tensor>(OpId::abs, x.raw()); }
inline IntTensor abs(const IntTensor& x) { return detail::apply<IntTensor>(OpId::abs, x.raw()); }
/// -1, 0 or 1. NaN stays NaN.
inline Tensor sign(const Tensor& x) { return detail::apply<Tensor>(OpId::sign, x.raw()); }
inline IntTensor sign(const IntTensor& x) { return detail::apply<IntTensor>(OpId::sign, x.raw()); }
inline Tensor square(const Tensor& x) { return x * x; }
inline IntTensor square(const IntTensor& x) { return x * x; }

/// NaN propagates through these and through `clamp`.
inline Tensor minimum(FloatArg a, FloatArg b) { return detail::apply<Tensor>(OpId::minimum, a, b); }
inline IntTensor minimum(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::minimum, a, b); }
inline Tensor maximum(FloatArg a, FloatArg b) { return detail::apply<Tensor>(OpId::maximum, a, b); }
inline IntTensor maximum(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::maximum, a, b); }
/// `minimum(maximum(x, low), high)`. Leave a bound out with `{}`.
Tensor clamp(const Tensor& x, std::optional<FloatArg> low, std::optional<FloatArg> high = {});
IntTensor clamp(const IntTensor& x, std::optional<IntArg> low, std::optional<IntArg> high = {});

}  // namespace kindling
