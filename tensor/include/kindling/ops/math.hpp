#pragma once

// Elementwise functions of floats. f16 and bf16 are computed in f32 and rounded once.

#include "kindling/detail/apply.hpp"

namespace kindling {

inline Tensor exp(const Tensor& x) { return detail::apply<Tensor>(OpId::exp, x.raw()); }
inline Tensor expm1(const Tensor& x) { return detail::apply<Tensor>(OpId::expm1, x.raw()); }
inline Tensor log(const Tensor& x) { return detail::apply<Tensor>(OpId::log, x.raw()); }
inline Tensor log1p(const Tensor& x) { return detail::apply<Tensor>(OpId::log1p, x.raw()); }
inline Tensor log2(const Tensor& x) { return detail::apply<Tensor>(OpId::log2, x.raw()); }
inline Tensor log10(const Tensor& x) { return detail::apply<Tensor>(OpId::log10, x.raw()); }
inline Tensor sqrt(const Tensor& x) { return detail::apply<Tensor>(OpId::sqrt, x.raw()); }
inline Tensor rsqrt(const Tensor& x) { return detail::apply<Tensor>(OpId::rsqrt, x.raw()); }
inline Tensor reciprocal(const Tensor& x) { return detail::apply<Tensor>(OpId::reciprocal, x.raw()); }
inline Tensor erf(const Tensor& x) { return detail::apply<Tensor>(OpId::erf, x.raw()); }

inline Tensor sin(const Tensor& x) { return detail::apply<Tensor>(OpId::sin, x.raw()); }
inline Tensor cos(const Tensor& x) { return detail::apply<Tensor>(OpId::cos, x.raw()); }
inline Tensor tan(const Tensor& x) { return detail::apply<Tensor>(OpId::tan, x.raw()); }
inline Tensor asin(const Tensor& x) { return detail::apply<Tensor>(OpId::asin, x.raw()); }
inline Tensor acos(const Tensor& x) { return detail::apply<Tensor>(OpId::acos, x.raw()); }
inline Tensor atan(const Tensor& x) { return detail::apply<Tensor>(OpId::atan, x.raw()); }
inline Tensor sinh(const Tensor& x) { return detail::apply<Tensor>(OpId::sinh, x.raw()); }
inline Tensor cosh(const Tensor& x) { return detail::apply<Tensor>(OpId::cosh, x.raw()); }
inline Tensor tanh(const Tensor& x) { return detail::apply<Tensor>(OpId::tanh, x.raw()); }
inline Tensor asinh(const Tensor& x) { return detail::apply<Tensor>(OpId::asinh, x.raw()); }
inline Tensor acosh(const Tensor& x) { return detail::apply<Tensor>(OpId::acosh, x.raw()); }
inline Tensor atanh(const Tensor& x) { return detail::apply<Tensor>(OpId::atanh, x.raw()); }
/// The angle of the point (b, a).
inline Tensor atan2(FloatArg a, FloatArg b) { return detail::apply<Tensor>(OpId::atan2, a, b); }
inline Tensor hypot(FloatArg a, FloatArg b) { return detail::apply<Tensor>(OpId::hypot, a, b); }

inline Tensor sigmoid(const Tensor& x) { return detail::apply<Tensor>(OpId::sigmoid, x.raw()); }
/// NaN propagates.
inline Tensor relu(const Tensor& x) { return detail::apply<Tensor>(OpId::relu, x.raw()); }

inline Tensor floor(const Tensor& x) { return detail::apply<Tensor>(OpId::floor, x.raw()); }
inline Tensor ceil(const Tensor& x) { return detail::apply<Tensor>(OpId::ceil, x.raw()); }
inline Tensor trunc(const Tensor& x) { return detail::apply<Tensor>(OpId::trunc, x.raw()); }
/// Halves go to the even neighbour.
inline Tensor round(const Tensor& x) { return detail::apply<Tensor>(OpId::round, x.raw()); }

/// `start + weight * (end - start)`, exact at weights 0 and 1.
inline Tensor lerp(FloatArg start, FloatArg end, FloatArg weight) {
  return detail::apply<Tensor>(OpId::lerp, start, end, weight);
}

}  // namespace kindling
