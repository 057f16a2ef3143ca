// The kind of a tensor is in its type, so misuse across kinds does not compile. The dtype is a run-time value.

#include <cstdint>
#include <type_traits>
#include <vector>

#include "kindling/gradients.hpp"
#include "kindling/ops.hpp"
#include "kindling/parameter.hpp"
#include "kindling/state.hpp"
#include "support/backends.hpp"
#include "tensor/both_ways.hpp"
#include "tensor/reference.hpp"

namespace kindling::test {
namespace {

using F = Tensor;
using I = IntTensor;
using B = BoolTensor;

constexpr unsigned on_floats = 1;
constexpr unsigned on_ints = 2;
constexpr unsigned on_bools = 4;
constexpr unsigned on_numbers = on_floats | on_ints;
constexpr unsigned on_bits = on_ints | on_bools;
constexpr unsigned on_all = on_numbers | on_bools;

template <class Probe, class... Others>
constexpr unsigned kinds_accepted(Probe /*probe*/) {
  return (std::is_invocable_v<Probe, F&, Others&...> ? on_floats : 0) |
         (std::is_invocable_v<Probe, I&, Others&...> ? on_ints : 0) |
         (std::is_invocable_v<Probe, B&, Others&...> ? on_bools : 0);
}

// The kinds of `x`, of type `T`, for which an expression compiles. It may also use the tensors `f`, `i` and `b`. Each
// assertion names the kinds that must compile too, so a typing mistake in it cannot pass for a refusal.
#define KINDS(...)                                                   \
  kinds_accepted([]<class T>(T& x)                                   \
                   requires requires(F f, I i, B b) { __VA_ARGS__; } \
                 { static_cast<void>(x); })

// Only floats have a history.
static_assert(KINDS(x.backward()) == on_floats);
static_assert(KINDS(x.require_grad()) == on_floats);
static_assert(KINDS(x.requires_grad()) == on_floats);
static_assert(KINDS(x.detach()) == on_floats);
static_assert(KINDS(Gradients().at(x)) == on_floats);
static_assert(KINDS(Parameter(x)) == on_floats);
static_assert(sizeof(I) == sizeof(detail::Array) && sizeof(B) == sizeof(detail::Array) &&
              sizeof(F) > sizeof(detail::Array));

// No kind turns into another, or into a host value, by itself.
static_assert(KINDS(x = f) == on_floats && KINDS(x = i) == on_ints && KINDS(x = b) == on_bools);
static_assert(KINDS(F(x)) == on_floats && KINDS(I(x)) == on_ints && KINDS(B(x)) == on_bools);
static_assert(!std::is_constructible_v<bool, B> && !std::is_constructible_v<double, F>);
static_assert(KINDS(State<I>().assign(x)) == on_ints);
static_assert(KINDS(x.to_float(), x.to_int(), x.to_bool()) == on_all);

// Two tensors.
static_assert(KINDS(x + x) == on_numbers && KINDS(-x) == on_numbers && KINDS(x / x) == on_numbers);
static_assert(KINDS(x + f) == on_floats && KINDS(f * x) == on_floats && KINDS(x - i) == on_ints);
static_assert(KINDS(x * b) == 0 && KINDS(x * b.to_float()) == on_floats);
static_assert(KINDS(x += f) == on_floats && KINDS(x *= i) == on_ints && KINDS(x &= b) == on_bools);
static_assert(KINDS(x % x) == on_ints && KINDS(fmod(x, x)) == on_numbers && KINDS(pow(f, x)) == on_floats);
static_assert(KINDS(x & x) == on_bits && KINDS(x | x) == on_bits && KINDS(x ^ x) == on_bits && KINDS(~x) == on_bits);
static_assert(KINDS(x & i) == on_ints && KINDS(b | x) == on_bools && KINDS(!x) == on_bools);
static_assert(KINDS(x << x) == on_ints && KINDS(i >> x) == on_ints && KINDS(logical_and(x, x)) == on_bools);
static_assert(KINDS(x == x) == on_all && KINDS(x != x) == on_all && KINDS(x < x) == on_numbers);
static_assert(KINDS(x == f) == on_floats && KINDS(x != i) == on_ints && KINDS(b == x) == on_bools);
static_assert(KINDS(x >= i) == on_ints && KINDS(equal(x, i)) == on_ints && KINDS(maximum(f, x)) == on_floats);
static_assert(KINDS(matmul(x, x)) == on_numbers && KINDS(matmul(x, i)) == on_ints && KINDS(dot(f, x)) == on_floats);
static_assert(KINDS(cat({x, x})) == on_all && KINDS(cat({x, i})) == on_ints && KINDS(stack({f, x})) == on_floats);
static_assert(KINDS(searchsorted(x, x)) == on_numbers && KINDS(searchsorted(f, x)) == on_floats);

// A tensor and a host number.
static_assert(KINDS(x * 2) == on_numbers && KINDS(x * 0.5) == on_floats && KINDS(0.5F + x) == on_floats);
static_assert(KINDS(x & 1) == on_ints && KINDS(x & true) == on_bools && KINDS(x << 1) == on_ints);
static_assert(KINDS(x == 1) == on_numbers && KINDS(1.5 == x) == on_floats && KINDS(true != x) == on_bools);
static_assert(KINDS(x > 0.5) == on_floats && KINDS(x /= 2.0) == on_floats && KINDS(clamp(x, 0.5)) == on_floats);
static_assert(KINDS(T::full({2}, 1)) == on_all && KINDS(T::full({2}, 0.5)) == on_floats);
static_assert(KINDS(masked_fill(x, b, 0.5)) == on_floats && KINDS(index_put(x, {0}, true)) == on_bools);

// Functions of one kind or two.
static_assert(KINDS(exp(x)) == on_floats && KINDS(sqrt(x)) == on_floats && KINDS(isnan(x)) == on_floats);
static_assert(KINDS(x.mean()) == on_floats && KINDS(var(x)) == on_floats && KINDS(x.norm()) == on_floats);
static_assert(KINDS(abs(x)) == on_numbers && KINDS(x.median()) == on_numbers && KINDS(x.sum()) == on_all);
static_assert(KINDS(count_ones(x)) == on_ints && KINDS(one_hot(x)) == on_ints && KINDS(bincount(x)) == on_ints);
static_assert(KINDS(pack_bits(x)) == on_bools && KINDS(unpack_bits(x, 1)) == on_ints);
static_assert(KINDS(hamming_distance(x, x)) == on_ints && KINDS(bitcast<T>(i, DType::u8)) == on_numbers);
static_assert(KINDS(T::randn({2})) == on_floats && KINDS(T::randperm(2)) == on_ints);
static_assert(KINDS(T::arange(2)) == on_numbers && KINDS(T::linspace(0, 1, 2)) == on_floats);
static_assert(KINDS(T::from(std::vector<float>())) == (on_floats | on_bools));
static_assert(KINDS(T::borrow(std::span<const float>())) == on_floats);

// Masks are bools, and indices ints.
static_assert(KINDS(where(x, f, f)) == on_bools && KINDS(where(b, x, i)) == on_ints);
static_assert(KINDS(masked_fill(f, x, 0)) == on_bools && KINDS(f.masked_select(x)) == on_bools);
static_assert(KINDS(gather(f, 0, x)) == on_ints && KINDS(f.index_select(0, x)) == on_ints);
static_assert(KINDS(scatter(f, 0, x, f)) == on_ints && KINDS(scatter_add(i, 0, i, x)) == on_ints);
static_assert(KINDS(f[x]) == on_bits && KINDS(x[0]) == on_all && KINDS(x[0.5]) == 0 && KINDS(x[true]) == 0);

// Tensors are immutable, and sizes are integers of any type.
static_assert(KINDS(x[0] = x) == 0 && KINDS(x = x[0]) == on_all);
static_assert(KINDS(x.reshape({std::size_t{2}, 3})) == on_all && KINDS(x.reshape({true})) == 0);
static_assert(KINDS(x.index({0}) = x) == 0 && KINDS(x = x.index({0})) == on_all);

// A flag or a value in the place of an axis is not taken for one.
static_assert(KINDS(x.sort(true)) == 0 && KINDS(x.topk(2, false)) == 0 && KINDS(argmax(x, true)) == 0);
static_assert(KINDS(max(x, 0.5)) == 0 && KINDS(cat({x, x}, true)) == 0 && KINDS(x.unsqueeze(0.5)) == 0);
static_assert(KINDS(x.sort(std::size_t{0}, true), x.topk(2, 0U, false), max(x, 0), cat({x, x}, -1)) == on_all);

// Two 16-bit elements, as a custom kernel sees them, combine as floats and not as tensors.
static_assert(std::is_same_v<decltype(BFloat16() * BFloat16()), float>);
static_assert(std::is_same_v<decltype(Float16() == Float16()), bool>);

// The kinds of results.
static_assert(std::is_same_v<decltype(F() > 0), B>);
static_assert(std::is_same_v<decltype(F().argmax()), I>);
static_assert(std::is_same_v<decltype(B().sum()), I> && std::is_same_v<decltype(I().any()), B>);
static_assert(std::is_same_v<decltype(where(B(), 1, 0)), I>);
static_assert(std::is_same_v<decltype(where(B(), 1.0, 0)), F>);
static_assert(std::is_same_v<decltype(bitcast<float>(I())), F>);
static_assert(std::is_same_v<decltype(Parameter() * 2), F>);

/// The narrowest dtype of the kind that holds every value of both.
std::optional<DType> holding_both(DType a, DType b) {
  std::optional<DType> best;
  for (const DType candidate : dtypes_of(kind_of(a))) {
    const auto holds = [candidate](DType other) {
      const bool has_the_digits = kind_of(other) != Kind::floating || ulp(1, candidate) <= ulp(1, other);
      return lowest(candidate) <= lowest(other) && highest(candidate) >= highest(other) && has_the_digits;
    };
    if (holds(a) && holds(b) && (!best || size_of(candidate) < size_of(*best))) best = candidate;
  }
  return best;
}

}  // namespace

BACKEND_TEST(Kinds, TheDTypeThatHoldsBothWins) {
  for (const Kind kind : {Kind::floating, Kind::integer}) {
    for (const DType a : dtypes_of(kind)) {
      for (const DType b : dtypes_of(kind)) {
        SCOPED_TRACE(to_string(a) + " and " + to_string(b));
        const Value low = upload({{}, a, {lowest(a)}}, device);
        const Value high = upload({{1}, b, {highest(b)}}, device);
        const Function extremes = [](Numeric auto x, decltype(x) y) { return cat({minimum(x, y), maximum(x, y)}); };
        if (const std::optional<DType> both = holding_both(a, b)) {
          const Host result = download(extremes({low, high})[0]);
          EXPECT_EQ(promote_types(a, b), *both);
          EXPECT_EQ(result.dtype, *both);
          EXPECT_EQ(result.values, (Lane{lowest(a), highest(b)}));
        } else {
          expect_error([&] { extremes({low, high}); }, {to_string(a), to_string(b)});
        }
      }
    }
  }
}

BACKEND_TEST(Kinds, EveryOpOfSeveralTensorsPromotes) {
  expect_results(
      [](IntTensor a, IntTensor b) {
        return std::tuple{a + b, a < b, where(a < 0, a, b), cat({a, b}), stack({a, b}), dot(a, b), outer(a, b)};
      },
      {ints({-1}, {1}, i8), ints({255}, {1}, u8)},
      {ints({254}, {1}, i16), bools({true}), ints({-1}, {1}, i16), ints({-1, 255}, {2}, i16),
       ints({-1, 255}, {2, 1}, i16), ints({-255}, {}, i16), ints({-255}, {1, 1}, i16)});
  expect_results([](Tensor a, Tensor b) { return std::tuple{a * b, matmul(a, b)}; },
                 {floats({3}, {1}, bf16), floats({1025}, {1}, f16)}, {floats({3075}), floats({3075}, {})});
}

BACKEND_TEST(Kinds, AHostNumberNeverWidens) {
  expect_results([](Tensor x) { return x * 2.0 + std::int64_t{1}; }, {floats({1.5}, {1}, f16)},
                 {floats({4}, {1}, f16)});
  expect_results([](IntTensor x) { return x + std::int64_t{100}; }, {ints({200}, {1}, u8)}, {ints({44}, {1}, u8)});
  expect_failure([](IntTensor x) { return x + 256; }, {ints({1}, {1}, u8)}, {"add", "256", "u8"});
  expect_failure([](IntTensor x) { return x == -1; }, {ints({1}, {1}, u32)}, {"eq", "-1", "u32"});
  expect_failure([](IntTensor x) { return x * ~std::uint64_t{0}; }, {ints({1})}, {"mul", "18446744073709551615"});
}

TEST(Kinds, DTypesHaveDefaults) {
  EXPECT_EQ(Tensor::from({1, 2}).dtype(), f32);
  EXPECT_EQ(IntTensor::from({1, 2}).dtype(), i64);
  EXPECT_EQ(Tensor::from(std::vector<double>{1}).dtype(), f64);
  EXPECT_EQ(Tensor::from(std::vector<int>{1}).dtype(), f32);
  EXPECT_EQ(IntTensor::from(std::vector<std::uint16_t>{1}).dtype(), u16);
  EXPECT_EQ(IntTensor::zeros({}, {i8}).to_float().dtype(), f32);
  EXPECT_EQ(IntTensor::zeros({}, {i8}).to_int().dtype(), i8);
  EXPECT_EQ(BoolTensor::zeros({}).to_int().dtype(), i64);
  EXPECT_EQ(Tensor::zeros({}).device(), Device::cpu());
}

}  // namespace kindling::test
