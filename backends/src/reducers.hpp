#pragma once

// The reductions and scans, as the same steps for every backend: `lift` each element, `combine` in any grouping,
// starting from `identity`, and `finish`. Floats add up and multiply in double.

#include <cstdint>
#include <type_traits>

#include "kindling/detail/visit_dtype.hpp"
#include "kindling/op.hpp"
#include "src/scalar_functions.hpp"

namespace kindling::detail {

/// A number whose unsigned order is the order of sorting: NaN last, and -0 equal to 0.
template <class T>
KINDLING_HOST_DEVICE std::uint64_t sort_key(T stored) {
  constexpr std::uint64_t top_bit = 1ULL << 63;
  const auto x = static_cast<scalar::Computed<T>>(stored);
  if constexpr (scalar::is_float<scalar::Computed<T>>) {
    if (scalar::isnan(x)) return ~0ULL;
    const auto bits = reinterpret_bits<std::uint64_t>(x == 0 ? 0.0 : static_cast<double>(x));
    return (bits & top_bit) != 0 ? ~bits : bits | top_bit;
  } else {
    return static_cast<std::uint64_t>(x) ^ (std::is_signed_v<T> ? top_bit : 0);
  }
}

/// How many of `count` sorted elements are less than `value`, or with `right` not greater.
template <class T>
KINDLING_HOST_DEVICE std::int64_t rank_among(const T* sorted, std::int64_t count, T value, bool right) {
  const std::uint64_t key = sort_key(value);
  std::int64_t low = 0;
  while (low < count) {
    const std::int64_t middle = low + (count - low) / 2;
    const std::uint64_t other = sort_key(sorted[middle]);
    if (other < key || (right && other == key)) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

/// Sums, means (a sum that is finished with a divisor) and products.
template <class T, bool Multiplies>
struct Accumulate {
  static constexpr bool on_floats = scalar::is_float<scalar::Computed<T>>;
  using Input = T;
  using State = std::conditional_t<on_floats, double, std::uint64_t>;
  using Output = std::conditional_t<on_floats, T, std::uint64_t>;

  static KINDLING_HOST_DEVICE State identity() { return Multiplies ? 1 : 0; }
  static KINDLING_HOST_DEVICE State lift(T x, std::int64_t /*position*/) { return scalar::cast<State>(x); }
  static KINDLING_HOST_DEVICE State combine(State a, State b) { return Multiplies ? a * b : a + b; }
  static KINDLING_HOST_DEVICE Output finish(State state, [[maybe_unused]] double divisor) {
    if constexpr (on_floats) state = divisor == 1 ? state : state / divisor;
    return scalar::cast<Output>(state);
  }
};

template <class T, bool Largest>
struct Extreme {
  using Input = T;
  using State = scalar::Computed<T>;
  using Output = T;

  static KINDLING_HOST_DEVICE State identity() {
    return scalar::cast<State>(Largest ? (std::is_same_v<T, bool> ? 0.0 : -HUGE_VAL) : HUGE_VAL);
  }
  static KINDLING_HOST_DEVICE State lift(T x, std::int64_t /*position*/) { return x; }
  static KINDLING_HOST_DEVICE State combine(State a, State b) {
    return Largest ? scalar::maximum(a, b) : scalar::minimum(a, b);
  }
  static KINDLING_HOST_DEVICE Output finish(State state, double /*divisor*/) { return scalar::cast<T>(state); }
};

struct Candidate {
  std::uint64_t merit;
  std::int64_t position;
};

/// The first position of the extreme, or of a NaN.
template <class T, bool Largest>
struct ExtremePosition {
  using Input = T;
  using State = Candidate;
  using Output = std::int64_t;

  static KINDLING_HOST_DEVICE State identity() { return {0, INT64_MAX}; }
  static KINDLING_HOST_DEVICE State lift(T x, std::int64_t position) {
    return {Largest || scalar::isnan(static_cast<scalar::Computed<T>>(x)) ? sort_key(x) : ~sort_key(x), position};
  }
  static KINDLING_HOST_DEVICE State combine(State a, State b) {
    return a.merit > b.merit || (a.merit == b.merit && a.position < b.position) ? a : b;
  }
  static KINDLING_HOST_DEVICE Output finish(State state, double /*divisor*/) { return state.position; }
};

/// Calls `f.operator()<Reducer>()` with the reducer of `sum`, `mean`, `prod`, `cumsum` or `cumprod`.
template <class F>
void visit_accumulator(OpId id, DType dtype, F&& f) {
  visit_dtype(dtype, [&]<class T> {
    if (id == OpId::prod || id == OpId::cumprod) return f.template operator()<Accumulate<T, true>>();
    return f.template operator()<Accumulate<T, false>>();
  });
}

/// The same for any reduction.
template <class F>
void visit_reducer(OpId id, DType dtype, F&& f) {
  visit_dtype(dtype, [&]<class T> {
    switch (id) {
      case OpId::amax: return f.template operator()<Extreme<T, true>>();
      case OpId::amin: return f.template operator()<Extreme<T, false>>();
      case OpId::argmax: return f.template operator()<ExtremePosition<T, true>>();
      case OpId::argmin: return f.template operator()<ExtremePosition<T, false>>();
      default: return visit_accumulator(id, dtype, f);
    }
  });
}

}  // namespace kindling::detail
