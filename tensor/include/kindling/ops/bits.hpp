#pragma once

// Logic on bools, and the bits of ints, in two's complement at their dtype's width.

#include <cstdint>

#include "kindling/detail/apply.hpp"

namespace kindling {

inline IntTensor operator~(const IntTensor& x) { return detail::apply<IntTensor>(OpId::bitwise_not, x.raw()); }
inline BoolTensor operator~(const BoolTensor& x) { return detail::apply<BoolTensor>(OpId::bitwise_not, x.raw()); }
inline BoolTensor operator!(const BoolTensor& x) { return detail::apply<BoolTensor>(OpId::bitwise_not, x.raw()); }
inline IntTensor operator&(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::bitwise_and, a, b); }
inline BoolTensor operator&(BoolArg a, BoolArg b) { return detail::apply<BoolTensor>(OpId::bitwise_and, a, b); }
inline IntTensor operator|(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::bitwise_or, a, b); }
inline BoolTensor operator|(BoolArg a, BoolArg b) { return detail::apply<BoolTensor>(OpId::bitwise_or, a, b); }
inline IntTensor operator^(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::bitwise_xor, a, b); }
inline BoolTensor operator^(BoolArg a, BoolArg b) { return detail::apply<BoolTensor>(OpId::bitwise_xor, a, b); }
/// A count that is negative, or the width or more, shifts every bit out. `>>` fills with the sign.
inline IntTensor operator<<(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::shift_left, a, b); }
inline IntTensor operator>>(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::shift_right, a, b); }

/// The operators under their names.
inline IntTensor bitwise_not(const IntTensor& x) { return detail::apply<IntTensor>(OpId::bitwise_not, x.raw()); }
inline BoolTensor bitwise_not(const BoolTensor& x) { return detail::apply<BoolTensor>(OpId::bitwise_not, x.raw()); }
inline IntTensor bitwise_and(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::bitwise_and, a, b); }
inline BoolTensor bitwise_and(BoolArg a, BoolArg b) { return detail::apply<BoolTensor>(OpId::bitwise_and, a, b); }
inline IntTensor bitwise_or(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::bitwise_or, a, b); }
inline BoolTensor bitwise_or(BoolArg a, BoolArg b) { return detail::apply<BoolTensor>(OpId::bitwise_or, a, b); }
inline IntTensor bitwise_xor(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::bitwise_xor, a, b); }
inline BoolTensor bitwise_xor(BoolArg a, BoolArg b) { return detail::apply<BoolTensor>(OpId::bitwise_xor, a, b); }
inline IntTensor bitwise_left_shift(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::shift_left, a, b); }
inline IntTensor bitwise_right_shift(IntArg a, IntArg b) { return detail::apply<IntTensor>(OpId::shift_right, a, b); }
inline BoolTensor logical_not(const BoolTensor& x) { return detail::apply<BoolTensor>(OpId::bitwise_not, x.raw()); }
inline BoolTensor logical_and(BoolArg a, BoolArg b) { return detail::apply<BoolTensor>(OpId::bitwise_and, a, b); }
inline BoolTensor logical_or(BoolArg a, BoolArg b) { return detail::apply<BoolTensor>(OpId::bitwise_or, a, b); }
inline BoolTensor logical_xor(BoolArg a, BoolArg b) { return detail::apply<BoolTensor>(OpId::bitwise_xor, a, b); }

/// These rebind the handle: the elements that it held before do not change.
template <AnyTensor T, class U>
auto operator&=(T& a, const U& b) -> decltype(a = a & b) {
  return a = a & b;
}
template <AnyTensor T, class U>
auto operator|=(T& a, const U& b) -> decltype(a = a | b) {
  return a = a | b;
}
template <AnyTensor T, class U>
auto operator^=(T& a, const U& b) -> decltype(a = a ^ b) {
  return a = a ^ b;
}
template <AnyTensor T, class U>
auto operator<<=(T& a, const U& b) -> decltype(a = a << b) {
  return a = a << b;
}
template <AnyTensor T, class U>
auto operator>>=(T& a, const U& b) -> decltype(a = a >> b) {
  return a = a >> b;
}

/// Bit counts, as i32.
inline IntTensor count_ones(const IntTensor& x) { return detail::apply<IntTensor>(OpId::count_ones, x.raw()); }
inline IntTensor count_zeros(const IntTensor& x) { return detail::apply<IntTensor>(OpId::count_zeros, x.raw()); }
inline IntTensor leading_zeros(const IntTensor& x) { return detail::apply<IntTensor>(OpId::leading_zeros, x.raw()); }
inline IntTensor trailing_zeros(const IntTensor& x) { return detail::apply<IntTensor>(OpId::trailing_zeros, x.raw()); }

struct PackOptions {
  DType dtype = DType::u64;  ///< the words: any int dtype
};

/// Packs the last axis into words, low bit first, and pads the last word with zeros.
IntTensor pack_bits(const BoolTensor& bits, const PackOptions& options = {});
/// The first `count` bits of each row of words.
BoolTensor unpack_bits(const IntTensor& words, Dim count);
/// The number of bits in which each row of `a` [m, w] differs from each row of `b` [n, w], as i32 [m, n].
IntTensor hamming_distance(const IntTensor& a, const IntTensor& b);

/// The same bits as another dtype of the same width: `bitcast<IntTensor>(x, DType::u32)`. It is a view, and passes no
/// gradient. Bools can be read as bytes, but not made from them: use `to_bool`.
template <AnyTensor To, TensorLike T>
  requires(To::kind != Kind::boolean)
To bitcast(const T& x, DType dtype) {
  return To(detail::bitcast(x.raw(), dtype, To::kind));
}
/// The same, with the dtype given by its element type: `bitcast<float>(words)`.
template <Element E, TensorLike T>
auto bitcast(const T& x) {
  return bitcast<std::conditional_t<kind_of(dtype_of<E>) == Kind::floating, Tensor, IntTensor>>(x, dtype_of<E>);
}

}  // namespace kindling
