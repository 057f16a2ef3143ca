#include "kindling/custom_gradient.hpp"

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/gradcheck.hpp"
#include "kindling/modes.hpp"
#include "kindling/ops.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"

namespace kindling::test {
namespace {

std::vector<Tensor> unchanged(const Tensor& g) { return {g}; }

std::vector<Tensor> sin_and_cos(const Tensor& x) {
  return custom_gradient(std::vector{sin(x), cos(x)}, {x},
                         [x](const std::vector<Tensor>& g) { return std::vector{g[0] * cos(x) - g[1] * sin(x)}; });
}

}  // namespace

AUTODIFF_TEST(CustomGradient, ReplacesTheOutputsOwnGraph) {
  const Tensor x = floats({0.4, 1.6}).require_grad();
  const Tensor hidden = floats({1}).require_grad();
  const std::uint64_t alive = graph_stats().alive;
  const Tensor q = custom_gradient(round(x * hidden), {x}, unchanged);
  EXPECT_EQ(graph_stats().alive, alive + 1);
  expect_values(q, {0, 2});
  const Gradients gradients = (q * floats({3, 5})).sum().backward();
  expect_values(gradients.at(x), {3, 5});
  EXPECT_FALSE(gradients.contains(hidden));
}

AUTODIFF_TEST(CustomGradient, MayWrapTheInputItself) {
  const Tensor x = floats({2}).require_grad();
  const Tensor reversed = custom_gradient(x, {x}, [](const Tensor& g) { return std::vector{-g}; });
  expect_values((reversed * 10 + x).backward().at(x), {-9});
}

AUTODIFF_TEST(CustomGradient, MayGiveAnInputNoGradient) {
  const Tensor a = floats({1}).require_grad();
  const Tensor b = floats({2}).require_grad();
  const Tensor untracked = floats({3});
  const Tensor y = custom_gradient(a + b + untracked, {a, b * 2, untracked},
                                   [](const Tensor& g) { return std::vector{g * 7, Tensor(), g}; });
  const Gradients gradients = y.backward();
  expect_values(gradients.at(a), {7});
  EXPECT_EQ(gradients.size(), 1U);
}

AUTODIFF_TEST(CustomGradient, GivesTheInputsDtypeAndDevice) {
  const Tensor x = floats({1, 2}).require_grad();
  const auto elsewhere = [&](const Tensor& g) { return std::vector{g.cast(DType::f64).to_device(device.inner())}; };
  const Tensor gradient = custom_gradient(x * 2, {x}, elsewhere).sum().backward().at(x);
  expect_same(gradient, floats({1, 1}));
  EXPECT_EQ(gradient.device(), device);
}

AUTODIFF_TEST(CustomGradient, WithSeveralOutputsGetsZerosForAnUnusedOne) {
  const Tensor x = floats({1, 2}).require_grad();
  int calls = 0;
  const auto backward = [&](const std::vector<Tensor>& g) {
    ++calls;
    expect_same(g[0], floats({0, 0}, {2}, DType::f64));
    return std::vector{g[1] + g[2]};
  };
  const std::vector<Tensor> y = custom_gradient(std::vector{x.cast(DType::f64), x * 2, x.sum()}, {x}, backward);
  ASSERT_EQ(y.size(), 3U);
  expect_values(((y[1] * floats({3, 4})).sum() + y[2] * 10).backward().at(x), {13, 14});
  EXPECT_EQ(calls, 1);
}

AUTODIFF_TEST(CustomGradient, HasHigherDerivativesWhenWrittenWithOps) {
  const auto f = [](const Tensor& x) {
    const std::vector<Tensor> y = sin_and_cos(x);
    return y[0] * y[0] * y[1];
  };
  EXPECT_TRUE(gradcheck(f, {floats({0.3, -1.1})}));
  EXPECT_TRUE(gradgradcheck(f, {floats({0.3, -1.1})}));
}

AUTODIFF_TEST(CustomGradient, SavesMasksAndIndicesEagerAndCompiled) {
  const auto gradient = [](const Tensor& at) {
    const Tensor x = at.require_grad();
    const IntTensor best = x.argmax(1, true);
    const BoolTensor positive = x.gather(1, best) > 0;
    const Tensor y = custom_gradient(relu(x.gather(1, best)), {x}, [=](const Tensor& g) {
      return std::vector{scatter(zeros_like(x), 1, best, where(positive, g, 0))};
    });
    return (y * 3).sum().backward().at(x);
  };
  const auto compiled = compile(gradient);
  expect_values(gradient(floats({1, 5, -2, -1}, {2, 2})), {0, 3, 0, 0});
  expect_values(compiled(floats({1, 5, -2, -1}, {2, 2})), {0, 3, 0, 0});
  expect_values(compiled(floats({-1, -5, 2, 1}, {2, 2})), {0, 0, 3, 0});
}

BACKEND_TEST(CustomGradient, IsUntrackedWithoutATrackedInput) {
  const Tensor x = floats({1});
  const Tensor tracked = x.to_device(autodiff(device)).require_grad();
  EXPECT_FALSE(custom_gradient(tracked * 2, {x}, unchanged).requires_grad());
  const NoGrad guard;
  const Tensor y = custom_gradient(tracked, {tracked}, unchanged);
  EXPECT_FALSE(y.requires_grad());
  expect_values(y, {1});
}

AUTODIFF_TEST(CustomGradient, TracksAnOutputMadeOffTheAutodiffDevice) {
  const Tensor x = floats({3}).require_grad();
  const Tensor y = custom_gradient(x.to_device(device.inner()) * 2, {x}, unchanged);
  expect_values((y * 5).backward().at(x), {5});
}

AUTODIFF_TEST(CustomGradient, WrongCountOrShapeNamesTheLayer) {
  const auto differentiate = [](const Tensor& at, bool wrong_count) {
    const Tensor x = at.require_grad();
    const auto backward = [=](const Tensor& g) { return wrong_count ? std::vector{g, g, g} : std::vector{g.sum(0)}; };
    return custom_gradient(x * 2, {x}, backward, "doubler").sum().backward();
  };
  const Tensor x = Tensor::ones({2, 5}, on());
  using Function = std::function<Gradients(const Tensor&, bool)>;
  for (const Function& f : {Function(differentiate), Function(compile(differentiate))}) {
    expect_error([&] { f(x, true); }, {"doubler", "3", "1"});
    expect_error([&] { f(x, false); }, {"doubler", "[5]", "[2, 5]"});
  }
}

AUTODIFF_TEST(CustomGradient, DoesNotSumAGradientThatWouldBroadcast) {
  const Tensor bias = floats({1}).require_grad();
  const Tensor y = custom_gradient(floats({1, 2}) + bias, {bias}, unchanged, "shift");
  expect_error([&] { y.sum().backward(); }, {"shift", "[2]", "[1]"});
}

AUTODIFF_TEST(CustomGradient, IsNamedAfterItsLineByDefault) {
  const Tensor x = floats({1}).require_grad();
  const auto nothing = [](const Tensor& /*gradient*/) { return std::vector<Tensor>(); };
  const std::string place = "custom_gradient_test.cpp:" + std::to_string(__LINE__ + 1);
  const Tensor y = custom_gradient(x, {x}, nothing);
  expect_error([&] { y.backward(); }, {place});
}

AUTODIFF_TEST(CustomGradient, LeavesTrackingOnWhenItsBackwardThrows) {
  const Tensor x = floats({1}).require_grad();
  const Tensor y = custom_gradient(x, {x}, [](const Tensor& g) { return std::vector{g.reshape({3})}; });
  expect_error([&] { y.backward(); }, {"reshape"});
  expect_values((x * 2).backward().at(x), {2});
}

}  // namespace kindling::test
