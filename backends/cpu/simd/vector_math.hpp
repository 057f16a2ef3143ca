#pragma once

// Eigen's f32 approximations, for the functions that a compiler cannot vectorise. Each is accurate to a few units in
// the last place, but only where it is `trusted`. The other lanes, NaN among them, get the scalar function.

#include <algorithm>

#include "cpu/simd/packet.hpp"
#include "src/elementwise_ops.hpp"

namespace kindling::detail::cpu {

using Floats = Packet<float>;

inline Floats splat(float x) { return simd::pset1<Floats>(x); }
inline Floats within(const Floats& x, float low, float high) {
  return simd::pand(simd::pcmp_le(splat(low), x), simd::pcmp_le(x, splat(high)));
}

/// That of a gradient op gives the slope, which is yet to be multiplied by the op's first input.
template <OpId Id>
struct VectorMath;

template <>
struct VectorMath<OpId::exp> {
  static Floats underflows(const Floats& x) { return simd::pcmp_lt(x, splat(-104)); }
  static Floats trusted(const Floats& x) { return simd::por(within(x, -87, 88), underflows(x)); }
  static Floats apply(const Floats& x) { return simd::pandnot(simd::pexp(simd::pmax(x, splat(-87))), underflows(x)); }
};

template <>
struct VectorMath<OpId::sigmoid> {
  static Floats trusted(const Floats& x) { return within(x, -87, 87); }
  static Floats apply(const Floats& x) {
    return simd::pdiv(splat(1), simd::padd(splat(1), simd::pexp(simd::pnegate(x))));
  }
};

template <>
struct VectorMath<OpId::log> {
  static Floats trusted(const Floats& x) { return within(x, 0x1p-126F, 0x1p127F); }
  static Floats apply(const Floats& x) { return simd::plog(x); }
};

template <>
struct VectorMath<OpId::tanh> {
  static Floats trusted(const Floats& x) { return simd::pcmp_eq(x, x); }
  static Floats apply(const Floats& x) { return simd::pmax(splat(-1), simd::pmin(simd::ptanh(x), splat(1))); }
};

template <>
struct VectorMath<OpId::sin> {
  static Floats trusted(const Floats& x) { return within(x, -10000, 10000); }
  static Floats apply(const Floats& x) { return simd::psin(simd::pand(x, trusted(x))); }
};

template <>
struct VectorMath<OpId::cos> {
  static Floats trusted(const Floats& x) { return within(x, -10000, 10000); }
  static Floats apply(const Floats& x) { return simd::pcos(simd::pand(x, trusted(x))); }
};

/// The standard normal distribution at `x`, within ±12.
struct Normal {
  explicit Normal(const Floats& x) : bell(simd::pexp(x * x * -0.5F)) {
    // The tail over the bell is smooth in `t`. This least-squares fit is within 7e-8 of it.
    const Floats t = simd::pdiv(splat(1), simd::pmadd(simd::pabs(x), splat(0.3125F), splat(1)));
    Floats ratio = splat(-0.010217214F);
#pragma GCC unroll 8
    for (const float c : {0.0836855844F, -0.232688367F, 0.247338161F, -0.0754897594F, 0.134265825F, 0.102664761F,
                          0.125829652F, 0.12461137F}) {
      ratio = simd::pmadd(ratio, t, splat(c));
    }
    const Floats tail = ratio * t * bell;
    below = simd::pselect(simd::pcmp_lt(x, splat(0)), tail, 1.0F - tail);
  }

  Floats bell, below;
};

template <>
struct VectorMath<OpId::gelu> {
  static Floats trusted(const Floats& x) { return within(x, -12, 12); }
  static Floats apply(const Floats& x) { return x * Normal(x).below; }
};

template <>
struct VectorMath<OpId::gelu_gradient> : VectorMath<OpId::gelu> {
  static Floats apply(const Floats& x) {
    const Normal normal(x);
    return normal.below + x * normal.bell * static_cast<float>(scalar::normal_peak);
  }
};

template <>
struct VectorMath<OpId::gelu_tanh> {
  static constexpr auto linear = static_cast<float>(scalar::gelu_linear);
  static constexpr auto cubic = static_cast<float>(scalar::gelu_cubic);
  /// The odds against the gate.
  static Floats odds(const Floats& x) { return simd::pexp(x * (-linear - cubic * x * x)); }

  static Floats trusted(const Floats& x) { return within(x, -9, 9); }
  static Floats apply(const Floats& x) { return simd::pdiv(x, 1.0F + odds(x)); }
};

template <>
struct VectorMath<OpId::gelu_tanh_gradient> : VectorMath<OpId::gelu_tanh> {
  static Floats apply(const Floats& x) {
    const Floats against = odds(x);
    const Floats gate = simd::pdiv(splat(1), 1.0F + against);
    return gate * (1.0F + x * (against * gate) * (linear + 3 * cubic * x * x));
  }
};

template <OpId Id>
concept HasVectorMath = simd::packet_traits<float>::HasExp != 0 && requires { sizeof(VectorMath<Id>); };

/// With one input, `first` and `last` are the same.
template <OpId Id>
[[gnu::always_inline]] inline void apply_to_packet(float* out, const float* first, const float* last) {
  const Floats x = simd::ploadu<Floats>(last);
  const Floats factor = simd::ploadu<Floats>(first);
  const Floats doubted = simd::pandnot(simd::ptrue(x), VectorMath<Id>::trusted(x));
  const Floats y = VectorMath<Id>::apply(x);
  simd::pstoreu(out, Elementwise<Id>::arity == 1 ? y : simd::pmul(factor, y));
  if (!simd::predux_any(doubted)) return;
  float inputs[2][lanes<float>];
  float flags[lanes<float>];
  simd::pstoreu(inputs[0], factor);
  simd::pstoreu(inputs[1], x);
  simd::pstoreu(flags, doubted);
  for (int lane = 0; lane < lanes<float>; ++lane) {
    if (flags[lane] != 0) out[lane] = Elementwise<Id>::apply(inputs[0][lane], inputs[1][lane], 0.0F);
  }
}

template <OpId Id>
[[gnu::flatten]] void vector_math_loop(void* output, const void* const* inputs, std::int64_t count) {
  auto* out = static_cast<float*>(output);
  const auto* first = static_cast<const float*>(inputs[0]);
  const auto* last = static_cast<const float*>(inputs[Elementwise<Id>::arity - 1]);
  std::int64_t done = 0;
  for (; done + lanes<float> <= count; done += lanes<float>) apply_to_packet<Id>(out + done, first + done, last + done);
  if (done == count) return;
  // The tail is padded, so that an element's bits do not depend on where it stands.
  float tails[2][lanes<float>];
  std::fill(std::copy(first + done, first + count, tails[0]), std::end(tails[0]), 1.0F);
  std::fill(std::copy(last + done, last + count, tails[1]), std::end(tails[1]), 1.0F);
  apply_to_packet<Id>(tails[0], tails[0], tails[1]);
  std::copy_n(tails[0], count - done, out + done);
}

}  // namespace kindling::detail::cpu
