#pragma once

// Takes some rows of a recurrence through all its steps: a matrix product, and then the cell while that is in L1.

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

/// Multiplies some rows at each step by a weight that is packed once.
class StepProducts {
 public:
  StepProducts(const float* weight, std::int64_t rows, std::int64_t depth, std::int64_t columns, float* workspace)
      : products_(Gemm<float>::pack(workspace, matrix(weight, columns, 1), depth, columns)),
        block_{{},      matrix(workspace, 0, 0),
               {},      reinterpret_cast<std::byte*>(products_),
               columns, rows,
               columns, depth,
               false,   true} {}

  void multiply(const float* rows) {
    block_.a = matrix(rows, block_.depth, 1);
    Gemm<float>::multiply(block_);
  }
  const float* row(std::int64_t i) const { return products_ + i * block_.columns; }

 private:
  float* products_;
  ProductBlock block_;
};

inline void unroll(const RecurrenceProblem& p, std::int64_t first, std::int64_t count, float* workspace) {
  StepProducts products(p.weight, count, p.hidden, p.gates, workspace);
  for (std::int64_t step = 0; step < p.steps; ++step) {
    products.multiply(p.state_before(step) + first * p.hidden);
    for (std::int64_t i = 0; i < count; ++i) {
      for_each_unit(p.hidden,
                    [&](auto units, std::int64_t unit) { p.advance(units, step, first + i, unit, products.row(i)); });
    }
  }
}

inline void unroll_backward(const RecurrenceGradientProblem& p, std::int64_t first, std::int64_t count,
                            float* workspace) {
  StepProducts products(p.weight, count, p.gates, p.hidden, workspace);
  for (std::int64_t step = p.steps - 1; step >= -1; --step) {
    if (step < p.steps - 1) products.multiply(p.share_after(step) + first * p.gates);
    for (std::int64_t i = 0; i < count; ++i) {
      for_each_unit(p.hidden,
                    [&](auto units, std::int64_t unit) { p.retreat(units, step, first + i, unit, products.row(i)); });
    }
  }
}

}  // namespace kindling::detail::cpu
