#pragma once

// What each elementwise op does to one element: the one definition behind the CPU's loops and CUDA's kernels.
// `T` is a compute type: bool, an integer, float or double. Freestanding, so that NVRTC can read it too.

#ifndef __CUDACC_RTC__
#include <math.h>  // NOLINT(modernize-deprecated-headers): the overloads must be global, as they are on the device
#endif

#include "kindling/half.hpp"

namespace kindling::scalar {

template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;
template <class T>
inline constexpr bool is_half = is_same<T, Float16> || is_same<T, BFloat16>;
template <class T>
inline constexpr bool is_float = is_same<T, float> || is_same<T, double>;
template <class T>
inline constexpr bool is_signed = static_cast<T>(-1) < static_cast<T>(0);
template <class T>
inline constexpr int width = 8 * sizeof(T);
template <class T>
inline constexpr double largest = sizeof(T) == 4 ? 0x1.FFFFFEp127 : 0x1.FFFFFFFFFFFFFp1023;

template <bool First, class A, class B>
struct Choose {
  using Type = A;
};
template <class A, class B>
struct Choose<false, A, B> {
  using Type = B;
};

/// The type that elements stored as `T` are computed in.
template <class T>
using Computed = typename Choose<is_half<T>, float, T>::Type;
/// Integer arithmetic is done in this unsigned type, in which overflow is defined.
template <class T>
using Wrapping =
    typename Choose<is_float<T>, T, typename Choose<sizeof(T) == 8, unsigned long long, unsigned>::Type>::Type;

#define KINDLING_SCALAR \
  template <class T>    \
  KINDLING_HOST_DEVICE

// clang-format off
KINDLING_SCALAR bool isnan(T x) { return x != x; }  // NOLINT(misc-redundant-expression)
KINDLING_SCALAR bool isinf(T x) { return ::fabs(x) > static_cast<T>(largest<T>); }
KINDLING_SCALAR bool isfinite(T x) { return ::fabs(x) <= static_cast<T>(largest<T>); }
KINDLING_SCALAR bool is_negative(T x) { if constexpr (is_signed<T>) return x < 0; else return false; }

KINDLING_SCALAR bool eq(T a, T b) { return a == b; }
KINDLING_SCALAR bool ne(T a, T b) { return a != b; }
KINDLING_SCALAR bool lt(T a, T b) { return a < b; }
KINDLING_SCALAR bool le(T a, T b) { return a <= b; }
KINDLING_SCALAR bool gt(T a, T b) { return a > b; }
KINDLING_SCALAR bool ge(T a, T b) { return a >= b; }

KINDLING_SCALAR T neg(T x) { return static_cast<T>(-static_cast<Wrapping<T>>(x)); }
KINDLING_SCALAR T add(T a, T b) { return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b)); }
KINDLING_SCALAR T sub(T a, T b) { return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b)); }
KINDLING_SCALAR T mul(T a, T b) { return static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b)); }
KINDLING_SCALAR T abs(T x) { if constexpr (is_float<T>) return ::fabs(x); else return is_negative(x) ? neg(x) : x; }
KINDLING_SCALAR T sign(T x) { return isnan(x) ? x : static_cast<T>(int{x > 0} - int{is_negative(x)}); }
KINDLING_SCALAR T minimum(T a, T b) { return ((a < b) | isnan(a)) ? a : b; }
KINDLING_SCALAR T maximum(T a, T b) { return ((a > b) | isnan(a)) ? a : b; }
KINDLING_SCALAR T clamp(T x, T low, T high) { return minimum(maximum(x, low), high); }

