// Derivatives of whole functions and of higher order, and the checks against finite differences.

#include "kindling/derivatives.hpp"

#include <cmath>
#include <sstream>
#include <tuple>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/custom_gradient.hpp"
#include "kindling/gradcheck.hpp"
#include "kindling/modes.hpp"
#include "kindling/nn/linear.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/ops.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"

namespace kindling::test {
namespace {

Tensor a_squared_b(const Tensor& a, const Tensor& b) { return a * a * b; }

/// The gradient of `y.sum()`, ready to be differentiated again.
Tensor derivative(const Tensor& y, const Tensor& x) { return grad(y.sum(), {x}, {.create_graph = true})[0]; }

/// `x * x`, with a gradient that is off by `error`.
Tensor miscounted_square(const Tensor& x, const Tensor& error) {
  return custom_gradient(x * x, {x}, [=](const Tensor& g) { return std::vector{g * (2 * x + error)}; });
}

}  // namespace

AUTODIFF_TEST(HigherOrder, PolynomialToTheFourth) {
  const Tensor x = floats({2, -1}).require_grad();
  Tensor y = x * x * x * x * x;
  for (const std::vector<double>& expected : {std::vector{80.0, 5.0}, {160, -20}, {240, 60}, {240, -120}}) {
    y = derivative(y, x);
    expect_values(y, expected);
  }
}

AUTODIFF_TEST(HigherOrder, ThirdDerivativesEagerAndCompiled) {
  const auto third = [](const Tensor& at) {
    const Tensor x = at.require_grad();
    return derivative(derivative(derivative(exp(x) * sin(x) + tanh(x), x), x), x).detach();
  };
  const auto exact = [](double x) {
    const double t = std::tanh(x);
    return 2 * std::exp(x) * (std::cos(x) - std::sin(x)) + (1 - t * t) * (6 * t * t - 2);
  };
  const auto compiled = compile(third);
  for (const double x : {0.3, -1.2, 2.0}) {
    expect_values(third(floats({x}, {}, DType::f64)), {exact(x)}, {1e-12, 1e-12});
    expect_values(compiled(floats({x}, {}, DType::f64)), {exact(x)}, {1e-12, 1e-12});
  }
}

AUTODIFF_TEST(HigherOrder, CrossEntropyOfTwoClassesIsSoftplus) {
  const Tensor z = floats({0.7}).require_grad();
  const double s = 1 / (1 + std::exp(-0.7));
  Tensor y = nn::cross_entropy(cat({floats({0}), z}).reshape({1, 2}), ints({0}));
  for (const double expected : {s, s * (1 - s), s * (1 - s) * (1 - 2 * s), s * (1 - s) * (1 - 6 * s + 6 * s * s)}) {
    y = derivative(y, z);
    expect_values(y, {expected});
  }
}

AUTODIFF_TEST(HigherOrder, RunsAHookBeforeACoarseOpOnce) {
  const Tensor logits = floats({0, 0}, {1, 2}).require_grad();
  logits.register_hook([](const Tensor& g) { return g * 10; });
  expect_values(nn::cross_entropy(logits, ints({0})).backward({.create_graph = true}).at(logits), {-5, 5});
}

AUTODIFF_TEST(HigherOrder, CoarseOpsAgreeWithTheirPrimitives) {
  const Tensor x = Tensor::randn({5, 3}, on()).require_grad();
  const Tensor w = Tensor::randn({4, 3}, on()).require_grad();
  const Tensor b = Tensor::randn({4}, on()).require_grad();
  const IntTensor labels = ints({0, 3, 1, 1, 2});
  const Tensor logits = matmul(x, w.transpose()) + b;
  Tensor by_hand = (logits.logsumexp(1, true) - logits.gather(1, labels.unsqueeze(1))).mean();
  Tensor coarse = nn::cross_entropy(nn::linear(x, w, b), labels);
  for (const Tensor& input : {w, x, b, w}) {
    const Tensor direction = randn_like(input);
    by_hand = derivative(by_hand, input) * direction;
    coarse = derivative(coarse, input) * direction;
    expect_same(coarse, by_hand, {1e-4, 1e-5});
  }
}

AUTODIFF_TEST(HigherOrder, CrossEntropyWithEveryOptionPassesBothChecks) {
  const Tensor weight = floats({0.5, 2, 1}, {3}, DType::f64);
  for (const Reduction reduction : {Reduction::none, Reduction::mean, Reduction::sum}) {
    const auto loss = [&](const Tensor& logits) {
      return nn::cross_entropy(logits, ints({2, 7, 0}), {weight, 7, reduction, 0.2});
    };
    EXPECT_TRUE(gradcheck(loss, {Tensor::randn({3, 3}, on())}));
    EXPECT_TRUE(gradgradcheck(loss, {Tensor::randn({3, 3}, on())}));
  }
}

BACKEND_TEST(Vjp, GivesTheOutputAndAGradientForEachInput) {
  const auto [output, gradients] = vjp(a_squared_b, {floats({1, 2}), floats({3})}, floats({1, 10}));
  expect_values(output, {3, 12});
  ASSERT_EQ(gradients.size(), 2U);
  expect_same(gradients[0], floats({6, 120}));
  expect_same(gradients[1], floats({41}));
  EXPECT_EQ(output.device(), device);
  EXPECT_EQ(gradients[0].device(), device);
  EXPECT_FALSE(output.requires_grad() || gradients[0].requires_grad());
}

BACKEND_TEST(Vjp, TellsApartTwoUsesOfOneTensor) {
  const Tensor x = device.is_autodiff() ? floats({3}).require_grad() : floats({3});
  for (const bool create_graph : {false, true}) {
    const Vjp result = vjp(a_squared_b, {x, x}, floats({1}), {create_graph});
    expect_values(result.gradients[0], {18});
    expect_values(result.gradients[1], {9});
    expect_values(vjp([&](const Tensor& a) { return a * x; }, {x}, floats({1}), {create_graph}).gradients[0], {3});
  }
}

BACKEND_TEST(Jvp, GivesTheOutputAndItsTangent) {
  const auto [output, tangent] = jvp(a_squared_b, {floats({1, 2}), floats({3})}, {floats({1, 10}), floats({100})});
  expect_values(output, {3, 12});
  expect_same(tangent, floats({106, 520}));
  EXPECT_EQ(tangent.device(), device);
}

BACKEND_TEST(Jacobian, HasTheOutputsAxesThenTheInputs) {
  const Tensor m = floats({1, 2, 3, 4, 5, 6}, {2, 3});
  expect_same(jacobian([&](const Tensor& x) { return matmul(m, x); }, floats({7, 8, 9})), m);
  expect_same(jacobian([](const Tensor& x) { return (x * x).sum(0); }, floats({1, 2, 3, 4}, {2, 2})),
              floats({2, 0, 6, 0, 0, 4, 0, 8}, {2, 2, 2}));
  expect_same(jacobian([](const Tensor& x) { return x * x; }, Tensor::full({}, 3, on())), Tensor::full({}, 6, on()));
  EXPECT_EQ(jacobian([](const Tensor& x) { return x.narrow(0, 0, 0); }, floats({1, 2})).shape(), (Shape{0, 2}));

  const std::vector<Tensor> both = jacobian(a_squared_b, std::vector{floats({1, 2}), floats({3})});
  ASSERT_EQ(both.size(), 2U);
  expect_same(both[0], floats({6, 0, 0, 12}, {2, 2}));
  expect_same(both[1], floats({1, 4}, {2, 1}));
}

BACKEND_TEST(Hessian, OfAQuadraticFormIsItsSymmetrisedMatrix) {
  const Tensor m = floats({1, 2, 3, 4}, {2, 2});
  expect_same(hessian([&](const Tensor& x) { return dot(x, matmul(m, x)); }, floats({5, 6})), m + m.transpose());
  expect_same(hessian([](const Tensor& x) { return x.prod(); }, floats({2, 3}, {1, 2})),
              floats({0, 1, 1, 0}, {1, 2, 1, 2}));
}

BACKEND_TEST(Derivatives, AreZeroWhereNothingDepends) {
  const Tensor x = floats({1, 2});
  const auto constant = [&](const Tensor& /*unused*/) { return floats({5, 6}); };
  const auto first = [](const std::vector<Tensor>& inputs) { return inputs[0] * 2; };
  expect_same(vjp(constant, {x}, x).gradients[0], floats({0, 0}));
  expect_same(vjp(first, {x, x}, x).gradients[1], floats({0, 0}));
  expect_same(jvp(constant, {x}, {x}).tangent, floats({0, 0}));
  expect_same(jvp(first, {x, x}, {x, x}).tangent, floats({2, 4}));
  expect_same(jacobian(constant, x), Tensor::zeros({2, 2}, on()));
  expect_same(hessian([](const Tensor& t) { return (t * 3).sum(); }, x), Tensor::zeros({2, 2}, on()));
}

BACKEND_TEST(Derivatives, WorkUnderNoGrad) {
  const NoGrad guard;
  expect_values(hessian([](const Tensor& x) { return x * x * x; }, floats({2})), {12});
  expect_values(jvp([](const Tensor& x) { return x * x; }, {floats({2})}, {floats({3})}).tangent, {12});
}

BACKEND_TEST(Derivatives, WorkInsideCompile) {
  const auto all = compile([](const Tensor& x, const Tensor& v) {
    const auto cube = [](const Tensor& t) { return t * t * t; };
    return std::vector{vjp(cube, {x}, v).gradients[0], jvp(cube, {x}, {v}).tangent, jacobian(cube, x),
                       hessian([&](const Tensor& t) { return cube(t).sum(); }, x)};
  });
  for (const double a : {1.0, 2.0, -3.0}) {
    const std::vector<Tensor> results = all(floats({a, 1}), floats({10, a}));
    expect_values(results[0], {30 * a * a, 3 * a});
    expect_values(results[1], {30 * a * a, 3 * a});
    expect_values(results[2], {3 * a * a, 0, 0, 3});
    expect_values(results[3], {6 * a, 0, 0, 6});
  }
}

AUTODIFF_TEST(Derivatives, CanBeDifferentiatedInTurn) {
  const Tensor x = floats({2}).require_grad();
  const Parameter w = floats({5});
  const auto f = [&](const Tensor& t) { return w * t * t * t; };
  const DerivativeOptions tracked{.create_graph = true};
  for (const Tensor& slope : {vjp(f, {x}, floats({1}), tracked).gradients[0],
                              jvp(f, {x}, {floats({1})}, tracked).tangent, jacobian(f, x, tracked)}) {
    const Gradients gradients = slope.backward();
    expect_values(gradients.at(x), {60});
    expect_values(gradients.at(w), {12});
  }
  expect_values(hessian(f, x, tracked).backward().at(x), {30});
  expect_values(jacobian([&](const Tensor& t) { return hessian(f, t, tracked); }, x), {30});
}

BACKEND_TEST(Derivatives, RefuseArgumentsThatDoNotFit) {
  const Tensor x = floats({1, 2});
  const auto twice = [](const Tensor& t) { return t * 2; };
  expect_error([&] { vjp(twice, {x}, floats({1, 2, 3})); }, {"vjp", "[2]", "[3]"});
  expect_error([&] { jvp(twice, {x}, {floats({1, 2, 3})}); }, {"jvp", "[2]", "[3]"});
  expect_error([&] { jvp(twice, {x}, {x, x}); }, {"jvp", "1", "2"});
  expect_error([&] { hessian(twice, x); }, {"hessian", "[2]"});
  expect_error([&] { vjp(twice, {x, x}, x); }, {"1", "2"});
}

BACKEND_TEST(Gradcheck, PassesRightGradientsInDoublePrecision) {
  const auto f = [](const Tensor& a, const Tensor& b) {
    EXPECT_EQ(a.dtype(), DType::f64);
    return tanh(matmul(a, b));
  };
  const std::vector<Tensor> inputs{Tensor::randn({2, 3}, on()).transpose(), Tensor::randn({2}, on())};
  EXPECT_TRUE(gradcheck(f, inputs));
  EXPECT_TRUE(gradgradcheck(f, inputs));
}

BACKEND_TEST(Gradcheck, TakesTensorsOfAnyRank) {
  const auto f = [](const Tensor& x) { return sin(x); };
  const Tensor x = Tensor::randn({1, 2, 1, 1, 1, 1, 2, 1}, on());
  EXPECT_TRUE(gradcheck(f, {x}));
  EXPECT_TRUE(gradgradcheck(f, {x}));
}

BACKEND_TEST(Gradcheck, ReportsTheWorstElement) {
  const Tensor error = floats({0, 0.1, 0, 0, 3, 0.2}, {2, 3}, DType::f64);
  const auto f = [&](const Tensor& a, const Tensor& b) { return (a + miscounted_square(b, error)).transpose(); };
  const std::vector<Tensor> inputs{floats({1}), floats({1, 2, 3, 4, 5, 6}, {2, 3})};
  const GradcheckResult result = gradcheck(f, inputs);
  EXPECT_FALSE(result);
  EXPECT_EQ(result.input, 1U);
  EXPECT_EQ(result.input_element, 4);
  EXPECT_EQ(result.output_element, 3);
  EXPECT_NEAR(result.analytic, 13, 1e-9);
  EXPECT_NEAR(result.numeric, 10, 1e-6);
  std::ostringstream printed;
  printed << result;
  EXPECT_EQ(printed.str(), result.message);
  EXPECT_NE(result.message.find("13"), std::string::npos) << result;

  EXPECT_TRUE(gradcheck(f, inputs, {.atol = 3.1}));
  EXPECT_FALSE(gradcheck(f, inputs, {.atol = 2.9}));
  EXPECT_TRUE(gradcheck(f, inputs, {.rtol = 0.31}));
}

BACKEND_TEST(Gradcheck, FailsAMissingOrNanGradient) {
  const Tensor x = floats({1, 2});
  EXPECT_FALSE(gradcheck([](const Tensor& t) { return t.detach() * 2; }, {x}));
  const GradcheckResult result = gradcheck([&](const Tensor& t) { return miscounted_square(t, x * NAN); }, {x});
  EXPECT_FALSE(result);
  EXPECT_TRUE(std::isnan(result.analytic));
}

BACKEND_TEST(Gradcheck, FailsARuleThatIsRightOnlyForUniformGradients) {
  const auto reversed = [](const Tensor& x) {
    return custom_gradient(x.flip(0), {x}, [](const Tensor& g) { return std::vector{g}; });
  };
  EXPECT_FALSE(gradcheck(reversed, {floats({1, 2, 3})}));
}

BACKEND_TEST(Gradgradcheck, CatchesABackwardThatDropsItsHistory) {
  const auto f = [](const Tensor& x) {
    return custom_gradient(x * x, {x}, [=](const Tensor& g) { return std::vector{g * 2 * x.detach()}; });
  };
  EXPECT_TRUE(gradcheck(f, {floats({1, 2})}));
  const GradcheckResult result = gradgradcheck(f, {floats({1, 2})});
  EXPECT_FALSE(result);
  EXPECT_EQ(result.input, 0U);
  EXPECT_EQ(result.input_element, result.output_element);
  EXPECT_EQ(result.analytic, 0);
}

}  // namespace kindling::test
