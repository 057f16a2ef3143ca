#pragma once

// Comparisons, and choosing by their results. Operands broadcast, and any may be a host number.

#include <type_traits>
#include <utility>

#include "kindling/detail/apply.hpp"

namespace kindling {

inline BoolTensor operator==(FloatArg a, FloatArg b) { return detail::apply<BoolTensor>(OpId::eq, a, b); }
inline BoolTensor operator==(IntArg a, IntArg b) { return detail::apply<BoolTensor>(OpId::eq, a, b); }
inline BoolTensor operator==(BoolArg a, BoolArg b) { return detail::apply<BoolTensor>(OpId::eq, a, b); }
inline BoolTensor operator!=(FloatArg a, FloatArg b) { return detail::apply<BoolTensor>(OpId::ne, a, b); }
inline BoolTensor operator!=(IntArg a, IntArg b) { return detail::apply<BoolTensor>(OpId::ne, a, b); }
inline BoolTensor operator!=(BoolArg a, BoolArg b) { return detail::apply<BoolTensor>(OpId::ne, a, b); }
inline BoolTensor operator<(FloatArg a, FloatArg b) { return detail::apply<BoolTensor>(OpId::lt, a, b); }
inline BoolTensor operator<(IntArg a, IntArg b) { return detail::apply<BoolTensor>(OpId::lt, a, b); }
inline BoolTensor operator<=(FloatArg a, FloatArg b) { return detail::apply<BoolTensor>(OpId::le, a, b); }
inline BoolTensor operator<=(IntArg a, IntArg b) { return detail::apply<BoolTensor>(OpId::le, a, b); }
inline BoolTensor operator>(FloatArg a, FloatArg b) { return detail::apply<BoolTensor>(OpId::gt, a, b); }
inline BoolTensor operator>(IntArg a, IntArg b) { return detail::apply<BoolTensor>(OpId::gt, a, b); }
inline BoolTensor operator>=(FloatArg a, FloatArg b) { return detail::apply<BoolTensor>(OpId::ge, a, b); }
inline BoolTensor operator>=(IntArg a, IntArg b) { return detail::apply<BoolTensor>(OpId::ge, a, b); }

/// The operators under their names.
inline BoolTensor eq(FloatArg a, FloatArg b) { return detail::apply<BoolTensor>(OpId::eq, a, b); }
inline BoolTensor eq(IntArg a, IntArg b) { return detail::apply<BoolTensor>(OpId::eq, a, b); }
inline BoolTensor eq(BoolArg a, BoolArg b) { return detail::apply<BoolTensor>(OpId::eq, a, b); }
inline BoolTensor ne(FloatArg a, FloatArg b) { return detail::apply<BoolTensor>(OpId::ne, a, b); }
inline BoolTensor ne(IntArg a, IntArg b) { return detail::apply<BoolTensor>(OpId::ne, a, b); }
inline BoolTensor ne(BoolArg a, BoolArg b) { return detail::apply<BoolTensor>(OpId::ne, a, b); }
inline BoolTensor lt(FloatArg a, FloatArg b) { return detail::apply<BoolTensor>(OpId::lt, a, b); }
inline BoolTensor lt(IntArg a, IntArg b) { return detail::apply<BoolTensor>(OpId::lt, a, b); }
inline BoolTensor le(FloatArg a, FloatArg b) { return detail::apply<BoolTensor>(OpId::le, a, b); }
inline BoolTensor le(IntArg a, IntArg b) { return detail::apply<BoolTensor>(OpId::le, a, b); }
inline BoolTensor gt(FloatArg a, FloatArg b) { return detail::apply<BoolTensor>(OpId::gt, a, b); }
inline BoolTensor gt(IntArg a, IntArg b) { return detail::apply<BoolTensor>(OpId::gt, a, b); }
inline BoolTensor ge(FloatArg a, FloatArg b) { return detail::apply<BoolTensor>(OpId::ge, a, b); }
inline BoolTensor ge(IntArg a, IntArg b) { return detail::apply<BoolTensor>(OpId::ge, a, b); }

/// Tests of each element. A finite one is neither NaN nor infinite.
inline BoolTensor isnan(const Tensor& x) { return detail::apply<BoolTensor>(OpId::isnan, x.raw()); }
inline BoolTensor isinf(const Tensor& x) { return detail::apply<BoolTensor>(OpId::isinf, x.raw()); }
inline BoolTensor isfinite(const Tensor& x) { return detail::apply<BoolTensor>(OpId::isfinite, x.raw()); }
/// Where `|a - b| <= atol + rtol * |b|`. Infinities are close only to themselves.
BoolTensor isclose(const Tensor& a, const Tensor& b, const CloseOptions& options = {});
/// Whether `isclose` holds everywhere. Like `equal`, it reads the answer on the host.
bool allclose(const Tensor& a, const Tensor& b, const CloseOptions& options = {});
/// Whether the shapes and all the elements are equal.
template <TensorLike A, TensorLike B>
  requires(A::kind == B::kind)
bool equal(const A& a, const B& b) {
  return a.shape() == b.shape() && (a == b).all().item();
}

/// `a` where the condition holds, else `b`.
inline Tensor where(const BoolTensor& condition, FloatArg a, FloatArg b) {
  return Tensor(detail::where(condition.raw(), std::move(a), std::move(b)));
}
inline IntTensor where(const BoolTensor& condition, IntArg a, IntArg b) {
  return IntTensor(detail::where(condition.raw(), std::move(a), std::move(b)));
}
inline BoolTensor where(const BoolTensor& condition, BoolArg a, BoolArg b) {
  return BoolTensor(detail::where(condition.raw(), std::move(a), std::move(b)));
}
/// Two host integers give an i64 tensor.
template <Integer A, Integer B>
IntTensor where(const BoolTensor& condition, A a, B b) {
  return where(condition, IntArg(a), IntArg(b));
}

/// `x` with `value` where the mask holds. The mask and the value broadcast to `x`.
template <TensorLike T>
[[nodiscard]] TensorOf<T> masked_fill(const T& x, const BoolTensor& mask, Arg<T::kind> value) {
  return TensorOf<T>(detail::masked_fill(x.raw(), mask.raw(), std::move(value)));
}

}  // namespace kindling
