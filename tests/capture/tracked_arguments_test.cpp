// A plan serves any tracked argument, so it cannot know one's history or hooks. Where they matter, it must refuse.

#include <string_view>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/derivatives.hpp"
#include "kindling/ops.hpp"
#include "kindling/parameter.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"

namespace kindling::test {

AUTODIFF_TEST(TrackedArgument, GivesNoPartOfAGradientThatItsHistoryAddsTo) {
  const Parameter w = floats({3});
  const Tensor x = floats({3}).require_grad();
  const auto by_w = compile([&](const Tensor& h) { return grad(h * w, {w})[0]; });
  const auto by_first = compile([](const Tensor& a, const Tensor& b) { return grad(a * b, {a})[0]; });
  const auto by_second = compile([](const Tensor& a, const Tensor& b) { return grad(a * b, {b})[0]; });
  const Tensor h = x * 2;
  const std::vector<std::string_view> advice{"history", "detach"};
  expect_error([&] { by_w(w * 2); }, advice);
  expect_error([&] { by_first(x, h); }, advice);
  expect_error([&] { by_second(h, x); }, advice);
  expect_error([&] { by_first(h, h * 2); }, advice);
  expect_error([&] { by_second(h * 2, h); }, advice);
  expect_values(by_first(x, h.detach()), {6});
}

AUTODIFF_TEST(TrackedArgument, MayHaveAHistoryThatNoTargetLiesIn) {
  const Parameter w = floats({3});
  const auto by_itself = compile([&](const Tensor& h) { return grad(h * h * w, {h})[0]; });
  const auto by_a_newer_tensor =
      compile([](const Tensor& h) { return jacobian([&](const Tensor& t) { return t * t * h; }, h).flatten(); });
  for (int call = 0; call < 3; ++call) {
    expect_values(by_itself(w * 2), {36});
    expect_values(by_a_newer_tensor(w * 2), {72});
  }
}

AUTODIFF_TEST(TrackedArgument, ThatIsACompiledResultStaysOne) {
  const Parameter w = floats({3});
  const auto scaled = compile([&](const Tensor& t) { return w * t; });
  const auto by_first = compile([](const Tensor& a, const Tensor& b) { return grad(a * b, {a})[0]; });
  expect_error([&] { by_first(scaled(floats({1})), scaled(floats({2}))); }, {"result of a compiled function"});
  expect_values(scaled(scaled(scaled(floats({1})))), {27});
  EXPECT_EQ(scaled.plan_count(), 2U);
}

AUTODIFF_TEST(TrackedArgument, IsNotAlsoReachedByCapture) {
  const Tensor x = floats({3}).require_grad();
  const Tensor h = x * 2;
  const auto by_captured = compile([&](const Tensor& t) { return grad(t * x, {x})[0]; });
  const auto through_captured = compile([&](const Tensor& t) { return grad(t * h, {t})[0]; });
  const auto forward_only = compile([&](const Tensor& t) { return t * x; });
  const std::vector<std::string_view> advice{"argument", "captures"};
  expect_error([&] { by_captured(x); }, advice);
  for (int call = 0; call < 3; ++call) {
    expect_values(by_captured(floats({5}).require_grad()), {5});
    expect_values(through_captured(floats({5}).require_grad()), {6});
    expect_error([&] { by_captured(x); }, advice);
    expect_error([&] { through_captured(x); }, advice);
    expect_values(forward_only(x), {9});
  }
}

AUTODIFF_TEST(TrackedArgument, HasNoHookThatWouldBeSkipped) {
  const auto slope = compile([](const Tensor& t) { return (t * t).backward().at(t); }, {.recheck = Recheck::never});
  const auto square = compile([](const Tensor& t) { return t * t; });
  const auto tenfold = [](const Tensor& g) { return g * 10; };
  const Tensor x = floats({3}).require_grad();
  expect_values(slope(x), {6});
  HookHandle hook = x.register_hook(tenfold);
  expect_error([&] { slope(x); }, {"argument", "hook", "Parameter"});
  expect_values(square(x), {9});
  hook.remove();
  expect_values(slope(x), {6});

  const Parameter w = x;
  w.register_hook(tenfold);
  expect_values(slope(w), {60});
}

}  // namespace kindling::test