KINDLING_SCALAR T exp(T x) { return ::exp(x); }
KINDLING_SCALAR T expm1(T x) { return ::expm1(x); }
KINDLING_SCALAR T log(T x) { return ::log(x); }
KINDLING_SCALAR T log1p(T x) { return ::log1p(x); }
KINDLING_SCALAR T log2(T x) { return ::log2(x); }
KINDLING_SCALAR T log10(T x) { return ::log10(x); }
KINDLING_SCALAR T sqrt(T x) { return ::sqrt(x); }
KINDLING_SCALAR T rsqrt(T x) { return 1 / ::sqrt(x); }
KINDLING_SCALAR T reciprocal(T x) { return 1 / x; }
KINDLING_SCALAR T erf(T x) { return ::erf(x); }
KINDLING_SCALAR T sin(T x) { return ::sin(x); }
KINDLING_SCALAR T cos(T x) { return ::cos(x); }
KINDLING_SCALAR T tan(T x) { return ::tan(x); }
KINDLING_SCALAR T asin(T x) { return ::asin(x); }
KINDLING_SCALAR T acos(T x) { return ::acos(x); }
KINDLING_SCALAR T atan(T x) { return ::atan(x); }
KINDLING_SCALAR T sinh(T x) { return ::sinh(x); }
KINDLING_SCALAR T cosh(T x) { return ::cosh(x); }
KINDLING_SCALAR T tanh(T x) { return ::tanh(x); }
KINDLING_SCALAR T asinh(T x) { return ::asinh(x); }
KINDLING_SCALAR T acosh(T x) { return ::acosh(x); }
KINDLING_SCALAR T atanh(T x) { return ::atanh(x); }
KINDLING_SCALAR T sigmoid(T x) { const T e = ::exp(-::fabs(x)); return (x < 0 ? e : 1) / (1 + e); }
KINDLING_SCALAR T relu(T x) { return x <= 0 ? 0 : x; }
KINDLING_SCALAR T floor(T x) { return ::floor(x); }
KINDLING_SCALAR T ceil(T x) { return ::ceil(x); }
KINDLING_SCALAR T round(T x) { return ::rint(x); }
KINDLING_SCALAR T trunc(T x) { return ::trunc(x); }
KINDLING_SCALAR T atan2(T a, T b) { return ::atan2(a, b); }
KINDLING_SCALAR T hypot(T a, T b) { return ::hypot(a, b); }
KINDLING_SCALAR T lerp(T a, T b, T w) { return 2 * ::fabs(w) < 1 ? a + w * (b - a) : b - (1 - w) * (b - a); }

KINDLING_SCALAR T divisor_gradient(T g, T b, T y) { return -g * (y / b); }
KINDLING_SCALAR T rsqrt_gradient(T g, T y) { return T(-0.5) * g * (y * y * y); }
KINDLING_SCALAR T tanh_gradient(T g, T y) { return g * ((1 - y) * (1 + y)); }
KINDLING_SCALAR T sigmoid_gradient(T g, T y) { return g * (y * (1 - y)); }

KINDLING_SCALAR T bitwise_not(T x) { if constexpr (is_same<T, bool>) return !x; else return static_cast<T>(~x); }
KINDLING_SCALAR T bitwise_and(T a, T b) { return static_cast<T>(a & b); }
KINDLING_SCALAR T bitwise_or(T a, T b) { return static_cast<T>(a | b); }
KINDLING_SCALAR T bitwise_xor(T a, T b) { return static_cast<T>(a ^ b); }
// clang-format on

/// The bits of an integer, zero-extended.
KINDLING_SCALAR Wrapping<T> bits_of(T x) {
  return static_cast<Wrapping<T>>(x) & (~Wrapping<T>{0} >> (width<Wrapping<T>> - width<T>));
}

KINDLING_SCALAR T shift_left(T x, T count) {
  return bits_of(count) < width<T> ? static_cast<T>(bits_of(x) << count) : T{0};
}

KINDLING_SCALAR T shift_right(T x, T count) {
  return static_cast<T>(bits_of(count) < width<T> ? x >> count : -int{is_negative(x)});
}

KINDLING_SCALAR int count_ones(T x) {
#ifdef __CUDA_ARCH__
  return sizeof(T) == 8 ? __popcll(bits_of(x)) : __popc(bits_of(x));
#else
  return __builtin_popcountll(bits_of(x));
#endif
}

KINDLING_SCALAR int count_zeros(T x) { return width<T> - count_ones(x); }

KINDLING_SCALAR int leading_zeros(T x) {
#ifdef __CUDA_ARCH__
  return __clzll(static_cast<long long>(bits_of(x))) - (64 - width<T>);
#else
  return x == 0 ? width<T> : __builtin_clzll(bits_of(x)) - (64 - width<T>);
#endif
}

KINDLING_SCALAR int trailing_zeros(T x) { return count_ones(static_cast<T>(~bits_of(x) & (bits_of(x) - 1))); }

KINDLING_SCALAR T div(T a, T b) {
  if constexpr (!is_float<T>) {
    if (b == 0) return 0;
    if (is_signed<T> && b == static_cast<T>(-1)) return neg(a);
  }
  return static_cast<T>(a / b);
}

KINDLING_SCALAR T fmod(T a, T b) {
  if constexpr (is_float<T>) {
    return ::fmod(a, b);
  } else {
    return b == 0 ? T{0} : sub(a, mul(div(a, b), b));
  }
}

/// Whether truncating, which left `rest`, rounded the quotient up.
KINDLING_SCALAR bool rounded_up(T rest, T divisor) { return rest != 0 && is_negative(rest) != is_negative(divisor); }

KINDLING_SCALAR T remainder(T a, T b) {
  const T rest = fmod(a, b);
  return rounded_up(rest, b) ? add(rest, b) : rest;
}

