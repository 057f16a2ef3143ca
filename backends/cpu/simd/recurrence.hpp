#pragma once

// Takes some rows of a recurrence through all its steps: a matrix product, and then the cell while that is in L1. What
// the cell will read and write is fetched during the product.

#include <algorithm>

#include "cpu/simd/gemm.hpp"
#include "cpu/simd/vector_math.hpp"

namespace kindling::detail::cpu {

/// A vector of neighbouring hidden units; unless `Whole`, only the first `count` exist.
template <bool Whole>
struct Units {
  Floats load(const float* from) const {
    if constexpr (Whole) return simd::ploadu<Floats>(from);
    float padded[lanes<float>] = {};
    std::copy_n(from, count, padded);
    return simd::ploadu<Floats>(padded);
  }

  void store(float* to, const Floats& x) const {
    if constexpr (Whole) return simd::pstoreu(to, x);
    float padded[lanes<float>];
    simd::pstoreu(padded, x);
    std::copy_n(padded, count, to);
  }

  static Floats zero() { return splat(0); }
  static Floats sigmoid(const Floats& x) { return VectorMath<OpId::sigmoid>::apply(x); }
  static Floats tanh(const Floats& x) {
    return simd::pselect(simd::pcmp_eq(x, x), VectorMath<OpId::tanh>::apply(x), x);
  }
  static Floats unless_off(const Floats& y, const Floats& x) { return simd::pandnot(x, simd::pcmp_le(y, zero())); }

  std::int64_t count;
};

template <class F>
[[gnu::flatten]] void for_each_unit(std::int64_t hidden, const F& f) {
  std::int64_t unit = 0;
  for (; unit + lanes<float> <= hidden; unit += lanes<float>) f(Units<true>{lanes<float>}, unit);
  if (unit < hidden) f(Units<false>{hidden - unit}, unit);
}

inline void multiply_by_packed(float* out, const float* rows, const float* weight, std::int64_t count,
                               std::int64_t depth, std::int64_t columns, Lookahead& ahead) {
  Gemm<float>::multiply_and_fetch({.a = matrix(rows, depth, 1),
                                   .b = matrix(weight, 0, 0),
                                   .bias = {},
                                   .out = reinterpret_cast<std::byte*>(out),
                                   .out_stride = columns,
                                   .rows = count,
                                   .columns = columns,
                                   .depth = depth,
                                   .b_is_packed = true},
                                  ahead);
}

inline void unroll(const RecurrenceProblem& p, std::int64_t first, std::int64_t count, float* products) {
  for (std::int64_t step = 0; step < p.steps; ++step) {
    const std::int64_t now = step * p.rows + first;
    Lookahead ahead;
    ahead.add(p.states + now * p.hidden, count * p.hidden);
    ahead.add(p.trace + now * p.slots * p.hidden, count * p.slots * p.hidden);
    ahead.add(p.given + now * p.gates, count * p.gates);
    multiply_by_packed(products, p.state_before(step) + first * p.hidden, p.weight, count, p.hidden, p.gates, ahead);
    for (std::int64_t i = 0; i < count; ++i) {
      for_each_unit(p.hidden, [&](auto units, std::int64_t unit) {
        p.advance(units, step, first + i, unit, products + i * p.gates);
      });
    }
  }
}

inline void unroll_backward(const RecurrenceGradientProblem& p, std::int64_t first, std::int64_t count,
                            float* products) {
  for (std::int64_t step = p.steps - 1; step >= -1; --step) {
    Lookahead ahead;
    if (const std::int64_t now = step * p.rows + first; step >= 0) {
      ahead.add(p.input_share + now * p.gates, count * p.gates);
      ahead.add(p.trace + now * p.slots * p.hidden, count * p.slots * p.hidden);
      ahead.add(p.gradient + now * p.hidden, count * p.hidden);
    }
    if (step < p.steps - 1)
      multiply_by_packed(products, p.share_after(step) + first * p.gates, p.weight, count, p.gates, p.hidden, ahead);
    for (std::int64_t i = 0; i < count; ++i) {
      for_each_unit(p.hidden, [&](auto units, std::int64_t unit) {
        p.retreat(units, step, first + i, unit, products + i * p.hidden);
      });
    }
  }
}

}  // namespace kindling::detail::cpu
