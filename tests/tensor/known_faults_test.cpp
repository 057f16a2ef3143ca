// Faults that users have reported against other frameworks, each with a small input and the right value.

#include <cstdint>
#include <limits>

#include "kindling/autodiff.hpp"
#include "kindling/nn/attention.hpp"
#include "kindling/nn/convolution.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/nn/pooling.hpp"
#include "kindling/ops.hpp"
#include "support/backends.hpp"
#include "tensor/both_ways.hpp"
#include "tensor/reference.hpp"

namespace kindling::test {

using std::tuple;

constexpr int int_min = std::numeric_limits<int>::min();

BACKEND_TEST(Faults, CastToBoolIsNoIntegerCast) {
  const Function truth = [](AnyTensor auto x) { return x.to_bool(); };
  expect_results(truth, {floats({0, -0.0, 0.25, -3, not_a_number, inf})}, {bools({0, 0, 1, 1, 1, 1})});
  expect_results(truth, {ints({256, -2, 0}, {3}, i32)}, {bools({1, 1, 0})});
}

BACKEND_TEST(Faults, BoolsAndBytesAreNotConfused) {
  expect_results([](IntTensor x) { return tuple{x > 2, bitcast<std::uint8_t>(x > 2)}; }, {ints({3, 1, 4}, {3}, i32)},
                 {bools({1, 0, 1}), ints({1, 0, 1}, {3}, u8)});
  const BoolTensor mask = ints({3, 1, 4}, {3}, i32) > 2;
  EXPECT_EQ(download(mask.raw()).values, (Lane{1, 0, 1}));
  EXPECT_NE(to_string(mask).find("true, false,  true]"), std::string::npos) << mask;
  EXPECT_NE(to_string(mask).find("bool"), std::string::npos) << mask;
  for (const DType dtype : {u8, u32}) {
    const IntTensor numbers = ints({1, 0, 1}, {3}, dtype);
    EXPECT_EQ(numbers.dtype(), dtype);
    EXPECT_NE(to_string(numbers).find("[1, 0, 1]"), std::string::npos) << numbers;
    EXPECT_EQ(to_string(numbers).find("bool"), std::string::npos) << numbers;
  }
}

BACKEND_TEST(Faults, CountingAMaskDoesNotWrap) {
  expect_results([](BoolTensor mask) { return tuple{mask.sum(), count_nonzero(mask), mask.cumsum(0)[-1]}; },
                 {BoolTensor::ones({700}, on())}, {ints({700}, {}), ints({700}, {}), ints({700}, {})});
}

BACKEND_TEST(Faults, OversizedShiftsDoNotWrap) {
  expect_results([](IntTensor count) { return 5 << count; }, {ints({31, 32, 33, 64, -1}, {5}, i32)},
                 {ints({int_min, 0, 0, 0, 0}, {5}, i32)});
  expect_results([](IntTensor x, IntTensor count) { return x >> count; },
                 {ints({40, 40, -40, -40, -40, 40}, {6}, i32), ints({32, 64, 32, 64, -1, -1}, {6}, i32)},
                 {ints({0, 0, -1, -1, -1, 0}, {6}, i32)});
}

BACKEND_TEST(Faults, RightShiftFillsWithTheSign) {
  expect_results([](IntTensor x, IntTensor count) { return x >> count; },
                 {ints({-9, -1, int_min}, {3}, i32), ints({1, 5, 31}, {3}, i32)}, {ints({-5, -1, -1}, {3}, i32)});
}

static auto both_divisions() {
  return [](IntTensor a, IntTensor b) { return tuple{floor_divide(a, b), remainder(a, b), a / b, a % b}; };
}

BACKEND_TEST(Faults, QuotientAndRemainderAgree) {
  expect_results(both_divisions(), {ints({-11, 11, -11, 11}, {4}, i32), ints({4, -4, -4, 4}, {4}, i32)},
                 {ints({-3, -3, 2, 2}, {4}, i32), ints({1, -1, -3, 3}, {4}, i32), ints({-2, -2, 2, 2}, {4}, i32),
                  ints({-3, 3, -3, 3}, {4}, i32)});
}

BACKEND_TEST(Faults, ZeroDivisorGivesZero) {
  const IntTensor zeros = ints({0, 0, 0}, {3}, i32);
  expect_results(both_divisions(), {ints({9, -9, 0}, {3}, i32), zeros}, {zeros, zeros, zeros, zeros});
}

BACKEND_TEST(Faults, LowestIntegerOverMinusOneWraps) {
  const IntTensor quotient = ints({int_min, -6}, {2}, i32);
  const IntTensor rest = ints({0, 0}, {2}, i32);
  expect_results(both_divisions(), {ints({int_min, 6}, {2}, i32), ints({-1, -1}, {2}, i32)},
                 {quotient, rest, quotient, rest});
}

BACKEND_TEST(Faults, BitCountsAreOfTheTwosComplement) {
  expect_results([](IntTensor x) { return tuple{count_ones(x), leading_zeros(x)}; },
                 {ints({-1, -8, int_min, 0, 7}, {5}, i32)},
                 {ints({32, 29, 1, 0, 3}, {5}, i32), ints({0, 0, 0, 32, 29}, {5}, i32)});
  expect_results([](IntTensor x) { return count_ones(x); }, {ints({-1}, {}, i8)}, {ints({8}, {}, i32)});
}

AUTODIFF_TEST(Faults, GradientsAreSummedOverBroadcastAxes) {
  expect_gradients([](Tensor a, Tensor b) { return a * b; }, {floats({1, 2}, {2, 1}), floats({10, 20, 30}, {1, 3})},
                   {floats({60, 60}, {2, 1}), floats({3, 3, 3}, {1, 3})});
}

AUTODIFF_TEST(Faults, RepeatedIndicesAddTheirGradients) {
  const Tensor weights = floats({1, 2, 4, 8});
  const std::vector<Given> inputs = {floats({5, 6, 7}), ints({2, 0, 2, 2})};
  expect_gradients([&](Tensor x, IntTensor i) { return gather(x, 0, i) * weights; }, inputs, {floats({2, 0, 13})});
  expect_gradients([&](Tensor x, IntTensor i) { return x.index_select(0, i) * weights; }, inputs, {floats({2, 0, 13})});
  expect_gradients([&](Tensor x, IntTensor i) { return x[i] * weights; }, inputs, {floats({2, 0, 13})});
}

AUTODIFF_TEST(Faults, EachFormOfMaxHasItsRuleForTies) {
  const Tensor x = floats({4, 1, 4});
  expect_gradients([](Tensor x) { return x.max(); }, {x}, {floats({0.5, 0, 0.5})});
  expect_gradients([](Tensor x) { return (-x).amin(0); }, {x}, {floats({-0.5, 0, -0.5})});
  expect_gradients([](Tensor x) { return x.max(0); }, {x}, {floats({1, 0, 0})});
  expect_gradients([](Tensor a, Tensor b) { return maximum(a, b); }, {floats({2}), floats({2})},
                   {floats({0.5}), floats({0.5})});
  expect_gradients([](Tensor a, Tensor b) { return minimum(a, b); }, {floats({2}), floats({2})},
                   {floats({0.5}), floats({0.5})});
}

AUTODIFF_TEST(Faults, PowHasAGradientAtAZeroBase) {
  const Function power = [](Tensor base, Tensor exponent) { return pow(base, exponent); };
  const std::vector<Given> inputs = {floats({0, 0, 0, -3}), floats({0, 1, 3, 2})};
  expect_results(power, inputs, {floats({1, 0, 0, 9})});
  expect_gradients(power, inputs, {floats({0, 1, 0, -6}), floats({0, 0, 0, not_a_number})});
  expect_gradients([](Tensor x) { return pow(x, 0) + pow(x, 1) + pow(x, 2); }, {floats({0})}, {floats({1})});
}

AUTODIFF_TEST(Faults, TheBranchNotTakenGetsAZeroGradient) {
  const Function choose = [](Tensor a, Tensor b, BoolTensor mask) { return where(mask, a, b); };
  const std::vector<Given> inputs = {floats({1, not_a_number}), floats({inf, 2}), bools({true, false})};
  expect_results(choose, inputs, {floats({1, 2})});
  expect_gradients(choose, inputs, {floats({1, 0}), floats({0, 1})});
  // That zero times log's infinite slope is NaN, unless the input is made safe first.
  expect_gradients([](Tensor x) { return where(x > 0, log(x), 0); }, {floats({0, 4})}, {floats({not_a_number, 0.25})});
  expect_gradients([](Tensor x) { return where(x > 0, log(where(x > 0, x, 1)), 0); }, {floats({0, 4})},
                   {floats({0, 0.25})});
}

AUTODIFF_TEST(Faults, TheNormOfZeroHasAZeroGradient) {
  const Tensor zeros = floats({0, 0, 0});
  for (const double p : {2.0, 1.0, 3.0, inf}) {
    const Function length = [p](Tensor x) { return norm(x, p); };
    expect_results(length, {zeros}, {floats({0}, {})});
    expect_gradients(length, {zeros}, {zeros});
  }
}

static auto loss_ignoring(std::int64_t ignored) {
  return
      [=](Tensor logits, IntTensor targets) { return nn::cross_entropy(logits, targets, {.ignore_index = ignored}); };
}

AUTODIFF_TEST(Faults, GroupsWithAStrideGiveTheWeightItsOwnGradient) {
  const Function conv = [](Tensor x, Tensor weight) { return nn::conv1d(x, weight, {}, {.stride = 2, .groups = 2}); };
  const std::vector<Given> inputs{floats({1, 2, 3, 4, 5, 6, 7, 8, 9, 10}, {2, 5}), floats({1, 2, 3, 4}, {2, 1, 2})};
  expect_results(conv, inputs, {floats({5, 11, 46, 60}, {2, 2})});
  expect_gradients(conv, inputs, {floats({1, 2, 1, 2, 0, 3, 4, 3, 4, 0}, {2, 5}), floats({4, 6, 14, 16}, {2, 1, 2})});
}

AUTODIFF_TEST(Faults, PoolingKeepsItsPaddingInEveryLayout) {
  const Tensor weights = floats({1, 2, 3, 4}, {2, 2});
  const Tensor ones = Tensor::ones({1, 2, 2, 2}, on());
  for (const Tensor& x : {ones, ones.permute({0, 3, 1, 2})}) {
    expect_gradients([&](Tensor image) { return nn::avg_pool2d(image, 2, {.padding = 1}) * weights; }, {x},
                     {(weights / 4).expand({1, 2, 2, 2})});
  }
}

AUTODIFF_TEST(Faults, AQueryThatSeesNothingGivesZero) {
  const auto column = [&](double first, double second) { return floats({first, second}, {2, 1}); };
  const Function masked = [](Tensor q, Tensor k, Tensor v, BoolTensor allowed) {
    return nn::scaled_dot_product_attention(q, k, v, {.allowed = allowed});
  };
  const std::vector<Given> inputs{column(1, 1), column(1, 2), column(10, 20), bools({1, 0, 0, 0}, {2, 2})};
  expect_results(masked, inputs, {column(10, 0)});
  expect_gradients(masked, inputs, {column(0, 0), column(0, 0), column(1, 0)});

  const Function open = [](Tensor q, Tensor k, Tensor v) { return nn::scaled_dot_product_attention(q, k, v); };
  const std::vector<Given> far{column(1, 1), column(-30000, -30000), column(10, 20)};
  expect_results(open, far, {column(15, 15)});
  expect_gradients(open, far, {column(0, 0), column(-5, 5), column(1, 1)});
}

AUTODIFF_TEST(Faults, IgnoredTargetsAreNotInTheDivisor) {
  const std::vector<Given> inputs = {floats({0, 0, 0, 0, 9, 1, 1, 1}, {2, 4}), ints({1, 3})};
  expect_results(loss_ignoring(3), inputs, {floats({1.386294}, {})});
  expect_gradients(loss_ignoring(3), inputs, {floats({0.25, -0.75, 0.25, 0.25, 0, 0, 0, 0}, {2, 4})});
}

AUTODIFF_TEST(Faults, IgnoredRowsPoisonNothing) {
  for (const DType dtype : {f32, f64}) {  // the tuned kernel, and the definition in primitives
    const std::vector<Given> masked = {floats({0, 0, -inf, -inf}, {2, 2}, dtype), ints({0, -100})};
    expect_results(loss_ignoring(-100), masked, {floats({0.693147}, {}, dtype)});
    expect_gradients(loss_ignoring(-100), masked, {floats({-0.5, 0.5, 0, 0}, {2, 2}, dtype)});
    const std::vector<Given> none_kept = {floats({1, 2}, {1, 2}, dtype), ints({-100})};
    expect_results(loss_ignoring(-100), none_kept, {floats({0}, {}, dtype)});
    expect_gradients(loss_ignoring(-100), none_kept, {floats({0, 0}, {1, 2}, dtype)});
  }
}

BACKEND_TEST(Faults, NanIsNotSwallowed) {
  expect_results([](Tensor x) { return tuple{relu(x), clamp(x, 0, 1)}; }, {floats({not_a_number, -1, 2})},
                 {floats({not_a_number, 0, 2}), floats({not_a_number, 0, 1})});
  expect_results([](Tensor x) { return tuple{x.max(), x.argmax(), x.min(), x.argmin()}; },
                 {floats({1, not_a_number, 3})},
                 {floats({not_a_number}, {}), ints({1}, {}), floats({not_a_number}, {}), ints({1}, {})});
}

BACKEND_TEST(Faults, AnEmptyAxisAbortsNothing) {
  const Tensor none = Tensor::zeros({0}, on());
  expect_results([](Tensor x) { return tuple{x.sum(), x.prod(), x.mean(), x.all(), x.any()}; }, {none},
                 {floats({0}, {}), floats({1}, {}), floats({not_a_number}, {}), bools({true}, {}), bools({false}, {})});
  expect_failure([](Tensor x) { return x.max(); }, {none}, {"max", "[0]"});
  const Tensor row = floats({4, 5}, {1, 2});
  expect_results([](Tensor a, Tensor b) { return cat({a, b}, 1); }, {none.reshape({1, 0}), row}, {row});
  expect_results([](Tensor a, Tensor b) { return matmul(a, b); }, {none.reshape({2, 0}), none.reshape({0, 3})},
                 {floats({0, 0, 0, 0, 0, 0}, {2, 3})});
}

BACKEND_TEST(Faults, AFullReductionHasRankZero) {
  const Tensor x = floats({2, 6});
  expect_results([](Tensor x) { return tuple{x.mean(), x.mean().reshape({1})}; }, {x}, {floats({4}, {}), floats({4})});
  EXPECT_EQ(x.mean().numel(), 1);
  EXPECT_NE(to_string(x.mean()).find("4."), std::string::npos) << x.mean();
}

BACKEND_TEST(Faults, CountsHave64Bits) {
  const std::int64_t count = (std::int64_t{1} << 32) + 5;
  const IntTensor one = ints({1}, {1}, u8);
  EXPECT_EQ(one.expand({count}).numel(), 4'294'967'301);
  EXPECT_EQ(one.expand({65537, 32768}).numel(), 2'147'516'416);
  expect_results([=](IntTensor x) { return x.expand({count}).index({Slice{count - 5}}).sum(); }, {one},
                 {ints({5}, {}, u64)});
  EXPECT_NE(to_string(one.expand({count})).find("..."), std::string::npos);
}

}  // namespace kindling::test
