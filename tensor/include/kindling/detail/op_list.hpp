#pragma once

// The elementwise ops, one row each: X(name, inputs, kinds accepted, dtype of the result).
// `OpId`, the op table and every backend's kernels are generated from these rows.
// A `_gradient` op does a common gradient rule in one pass. It takes the incoming gradient, and then what that rule
// saves.
// clang-format off
#define KINDLING_ELEMENTWISE_OPS(X)          \
  X(neg,                1, numbers, same)    \
  X(abs,                1, numbers, same)    \
  X(sign,               1, numbers, same)    \
  X(add,                2, numbers, same)    \
  X(sub,                2, numbers, same)    \
  X(mul,                2, numbers, same)    \
  X(div,                2, numbers, same)    \
  X(fmod,               2, numbers, same)    \
  X(floor_divide,       2, numbers, same)    \
  X(remainder,          2, numbers, same)    \
  X(pow,                2, numbers, same)    \
  X(minimum,            2, numbers, same)    \
  X(maximum,            2, numbers, same)    \
  X(clamp,              3, numbers, same)    \
  X(exp,                1, floats,  same)    \
  X(expm1,              1, floats,  same)    \
  X(log,                1, floats,  same)    \
  X(log1p,              1, floats,  same)    \
  X(log2,               1, floats,  same)    \
  X(log10,              1, floats,  same)    \
  X(sqrt,               1, floats,  same)    \
  X(rsqrt,              1, floats,  same)    \
  X(reciprocal,         1, floats,  same)    \
  X(erf,                1, floats,  same)    \
  X(sin,                1, floats,  same)    \
  X(cos,                1, floats,  same)    \
  X(tan,                1, floats,  same)    \
  X(asin,               1, floats,  same)    \
  X(acos,               1, floats,  same)    \
  X(atan,               1, floats,  same)    \
  X(sinh,               1, floats,  same)    \
  X(cosh,               1, floats,  same)    \
  X(tanh,               1, floats,  same)    \
  X(asinh,              1, floats,  same)    \
  X(acosh,              1, floats,  same)    \
  X(atanh,              1, floats,  same)    \
  X(sigmoid,            1, floats,  same)    \
  X(relu,               1, floats,  same)    \
  X(gelu,               1, floats,  same)    \
  X(gelu_tanh,          1, floats,  same)    \
  X(floor,              1, floats,  same)    \
  X(ceil,               1, floats,  same)    \
  X(round,              1, floats,  same)    \
  X(trunc,              1, floats,  same)    \
  X(atan2,              2, floats,  same)    \
  X(hypot,              2, floats,  same)    \
  X(lerp,               3, floats,  same)    \
  X(divisor_gradient,   3, floats,  same)    \
  X(rsqrt_gradient,     2, floats,  same)    \
  X(tanh_gradient,      2, floats,  same)    \
  X(sigmoid_gradient,   2, floats,  same)    \
  X(gelu_gradient,      2, floats,  same)    \
  X(gelu_tanh_gradient, 2, floats,  same)    \
  X(isnan,              1, floats,  boolean) \
  X(isinf,              1, floats,  boolean) \
  X(isfinite,           1, floats,  boolean) \
  X(eq,                 2, any,     boolean) \
  X(ne,                 2, any,     boolean) \
  X(lt,                 2, numbers, boolean) \
  X(le,                 2, numbers, boolean) \
  X(gt,                 2, numbers, boolean) \
  X(ge,                 2, numbers, boolean) \
  X(bitwise_not,        1, bits,    same)    \
  X(bitwise_and,        2, bits,    same)    \
  X(bitwise_or,         2, bits,    same)    \
  X(bitwise_xor,        2, bits,    same)    \
  X(shift_left,         2, ints,    same)    \
  X(shift_right,        2, ints,    same)    \
  X(count_ones,         1, ints,    i32)     \
  X(count_zeros,        1, ints,    i32)     \
  X(leading_zeros,      1, ints,    i32)     \
  X(trailing_zeros,     1, ints,    i32)
// clang-format on
