// The rules of docs/tensors.md that a row of the table cannot state.

#include <array>
#include <cmath>
#include <cstdint>
#include <thread>

#include "kindling/autodiff.hpp"
#include "kindling/modes.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/ops.hpp"
#include "kindling/threads.hpp"
#include "support/backends.hpp"
#include "tensor/both_ways.hpp"
#include "tensor/table.hpp"

namespace kindling::test {

using std::tuple;

BACKEND_TEST(Semantics, TheTourWorks) {
  const Tensor a = Tensor::from({1, 2, 3, 4, 5, 6}, {2, 3}, {.device = device});
  const IntTensor i = IntTensor::from({5, -1}, {2}, {.dtype = DType::i32, .device = device});
  expect_values(BoolTensor::zeros({2, 3}, {.device = device}), {false, false, false, false, false, false});
  const BoolTensor keep = (a > 2) & ~isnan(a);
  expect_same(count_ones((i << 3) ^ 0xF), ints({4, 31}, {2}, i32));
  const IntTensor words = pack_bits(keep);
  expect_same(words, ints({0b100, 0b111}, {2, 1}, u64));
  expect_same(unpack_bits(words, 3), keep);
  expect_same(hamming_distance(words, words), ints({0, 2, 2, 0}, {2, 2}, i32));
  expect_same(where(keep, a, 0).sum({1}), floats({3, 15}));
  EXPECT_EQ(a.sum({1}, /*keepdim=*/true).shape(), (Shape{2, 1}));
  const Tensor c = a.index({Slice{}, 0});
  expect_values(index_put(a, {Slice{}, 0}, c * 2), {2, 2, 3, 8, 5, 6});
  expect_same(a.to_int(), ints({1, 2, 3, 4, 5, 6}, {2, 3}));
  expect_same(i.to_float(), floats({5, -1}));
  expect_same(i.to_bool(), bools({true, true}));
  EXPECT_EQ(a.cast(DType::bf16).dtype(), bf16);
  EXPECT_EQ(a.device(), device);
  EXPECT_EQ(a.sum().item(), 21);
  EXPECT_EQ(i.to_vector<std::int32_t>(), (std::vector{5, -1}));
  std::array<float, 6> host{};
  a.copy_to(std::span(host));
  expect_same(Tensor::borrow(std::span(host), {2, 3}), a);
}

BACKEND_TEST(Semantics, NamedFunctionsAreTheOperators) {
  const Tensor x = floats({1, -2, 3});
  const Tensor y = floats({4, -2, 2});
  expect_same(stack({neg(x), add(x, y), sub(x, y), mul(x, y), div(x, y)}), stack({-x, x + y, x - y, x * y, x / y}));
  expect_same(stack({eq(x, y), ne(x, y), lt(x, y), le(x, y), gt(x, y), ge(x, y)}),
              stack({x == y, x != y, (x < y), x <= y, (x > y), x >= y}));
  const IntTensor i = ints({13, 2, -7});
  const IntTensor j = ints({3, 2, 5});
  expect_same(stack({neg(i), add(i, j), sub(i, j), mul(i, j), div(i, j), fmod(i, j)}),
              stack({-i, i + j, i - j, i * j, i / j, i % j}));
  expect_same(stack({eq(i, j), ne(i, j), lt(i, j), le(i, j), gt(i, j), ge(i, j)}),
              stack({i == j, i != j, (i < j), i <= j, (i > j), i >= j}));
  expect_same(stack({bitwise_not(i), bitwise_and(i, j), bitwise_or(i, j), bitwise_xor(i, j)}),
              stack({~i, i & j, i | j, i ^ j}));
  expect_same(stack({bitwise_left_shift(i, j), bitwise_right_shift(i, j)}), stack({i << j, i >> j}));
  const BoolTensor p = bools({0, 0, 1, 1});
  const BoolTensor q = bools({0, 1, 0, 1});
  const BoolTensor logic = stack({~p, p & q, p | q, p ^ q});
  expect_same(stack({logical_not(p), logical_and(p, q), logical_or(p, q), logical_xor(p, q)}), logic);
  expect_same(stack({bitwise_not(p), bitwise_and(p, q), bitwise_or(p, q), bitwise_xor(p, q)}), logic);
  expect_same(stack({!p, eq(p, q), ne(p, q)}), stack({~p, p == q, p != q}));
}

BACKEND_TEST(Semantics, CompoundAssignmentRebinds) {
  const IntTensor before = ints({12});
  IntTensor i = before;
  ((((i += 3) -= 1) *= 5) /= 2) %= 16;
  expect_values(i, {3});
  ((((i <<= 4) |= 5) &= 0x3C) ^= 0xFF) >>= 1;
  expect_values(i, {0x65});
  expect_values(before, {12});

  Tensor x = floats({1, 2, 3}) * 1;
  const Tensor view = x[Slice{1}];
  x += 1;
  expect_values(std::move(x) * 2, {4, 6, 8});
  expect_values(view, {2, 3});
}

BACKEND_TEST(Semantics, WholeTensorsCompare) {
  const Tensor x = floats({1, inf, not_a_number});
  EXPECT_FALSE(allclose(x, x));
  EXPECT_TRUE(allclose(x * 1.000001, x, {.equal_nan = true}));
  EXPECT_FALSE(allclose(x * 1.0001, x, {.equal_nan = true}));
  EXPECT_TRUE(equal(ints({1, 2}), ints({1, 2}, {2}, u8)));
  EXPECT_FALSE(equal(ints({1, 2}), ints({1, 3})));
  EXPECT_FALSE(equal(ints({1, 1}), ints({1})));
}

BACKEND_TEST(Semantics, BoolsAreNormalisedOnTheWayIn) {
  const Lane bytes = {0, 1, 1, 1};
  EXPECT_EQ(download(bools(std::vector<std::uint8_t>{0, 1, 2, 255}).raw()).values, bytes);
  EXPECT_EQ(download(bools(std::vector<int>{0, 256, -1, 2}).raw()).values, bytes);
  EXPECT_EQ(download(bools(std::vector<double>{-0.0, 0.25, not_a_number, inf}).raw()).values, bytes);
  EXPECT_EQ(download(bools(std::vector<bool>{false, true, true, true}).raw()).values, bytes);
  EXPECT_EQ(download(BoolTensor::full({}, true, on()).raw()).values, Lane{1});
  const BoolTensor unspecified = BoolTensor::empty({300}, on());
  EXPECT_TRUE((bitcast<std::uint8_t>(unspecified) <= 1).all().item());
}

BACKEND_TEST(Semantics, FloatsTruncateAndSaturateIntoInts) {
  const Tensor x = floats({2.9, -2.9, 300, -300, not_a_number, inf}, {6}, f64);
  expect_results([](Tensor x) { return tuple{x.to_int(i8), x.to_int(u8)}; }, {x},
                 {ints({2, -2, 127, -128, 0, 127}, {6}, i8), ints({2, 0, 255, 0, 0, 255}, {6}, u8)});
  EXPECT_EQ(x.to_vector<std::int8_t>(), (std::vector<std::int8_t>{2, -2, 127, -128, 0, 127}));
  expect_results([](Tensor x) { return x.to_int(); }, {floats({0x1p63, -0x1p63, 0x1p63 - 1024}, {3}, f64)},
                 {ints({INT64_MAX, INT64_MIN, INT64_MAX - 1023})});
}

BACKEND_TEST(Semantics, IntegersNeverPassThroughFloats) {
  static constexpr std::int64_t odd = (std::int64_t{1} << 62) + 1;
  const IntTensor same = ints({odd});
  expect_results(
      [](IntTensor one) {
        return std::vector{one * odd,
                           full_like(one, odd),
                           where(one > 0, odd, 0),
                           clamp(one, odd),
                           pad(one, {-1, 1}, {.value = odd}),
                           index_put(one, {0}, odd),
                           IntTensor::arange(odd, odd + 1, {.device = one.device()})};
      },
      {ints({1})}, {same, same, same, same, same, same, same});
  EXPECT_EQ(same.item(), odd);
  EXPECT_EQ(IntTensor::full({}, UINT64_MAX, on(u64)).item<std::uint64_t>(), UINT64_MAX);
  expect_values(IntTensor::arange(INT64_MIN, INT64_MAX, INT64_MAX, on()), {INT64_MIN, -1, INT64_MAX - 1});
  expect_values(IntTensor::arange(5, 0, -2, on(u8)), {5, 3, 1});
}

TEST(Semantics, HalvesRoundToNearestEven) {
  std::vector<float> midpoints;
  for (int bits = 0; bits < 0x7BFF; ++bits) {
    const float low = detail::reinterpret_bits<Float16>(static_cast<std::uint16_t>(bits));
    const float next = detail::reinterpret_bits<Float16>(static_cast<std::uint16_t>(bits + 1));
    ASSERT_EQ(next - low, ulp(low, f16)) << bits;
    const float middle = (low + next) / 2;
    midpoints.insert(midpoints.end(), {middle, std::nextafter(middle, low), -std::nextafter(middle, next)});
  }
  for (const DType dtype : {f16, bf16}) {
    Host expected{{midpoints.size()}, dtype};
    for (const float value : midpoints) expected.values.push_back(rounded(value, dtype));
    EXPECT_EQ(download(Tensor::borrow(midpoints).cast(dtype).raw()).values, expected.values) << dtype;
  }
}

BACKEND_TEST(Semantics, LerpIsExactAtItsEnds) {
  const Tensor start = floats({1e8, 0.1, -3});
  const Tensor end = floats({0.1, 1e8, 1e-9});
  expect_results([](Tensor a, Tensor b) { return tuple{lerp(a, b, 0), lerp(a, b, ones_like(a))}; }, {start, end},
                 {start, end}, exactly);
}

BACKEND_TEST(Semantics, LinspaceIsExactAtItsEndsAndOnWholeSteps) {
  expect_values(Tensor::linspace(-7, 3, 11, on()), {-7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3}, exactly);
  expect_same(Tensor::linspace(0, 100, 101, on(f64)), Tensor::arange(101, on(f64)), exactly);
  expect_values(Tensor::linspace(0.1, 1e8, 7, on(f64))[Slice{{}, {}, 6}], {0.1, 1e8}, exactly);
  expect_values(Tensor::linspace(2, 5, 1, on()), {2}, exactly);
}

/// These are the values that PyTorch gives.
BACKEND_TEST(Semantics, OneSideMayBePaddedAndTheOtherCropped) {
  const IntTensor x = IntTensor::arange(5, on());
  expect_values(x.pad({-1, 2}, {PadMode::circular}), {1, 2, 3, 4, 1, 2});
  expect_values(x.pad({2, -1}, {PadMode::circular}), {2, 3, 0, 1, 2, 3});
  expect_values(x.pad({-3, 3}, {PadMode::reflect}), {3, 4, 3, 2, 1});
  expect_values(x.pad({2, -1}, {PadMode::replicate}), {0, 0, 0, 1, 2, 3});
}

BACKEND_TEST(Semantics, LongSumsStayAccurateOnEveryAxis) {
  // Added one by one in f32, a million tenths are off by 1%.
  constexpr int n = 1 << 20;
  constexpr Tolerance two_ulps{0x1p-22, 0};
  const double tenth = 0.1F;
  const Tensor x = Tensor::full({2 * n}, tenth, on()).contiguous();
  expect_results(
      [](Tensor x) {
        return tuple{x.sum(),
                     x.reshape({n, 2}).sum(0),
                     x.reshape({2, n}).sum(1),
                     x.reshape({n, 2}).mean(0),
                     x[Slice{{}, {}, 2}].sum(),
                     x.cumsum(0)[-1]};
      },
      {x},
      {floats({2 * n * tenth}, {}), floats({n * tenth, n * tenth}), floats({n * tenth, n * tenth}),
       floats({tenth, tenth}), floats({n * tenth}, {}), floats({2 * n * tenth}, {})},
      two_ulps);
  // In f64 they are off by 1e-11.
  const Tensor sums = floats({n * 0.1, n * 0.1}, {2}, f64);
  expect_results([](Tensor x) { return tuple{x.reshape({n, 2}).sum(0), x.reshape({2, n}).sum(1)}; },
                 {Tensor::full({2 * n}, 0.1, on(f64))}, {sums, sums}, {1e-13, 0});
  // In their own dtype, sums of ones stop at 256 and at 2,048, and f16 overflows at 65,520.
  for (const DType dtype : {bf16, f16}) {
    const Tensor pair = floats({8192, 8192}, {2}, dtype);
    expect_results(
        [](Tensor x) { return tuple{x.sum(0), x.cumsum(0)[-1], (x * 64).mean(0) * 128, (x * 64).norm() * 1}; },
        {Tensor::ones({8192, 2}, on(dtype))}, {pair, pair, pair, floats({8192}, {}, dtype)}, exactly);
  }
}

BACKEND_TEST(Semantics, VarianceIsStableUnderALargeMean) {
  const Tensor x = (IntTensor::arange(3000, on()) % 3).to_float().reshape({3000, 1}).repeat({1, 2}) + 1e6;
  expect_results([](Tensor x) { return tuple{x.var({}, {.correction = 0}), x.var(0), x.transpose().stddev(1)}; }, {x},
                 {floats({2.0 / 3}, {}), floats({2000.0 / 2999, 2000.0 / 2999}),
                  floats({std::sqrt(2000.0 / 2999), std::sqrt(2000.0 / 2999)})},
                 {1e-6, 0});
  expect_results([](Tensor x) { return x.var(); }, {floats({5})}, {floats({not_a_number}, {})});
}

BACKEND_TEST(Semantics, LogsumexpDoesNotOverflow) {
  expect_results([](Tensor x) { return x.logsumexp(1); },
                 {floats({1000, 1000, -1000, -1000, -inf, -inf, inf, 0, -inf, 3}, {5, 2})},
                 {floats({1000 + std::log(2), -1000 + std::log(2), -inf, inf, 3})});
}

AUTODIFF_TEST(Semantics, GradientsAtKinksArePyTorchs) {
  const Tensor x = floats({-1, 0, 1});
  expect_gradients([](Tensor x) { return abs(x); }, {x}, {floats({-1, 0, 1})});
  expect_gradients([](Tensor x) { return relu(x); }, {x}, {floats({0, 0, 1})});
  expect_gradients([](Tensor x) { return clamp(x, 0, 1); }, {x}, {floats({0, 1, 1})});
  expect_gradients([](Tensor x) { return clamp(x, 0); }, {x}, {floats({0, 1, 1})});
  expect_gradients([](Tensor x) { return sign(x) + round(x); }, {x}, {floats({0, 0, 0})});
  expect_gradients([](Tensor x) { return x.norm(inf); }, {x}, {floats({-0.5, 0, 0.5})});
  expect_gradients([](Tensor x) { return x.stddev(); }, {floats({2, 2})}, {floats({0, 0})});
  expect_gradients([](Tensor x) { return x.prod(1); }, {floats({2, 0, 3, 0, 5, 0}, {2, 3})},
                   {floats({0, 6, 0, 0, 0, 0}, {2, 3})});
  expect_gradients([](Tensor x) { return x.cumprod(0); }, {floats({2, 0, 3, 0})}, {floats({1, 8, 0, 0})});
  expect_gradients([](Tensor x) { return x.median(); }, {floats({2, 9, 2})}, {floats({0.5, 0, 0.5})});
}

AUTODIFF_TEST(Semantics, CastsPassGradientsInTheInputsDType) {
  for (const DType from : dtypes_of(Kind::floating)) {
    for (const DType to : dtypes_of(Kind::floating)) {
      const Tensor x = floats({1, -2}, {2}, from).require_grad();
      expect_same(square(x.cast(to)).sum().backward().at(x), floats({2, -4}, {2}, from));
    }
  }
  EXPECT_FALSE(bitcast<Tensor>(floats({1}).require_grad(), f32).requires_grad());
}

AUTODIFF_TEST(Semantics, ZeroWeightOnAMaskedLogitCostsNothing) {
  const Tensor weight = floats({1, 0});
  const Function loss = [&](Tensor logits, IntTensor y) { return nn::cross_entropy(logits, y, {.weight = weight}); };
  const std::vector<Given> inputs = {floats({0, 0, 0, -inf}, {2, 2}), ints({0, 1})};
  expect_results(loss, inputs, {floats({std::log(2)}, {})});
  expect_gradients(loss, inputs, {floats({-0.5, 0.5, 0, 0}, {2, 2})});
}

BACKEND_TEST(Semantics, MatmulKeepsEveryBitOfF32) {
  ASSERT_FALSE(tf32_allowed());
  const Tensor x = Tensor::rand({128, 128}, on());
  expect_results([](Tensor a, Tensor b) { return matmul(a, b); }, {x, Tensor::eye(128, on())}, {x}, exactly);
}

BACKEND_TEST(Semantics, IndicesMayHaveAnyIntDType) {
  const Tensor x = floats({10, 20, 30});
  for (const DType dtype : dtypes_of(Kind::integer)) {
    const IntTensor i = ints({2, 0}, {2}, dtype);
    expect_values(stack({x[i], x.gather(0, i), x.index_select(0, i)}), {30, 10, 30, 10, 30, 10});
    expect_values(scatter_add(x, 0, i, 1), {11, 20, 31});
  }
  expect_values(x[ints({-1, -3}, {2}, i8)], {30, 10});
  expect_same(one_hot(ints({2, 0})), ints({0, 0, 1, 1, 0, 0}, {2, 3}));
}

BACKEND_TEST(Semantics, RankZeroTakesAnAxisAsIfItHadOne) {
  const Tensor x = floats({5}, {});
  const IntTensor zero = ints({0}, {});
  expect_results(
      [](Tensor x, IntTensor i) {
        return tuple{x.sum(0),         x.amax(-1, true), x.max(0).values,      x.median(0).values,
                     x.topk(1).values, x.gather(0, i),   x.index_select(0, i), scatter_add(x, 0, i, -0.0),
                     x.flip(0),        x.argmin(0)};
      },
      {x, zero}, {x, x, x, x, x, x, x, x, x, zero});
}

/// These are the shapes that PyTorch gives. NumPy's differ in all but the first.
BACKEND_TEST(Semantics, IntegersDropTheirAxesBeforeTensorsAreLookedAt) {
  const Tensor x = Tensor::zeros({2, 3, 4}, on());
  const IntTensor five = IntTensor::zeros({5}, on());
  EXPECT_EQ(x.index({Slice{}, 0, five}).shape(), (Shape{2, 5}));
  EXPECT_EQ(x.index({0, Slice{}, five}).shape(), (Shape{3, 5}));
  EXPECT_EQ(x.index({five[0], Slice{}, five}).shape(), (Shape{3, 5}));
  EXPECT_EQ(x.index({Slice{}, five, Ellipsis, five}).shape(), (Shape{2, 5}));
  EXPECT_EQ(x.index({Slice{}, five, NewAxis, 0}).shape(), (Shape{2, 5, 1}));
}

BACKEND_TEST(Semantics, MillionsOfElementsAreEachVisitedOnce) {
  constexpr std::int64_t n = 3'000'017;  // more than one wave of blocks on any GPU
  expect_results(
      [](IntTensor i) {
        const IntTensor backwards = i.flip(0);
        return tuple{(i ^ 0).sum(), (i + backwards == n - 1).sum(), (i.cumsum(0) == i * (i + 1) / 2).all(),
                     (i.gather(0, backwards) == backwards).all(), i.argmax()};
      },
      {IntTensor::arange(n, on())},
      {ints({n * (n - 1) / 2}, {}), ints({n}, {}), bools({true}, {}), bools({true}, {}), ints({n - 1}, {})});
}

BACKEND_TEST(Semantics, RunsRepeatToTheBit) {
  const auto run_once = [&] {
    manual_seed(5);
    const Tensor x = Tensor::randn({300, 500}, on());
    const IntTensor bins = IntTensor::randint(0, 7, {150'000}, on());
    const Tensor all = cat({x.sum().reshape({1}), x.sum(0), x.var(1), x.flatten().cumsum(0)[Slice{{}, {}, 999}],
                            matmul(x, x.transpose())[0], scatter_add(Tensor::zeros({7}, on()), 0, bins, x.flatten())});
    return bitcast<std::uint32_t>(all).to_vector();
  };
  const int threads = get_num_threads();
  const std::vector<std::int64_t> first = run_once();
  for (const int count : {1, 3, threads}) {
    set_num_threads(count);
    EXPECT_EQ(run_once(), first) << "with " << count << " threads";
  }
}

BACKEND_TEST(Semantics, ThreadsShareTensors) {
  const IntTensor x = IntTensor::arange(1000, on());
  std::array<std::int64_t, 3> totals{};
  {
    std::vector<std::jthread> threads;
    for (std::int64_t& total : totals) {
      threads.emplace_back([&x, &total] {
        for (int i = 0; i < 50; ++i) total += (IntTensor(x).flip(0) + 1).sum().item();
      });
    }
  }
  for (const std::int64_t total : totals) EXPECT_EQ(total, 50 * 500'500);
}

}  // namespace kindling::test