KINDLING_SCALAR T floor_divide(T a, T b) {
  const T rest = fmod(a, b);
  const auto correction = static_cast<T>(rounded_up(rest, b));
  if constexpr (is_float<T>) {
    // floor(a / b) would be wrong where the quotient rounds up to a whole number, as 1 / 0.1 does.
    const T quotient = ::rint((a - rest) / b) - correction;
    return b == 0 ? a / b : (quotient == 0 ? ::copysign(T{0}, a / b) : quotient);
  } else {
    return sub(div(a, b), correction);
  }
}

KINDLING_SCALAR T pow(T base, T exponent) {
  if constexpr (is_float<T>) {
    return ::pow(base, exponent);
  } else {
    if (is_negative(exponent) && abs(base) != 1) return 0;
    T result = 1;
    for (auto rest = bits_of(exponent); rest != 0; rest >>= 1, base = mul(base, base)) {
      if ((rest & 1U) != 0) result = mul(result, base);
    }
    return result;
  }
}

/// Beyond this, the gate of either GELU is exactly 0 or 1, and must not meet an infinity.
inline constexpr int gelu_limit = 100;
/// The tanh form's gate is the sigmoid of a cubic with these coefficients, which does not cancel as `1 + tanh` would.
inline constexpr double gelu_linear = 1.5957691216057308;
inline constexpr double gelu_cubic = 0.044715 * gelu_linear;
inline constexpr double normal_peak = 0.3989422804014327;

KINDLING_SCALAR T normal_cdf(T x) { return ::erfc(x * T(-0.7071067811865476)) / 2; }
KINDLING_SCALAR T gelu(T x) { return maximum(x, T(-gelu_limit)) * normal_cdf(x); }

KINDLING_SCALAR T gelu_gradient(T g, T x) {
  x = clamp(x, T(-gelu_limit), T(gelu_limit));
  return g * (normal_cdf(x) + T(normal_peak) * x * ::exp(x * x / -2));
}

/// `Rough` is for a GPU alone. It uses the approximate exponential and reciprocal, whose errors are far below a 16-bit
/// float's.
template <class T, bool Rough>
struct TanhGate {
  KINDLING_HOST_DEVICE explicit TanhGate(T x) {
    T odds;
    T likelier;
    if constexpr (Rough) {
#ifdef __CUDA_ARCH__
      constexpr double log2_e = 1.4426950408889634;
      const float log_odds = -::fabs(x * ::fmaf(T(gelu_cubic * log2_e), x * x, T(gelu_linear * log2_e)));
      asm("ex2.approx.f32 %0, %1;" : "=f"(odds) : "f"(log_odds));
      asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(likelier) : "f"(1 + odds));
#endif
    } else {
      odds = ::exp(-::fabs(x * (T(gelu_linear) + T(gelu_cubic) * x * x)));
      likelier = 1 / (1 + odds);
    }
    const T rarer = odds * likelier;
    value = x < 0 ? rarer : likelier;
    slope = rarer * likelier;
  }

  T value, slope;  ///< the sigmoid's
};

template <class T, bool Rough = false>
KINDLING_HOST_DEVICE T gelu_tanh(T x) {
  return maximum(x, T(-gelu_limit)) * TanhGate<T, Rough>(x).value;
}

template <class T, bool Rough = false>
KINDLING_HOST_DEVICE T gelu_tanh_gradient(T g, T x) {
  x = clamp(x, T(-gelu_limit), T(gelu_limit));
  const TanhGate<T, Rough> gate(x);
  if constexpr (Rough) return g * ::fmaf(x * gate.slope, ::fmaf(T(3 * gelu_cubic), x * x, T(gelu_linear)), gate.value);
  return g * (gate.value + x * gate.slope * (T(gelu_linear) + T(3 * gelu_cubic) * x * x));
}

#undef KINDLING_SCALAR

/// Converts between stored types. Floats to ints truncate and saturate, and NaN gives 0.
template <class To, class From>
KINDLING_HOST_DEVICE To cast(From stored) {
  const auto x = static_cast<Computed<From>>(stored);
  if constexpr (is_same<To, From>) {
    return stored;
  } else if constexpr (is_same<To, bool>) {
    return x != 0;
  } else if constexpr (is_float<Computed<From>> && !is_float<Computed<To>>) {
    constexpr auto highest = static_cast<To>(~0ULL >> (64 - width<To> + (is_signed<To> ? 1 : 0)));
    constexpr auto lowest = static_cast<To>(~highest);
    if (x >= static_cast<Computed<From>>(highest)) return highest;
    return x > static_cast<Computed<From>>(lowest) ? static_cast<To>(x) : (isnan(x) ? To{0} : lowest);
  } else {
    return To(static_cast<Computed<To>>(x));
  }
}

}  // namespace kindling::scalar
