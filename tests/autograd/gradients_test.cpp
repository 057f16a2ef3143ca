// `backward`, `grad` and `Gradients`, and the ways to stop, watch and move a gradient.

#include <cstdint>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/modes.hpp"
#include "kindling/ops.hpp"
#include "kindling/parameter.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/op_log.hpp"

namespace kindling::test {

AUTODIFF_TEST(Backward, ReturnsTheGradientsOfTheLeavesItReached) {
  const Tensor x = floats({1, 2}).require_grad();
  const Parameter w = floats({3, 4});
  const Tensor unused = floats({5}).require_grad();
  const Tensor product = x * w;
  const Gradients gradients = (product * x).sum().backward();

  EXPECT_EQ(gradients.size(), 2U);
  expect_values(gradients.at(x), {6, 16});
  expect_values(gradients.at(w), {1, 4});
  EXPECT_FALSE(gradients.at(x).requires_grad());
  EXPECT_EQ(gradients.at(x).device(), device);
  for (const Tensor& absent : {unused, product, x.detach()}) {
    EXPECT_FALSE(gradients.contains(absent));
    EXPECT_EQ(gradients.find(absent), nullptr);
    expect_error([&] { gradients.at(absent); }, {"gradient"});
  }
}

AUTODIFF_TEST(Backward, LeavesNothingBehindForTheNextPass) {
  const Parameter w = floats({3});
  for (int pass = 0; pass < 3; ++pass) expect_values((w * 2).sum().backward().at(w), {2});
}

AUTODIFF_TEST(Backward, OfALeafIsOne) {
  const Tensor x = floats({7}, {1, 1}).require_grad();
  expect_same(x.backward().at(x), floats({1}, {1, 1}));
}

AUTODIFF_TEST(Backward, GivesEachGradientTheShapeAndDtypeOfItsTensor) {
  const Tensor wide = floats({1, 2}, {2, 1}, DType::f64).require_grad();
  const Tensor narrow = floats({1, 2, 4}, {3}, DType::bf16).require_grad();
  const Tensor empty = Tensor::zeros({0, 2}, on()).require_grad();
  const Gradients gradients = ((wide * narrow).sum() + empty.sum()).backward();
  expect_same(gradients.at(wide), floats({7, 7}, {2, 1}, DType::f64));
  expect_same(gradients.at(narrow), floats({3, 3, 3}, {3}, DType::bf16));
  expect_same(gradients.at(empty), empty);
}

AUTODIFF_TEST(Backward, NeedsAnOutputGradientForSeveralElements) {
  const Tensor x = floats({1, 2}).require_grad();
  const Tensor y = x * x;
  expect_error([&] { y.backward(); }, {"[2]", "grad_output"});
  expect_error([&] { y.backward({.grad_output = floats({1, 2, 3})}); }, {"[2]", "[3]"});
  expect_values(y.backward({.grad_output = floats({10, 100})}).at(x), {20, 400});
}

AUTODIFF_TEST(Backward, ErrorsNameAutodiff) {
  const Tensor plain = floats({1}).to_device(device.inner());
  expect_error([&] { static_cast<void>(plain.require_grad()); }, {"require_grad", "autodiff()"});
  expect_error([&] { plain.backward(); }, {"backward", "autodiff()"});
  expect_error([&] { floats({1}).backward(); }, {"backward", "autodiff()"});
  expect_error([&] { grad(plain, {plain}); }, {"autodiff()"});
}

AUTODIFF_TEST(Backward, SeesTheParameterValueOfTheForwardPass) {
  const Parameter w = floats({3});
  const Tensor y = (w * w).sum();
  w.assign(floats({100}));
  expect_values(y.backward().at(w), {6});
}

AUTODIFF_TEST(Backward, VisitsASharedNodeOnce) {
  const Tensor x = floats({1}).require_grad();
  Tensor y = x;
  for (int doubling = 0; doubling < 60; ++doubling) y = y + y;  // 2^60 paths
  expect_values(y.backward().at(x), {0x1p60}, exactly);
}

AUTODIFF_TEST(Grad, ReachesAnyTrackedTensorInTheOrderAsked) {
  const Tensor x = floats({3}).require_grad();
  const Tensor h = x * x;
  const Tensor y = (h * h).sum();
  const std::vector<Tensor> gradients = grad(y, {h, x, y, h});
  ASSERT_EQ(gradients.size(), 4U);
  expect_values(gradients[0], {18});
  expect_values(gradients[1], {108});
  expect_values(gradients[2], {1});
  expect_values(gradients[3], {18});
}

AUTODIFF_TEST(Grad, TakesAListOfParameters) {
  const std::vector<Parameter> parameters{floats({2}), floats({3})};
  expect_values(cat(grad(parameters[0] * parameters[1], parameters)), {3, 2});
}

AUTODIFF_TEST(Grad, RefusesAnUnusedInputUnlessAllowed) {
  const Tensor x = floats({3}).require_grad();
  const Tensor unused = floats({1, 2}).require_grad();
  expect_error([&] { grad(x * x, {x, unused}); }, {"grad", "allow_unused"});
  expect_error([&] { grad(x * x, {x.detach()}); }, {"grad", "require_grad"});
  expect_same(grad(x * x, {x, unused}, {.allow_unused = true})[1], floats({0, 0}));
}

AUTODIFF_TEST(Grad, SkipsWorkThatLeadsToNoInput) {
  OpLog& log = OpLog::over(device.inner());
  const OnDevice logged{autodiff(log.device())};
  const Tensor a = logged.floats({1, 2}, {1, 2}).require_grad();
  const Tensor b = logged.floats({3, 4}, {2, 1}).require_grad();
  const Tensor y = matmul(a, sin(b));
  log.calls.clear();
  grad(y, {a});
  EXPECT_EQ(log.count(OpId::matmul), 1);
  EXPECT_EQ(log.count(OpId::cos), 0);
}

AUTODIFF_TEST(Grad, CreateGraphTracksTheResultAndRetainsTheGraph) {
  const Tensor x = floats({2}).require_grad();
  const Tensor y = x * x * x;
  const Tensor dx = y.backward({.create_graph = true}).at(x);
  EXPECT_TRUE(dx.requires_grad());
  expect_values(grad(dx, {x}, {.retain_graph = true})[0], {12});
  const Tensor again = grad(y, {x})[0];
  EXPECT_FALSE(again.requires_grad());
  expect_values(again, {12});
}

AUTODIFF_TEST(Grad, DifferentiatesThroughTheOutputGradient) {
  const Tensor x = floats({2, 3}).require_grad();
  const Tensor v = floats({1, 10}).require_grad();
  const Tensor dx = grad(x * x, {x}, {.grad_output = v, .create_graph = true})[0];
  expect_values(dx.sum().backward().at(v), {4, 6});
}

AUTODIFF_TEST(Gradients, AccumulateAndScale) {
  const Parameter a = floats({1, 2});
  const Parameter b = floats({3});
  const Gradients first = (a * 2).sum().backward();
  Gradients total;
  EXPECT_TRUE(total.empty());
  total += first;
  total += (a * b).sum().backward();
  expect_values(total.at(a), {5, 5});
  expect_values(total.at(b), {3});
  expect_values((total / 4).at(a), {1.25, 1.25});
  expect_values((2 * total).at(b), {6});
  expect_values((total * Tensor::full({}, 3, on())).at(b), {9});
  expect_values((first + total).at(a), {7, 7});
  expect_values(total.map([](const Tensor& g) { return -g; }).at(a), {-5, -5});
  total += total;
  expect_values(total.at(a), {10, 10});
  expect_values(first.at(a), {2, 2});
}

AUTODIFF_TEST(Gradients, OfMicroBatchesAverageToThoseOfTheBatch) {
  const Parameter w = Tensor::randn({3, 2}, on());
  const Tensor x = Tensor::randn({8, 3}, on());
  const auto gradients_of = [&](const Tensor& rows) { return square(matmul(rows, w)).mean().backward(); };
  const auto compiled = compile(gradients_of);
  Gradients eager_total;
  Gradients compiled_total;
  for (const Tensor& rows : x.chunk(4)) {
    eager_total += gradients_of(rows);
    compiled_total += compiled(rows);
  }
  expect_same((eager_total / 4).at(w), gradients_of(x).at(w));
  expect_same((compiled_total / 4).at(w), gradients_of(x).at(w));
}

AUTODIFF_TEST(Gradients, CanBeSetAndListOldestFirst) {
  const Tensor older = floats({1}).require_grad();
  const Tensor newer = floats({1, 2}).require_grad();
  Gradients gradients;
  gradients.set(newer, floats({0, 0}));
  gradients.set(older, floats({5}));
  gradients.set(newer, floats({6, 7}));
  ASSERT_EQ(gradients.size(), 2U);
  expect_values(gradients.begin()->gradient, {5});
  expect_values(gradients.at(newer), {6, 7});
  expect_error([&] { gradients.set(older, floats({1, 2})); }, {"[1]", "[2]"});
  expect_error([&] { gradients.set(older.detach(), floats({1})); }, {"tracked"});
}

AUTODIFF_TEST(Gradients, AreNotMistakenForThoseOfANewerTensor) {
  const Gradients gradients = (floats({1}).require_grad() * 2).backward();
  for (int i = 0; i < 8; ++i) EXPECT_FALSE(gradients.contains(floats({1}).require_grad()));
}

AUTODIFF_TEST(Detach, CutsOnePathAndSharesTheElements) {
  const Tensor x = floats({3}).require_grad();
  EXPECT_FALSE(x.detach().requires_grad());
  EXPECT_EQ(x.detach().device(), device);
  EXPECT_EQ(x.detach().raw().data(), x.raw().data());
  expect_values((x * (x * x).detach()).backward().at(x), {9});
}

AUTODIFF_TEST(RequireGrad, StartsAfresh) {
  const Tensor x = floats({3}).require_grad();
  const Tensor restart = (x * x).require_grad();
  const Gradients gradients = (restart * 2).backward();
  expect_values(gradients.at(restart), {2});
  EXPECT_FALSE(gradients.contains(x));
}

AUTODIFF_TEST(NoGrad, TracksNothingInItsScope) {
  const Tensor x = floats({3}).require_grad();
  const Parameter w = floats({2});
  ASSERT_TRUE(w.requires_grad());
  {
    const NoGrad outer;
    const std::uint64_t created = graph_stats().created;
    {
      const NoGrad inner;
    }
    EXPECT_FALSE(is_grad_enabled());
    EXPECT_FALSE((x * w).requires_grad());
    EXPECT_FALSE(x.reshape({1, 1}).requires_grad());
    EXPECT_EQ(graph_stats().created, created);
    const EnableGrad again;
    expect_values((x * w).backward().at(w), {3});
  }
  EXPECT_TRUE((x * w).requires_grad());
}

AUTODIFF_TEST(NoGrad, CoversOpsThatHaveNothingToDo) {
  const Tensor x = floats({3}).require_grad();
  const NoGrad guard;
  const std::uint64_t created = graph_stats().created;
  const Tensor y = x.contiguous().cast(DType::f32).to_device(device).reshape({1}) * 2;
  EXPECT_FALSE(y.requires_grad());
  EXPECT_EQ(graph_stats().created, created);
}

AUTODIFF_TEST(NoGrad, StillAllowsABackwardPass) {
  const Tensor x = floats({3}).require_grad();
  const Tensor y = x * x;
  const NoGrad guard;
  expect_values(y.backward().at(x), {6});
  EXPECT_FALSE(is_grad_enabled());
}

AUTODIFF_TEST(Freezing, StopsAParameterButNotWhatFlowsPastIt) {
  const Parameter first = floats({2});
  const Parameter second = floats({5});
  second.freeze();
  EXPECT_TRUE(second.is_frozen());
  EXPECT_FALSE(second.requires_grad());
  const Gradients gradients = (first * second).backward();
  expect_values(gradients.at(first), {5});
  EXPECT_EQ(gradients.size(), 1U);
  second.unfreeze();
  expect_values((first * second).backward().at(second), {2});
}

AUTODIFF_TEST(Hook, SeesTheWholeGradientOncePerPass) {
  const Tensor x = floats({3}).require_grad();
  const Tensor h = x * 2;
  std::vector<double> seen;
  h.register_hook([&](const Tensor& g) { seen.push_back(g.item()); });
  const Tensor y = h * 10 + h;
  expect_values(y.backward({.retain_graph = true}).at(x), {22});
  grad(y * 2, {x});
  EXPECT_EQ(seen, (std::vector<double>{11, 22}));
}

AUTODIFF_TEST(Hook, ReplacesTheGradientInOrderOfRegistration) {
  const Tensor x = floats({3}).require_grad();
  const Tensor h = x * 2;
  h.register_hook([](const Tensor& g) { return g + 1; });
  h.register_hook([](const Tensor& g) { return g * 10; });
  expect_values(grad(h * 5, {h}, {.retain_graph = true})[0], {60});
  expect_values((h * 5).backward().at(x), {120});
}

AUTODIFF_TEST(Hook, OnAParameterLastsUntilRemoved) {
  const Parameter w = floats({3, -3});
  const auto gradient = [&] { return (w * w).sum().backward().at(w); };
  const auto compiled = compile(gradient);
  expect_values(compiled(), {6, -6});
  HookHandle clip = w.register_hook([](const Tensor& g) { return clamp(g, -1, 1); });
  expect_values(gradient(), {1, -1});
  w.assign(floats({0.25, -4}));
  expect_values(gradient(), {0.5, -1});
  expect_values(compiled(), {0.5, -1});
  clip.remove();
  clip.remove();
  expect_values(gradient(), {0.5, -8});
  expect_values(compiled(), {0.5, -8});
}

AUTODIFF_TEST(Hook, MayRemoveItselfOrOutliveItsTensor) {
  const Tensor x = floats({3}).require_grad();
  HookHandle once = (x * 2).register_hook([](const Tensor& g) { return g * 0; });
  once.remove();
  once = x.register_hook([&](const Tensor& g) {
    once.remove();
    return g * 7;
  });
  expect_values((x * 1).backward().at(x), {7});
  expect_values((x * 1).backward().at(x), {1});
}

AUTODIFF_TEST(Hook, IsCheckedLikeAnyGradient) {
  const Tensor x = floats({1, 2}).require_grad();
  expect_error([&] { x.detach().register_hook([](const Tensor&) {}); }, {"register_hook"});
  x.register_hook([](const Tensor& g) { return g.sum(); });
  expect_error([&] { x.sum().backward(); }, {"hook", "[]", "[2]"});
}

AUTODIFF_TEST(ToDevice, CarriesGradientsBack) {
  for (const Device home : {autodiff(Device::cpu()), autodiff(OpLog::over(device.inner()).device())}) {
    const Tensor x = OnDevice{home}.floats({1, 2}).require_grad();
    const Tensor moved = (x * 3).to_device(device);
    const Tensor y = (moved * moved * moved).to_device(home).sum();
    const Tensor dx = grad(y, {x}, {.create_graph = true})[0];
    EXPECT_EQ(dx.device(), home);
    expect_values(dx, {81, 324});
    expect_values(grad(dx.sum(), {x})[0], {162, 324});
  }
}

AUTODIFF_TEST(ToDevice, DropsTheHistoryOffAutodiff) {
  const Tensor x = floats({1, 2}).require_grad();
  const Tensor plain = x.to_device(device.inner());
  EXPECT_FALSE(plain.requires_grad());
  expect_values((plain * x).sum().backward().at(x), {1, 2});
}

AUTODIFF_TEST(Gradients, OfSlicesAreJoinedAtOnce) {
  OpLog& log = OpLog::over(device.inner());
  const Tensor x = Tensor::ones({2, 500}, {.device = autodiff(log.device())}).require_grad();
  Tensor loss = x.sum();
  std::vector<double> expected(1000, 1);
  for (int i = 1; i < 499; i += i % 3 == 0 ? 2 : 1) {
    loss += i * x.narrow(1, i, 1).sum();
    expected[i] = expected[500 + i] = 1 + i;
  }
  expect_values(grad(loss, {x})[0], expected);
  EXPECT_EQ(log.count(OpId::cat), 1);
  EXPECT_EQ(log.count(OpId::slice_put), 0);
}

TEST(Gradients, OfJoinedSlicesAreReleasedLikeAnyOthers) {
  const Tensor x = Tensor::ones({4}, {.device = autodiff(Device::cpu())}).require_grad();
  const std::vector<Tensor> halves = x.chunk(2);
  (halves[0] + halves[1]).sum().backward({.retain_graph = true});
  (halves[0] + halves[1]).sum().backward();
  expect_error([&] { halves[0].sum().backward(); }, {"retain_graph"});
}

AUTODIFF_TEST(Gradients, OfAProductAreSharedOnlyInASquare) {
  const Tensor x = floats({1, 2, 3, 4}, {2, 2}).require_grad();
  expect_values((x * x).sum().backward().at(x), {2, 4, 6, 8});
  expect_values((x * x.transpose(0, 1)).sum().backward().at(x), {2, 6, 4, 8});

  const Tensor twin = x.detach().require_grad();
  const std::vector<Tensor> slopes = grad((x * twin).sum(), {x, twin}, {.create_graph = true});
  expect_values(slopes[1].sum().backward().at(x), {1, 1, 1, 1});

  Parameter w{floats({1, 2})};
  const Tensor earlier = w.value();
  w.assign(floats({10, 20}));
  expect_values((earlier * w.value()).sum().backward().at(w), {11, 22});
}

AUTODIFF_TEST(Gradients, OfSlicesAlongTwoAxesAddUp) {
  const Tensor x = Tensor::zeros({3, 3}, on()).require_grad();
  const Tensor y = x.narrow(0, 0, 1).sum() + 2 * x.narrow(1, 2, 1).sum() + 4 * x.narrow(0, 2, 1).sum();
  expect_values(y.backward().at(x), {1, 1, 3, /**/ 0, 0, 2, /**/ 4, 4, 6});
}

AUTODIFF_TEST(Gradients, OfSlicesAddUpWhereTheyOverlapOrCross) {
  const Tensor x = floats({1, 2, 3, 4, 5, 6}, {2, 3}).require_grad();
  const Tensor loss = square(x.narrow(1, 0, 2)).sum() + square(x.narrow(1, 1, 2)).sum() + square(x[0]).sum() +
                      square(x[1]).sum() + square(x.narrow(1, 2, 1)).sum();
  const Tensor slope = grad(loss, {x}, {.create_graph = true})[0];
  expect_values(slope, {4, 12, 18, 16, 30, 36});
  expect_values(grad(slope.sum(), {x})[0], {4, 6, 6, 4, 6, 6});
}

}  // namespace kindling::test
