#include "kindling/nn/activations.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/ops.hpp"
#include "nn/composite.hpp"
#include "support/backends.hpp"

namespace kindling::test {
namespace {

using X = const Tensor&;

constexpr double selu_scale = 1.0507009873554805;
constexpr double selu_floor = -1.7580993408473766;

struct Row {
  const char* name;
  Tensor (*function)(X);
  double (*reference)(double);
  double left_limit = 0;
  double left_slope = 0;
  double right_slope = 1;
};

double plain_gelu_tanh(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

// clang-format off
const Row rows[] = {
    {"leaky_relu",     [](X x) { return leaky_relu(x); },      [](double x) { return x > 0 ? x : 0.01 * x; }, -inf, 0.01},
    {"leaky_relu 0",   [](X x) { return leaky_relu(x, 0); },   [](double x) { return std::max(x, 0.0); }},
    {"LeakyReLU",      [](X x) { return nn::LeakyReLU{0.5}(x); }, [](double x) { return x > 0 ? x : x / 2; }, -inf, 0.5},
    {"elu",            [](X x) { return elu(x); },             [](double x) { return x > 0 ? x : std::expm1(x); }, -1},
    {"ELU",            [](X x) { return nn::ELU{3}(x); },      [](double x) { return x > 0 ? x : 3 * std::expm1(x); }, -3},
    {"SELU",           [](X x) { return nn::SELU{}(x); },
                       [](double x) { return x > 0 ? selu_scale * x : -selu_floor * std::expm1(x); }, selu_floor, 0, selu_scale},
    {"gelu",           [](X x) { return gelu(x); },            [](double x) { return x / 2 * std::erfc(-x / std::sqrt(2)); }},
    {"GELU",           [](X x) { return nn::GELU{{.approximate = Approximate::tanh}}(x); }, plain_gelu_tanh},
    {"SiLU",           [](X x) { return nn::SiLU{}(x); },      [](double x) { return x / (1 + std::exp(-x)); }},
    {"Mish",           [](X x) { return nn::Mish{}(x); },      [](double x) { return x * std::tanh(std::log1p(std::exp(x))); }},
    {"softplus",       [](X x) { return softplus(x); },        [](double x) { return x > 20 ? x : std::log1p(std::exp(x)); }},
    {"softplus exact", [](X x) { return softplus(x, {.threshold = inf}); }, [](double x) { return std::log1p(std::exp(x)); }},
    {"Softplus",       [](X x) { return nn::Softplus{{.beta = 2, .threshold = 3}}(x); },
                       [](double x) { return x > 1.5 ? x : std::log1p(std::exp(2 * x)) / 2; }},
    {"Hardswish",      [](X x) { return nn::Hardswish{}(x); }, [](double x) { return x * std::clamp(x + 3, 0.0, 6.0) / 6; }},
    {"ReLU",           [](X x) { return nn::ReLU{}(x); },      [](double x) { return std::max(x, 0.0); }},
};
// clang-format on

/// The derivative of `f` of this order, at each element of `at`.
Tensor derivative(Tensor (*f)(X), X at, int order) {
  const Tensor x = at.require_grad();
  Tensor y = f(x);
  for (int i = 0; i < order; ++i) y = grad(y.sum(), {x}, {.create_graph = true})[0];
  return y;
}

}  // namespace

BACKEND_TEST(Activations, MatchTheirDefinitions) {
  const Tensor x = Tensor::linspace(-30, 30, 241, on(DType::f64));
  for (const Row& row : rows) {
    SCOPED_TRACE(row.name);
    std::vector<double> expected = x.to_vector<double>();
    for (double& value : expected) value = row.reference(value);
    expect_values(row.function(x), expected, {1e-13, 1e-14});
    expect_values(row.function(x.cast(DType::f32)), expected);
    expect_values(row.function(floats({NAN}, Shape{})), {NAN});
    EXPECT_EQ(row.function(Tensor::zeros({0, 3}, on())).shape(), Shape({0, 3}));
  }
  expect_same(nn::Sigmoid{}(x), nn::sigmoid(x), exactly);
  expect_same(nn::Tanh{}(x), nn::tanh(x), exactly);
}

AUTODIFF_TEST(Activations, AreSound) {
  for (const Row& row : rows) {
    SCOPED_TRACE(row.name);
    expect_sound(row.function, {floats({-5.3, -2.1, -0.4, 0.3, 1.7, 4.2}, {2, 3})});
  }
}

AUTODIFF_TEST(Activations, ReachTheirLimitsWithFiniteGradients) {
  for (const Row& row : rows) {
    SCOPED_TRACE(row.name);
    const double left = row.left_slope;
    const double right = row.right_slope;
    expect_results(
        row.function, {floats({-inf, -3e38, 3e38, inf})},
        {{row.left_limit, left == 0 ? row.left_limit : -3e38 * left, 3e38 * right, inf}, {left, left, right, right}});
  }
}

AUTODIFF_TEST(Activations, HavePyTorchsGradientsAtKinks) {
  expect_results([](X x) { return leaky_relu(x, 0.2); }, {floats({0})}, {{0}, {0.2}});
  expect_results([](X x) { return elu(x, 3); }, {floats({0})}, {{0}, {3}});
  expect_results(selu, {floats({0})}, {{0}, {-selu_floor}});
  expect_results(hardswish, {floats({-3, 3})}, {{0, 3}, {0, 1}});
  expect_results(prelu, {floats({0}), floats({0.25})}, {{0}, {0.25}, {0}});
}

AUTODIFF_TEST(Activations, ThatAreSmoothHaveEveryDerivativeAtZero) {
  const Tensor zero = floats({0});
  const auto plain_softplus = [](X x) { return softplus(x); };
  expect_values(derivative(plain_softplus, zero, 1), {0.5});
  expect_values(derivative(plain_softplus, zero, 2), {0.25});
  expect_values(derivative(plain_softplus, zero, 4), {-0.125});
  expect_values(derivative(silu, zero, 4), {-0.5});
  expect_values(derivative(mish, zero, 2), {0.64});
}

AUTODIFF_TEST(Prelu, LearnsOneSlopeOrOneForEachChannel) {
  const Tensor x = floats({-1, 2, -3, -4, inf, -6}, {1, 3, 2});
  expect_results(prelu, {x, floats({0.5, 2, -1})}, {{-0.5, 2, -6, -8, inf, 6}, {0.5, 1, 2, 2, 1, -1}, {-1, -7, -6}});
  expect_results(prelu, {floats({-1, 2, -3}), floats({2})}, {{-2, 2, -6}, {2, 1, 2}, {-4}});
  expect_sound(prelu, {Tensor::randn({2, 3, 4}, on()), floats({0.1, -0.7, 1.3})});
  expect_error([&] { prelu(x, floats({1, 2})); }, {"prelu", "[2]", "[1, 3, 2]"});
  expect_error([&] { prelu(floats({1, 2}), floats({1, 2})); }, {"prelu", "[2]"});

  expect_same(nn::PReLU{}.state_dict().get("weight"), floats({0.25}));
  nn::PReLU layer{3, {.init = 0.5}};
  layer.to(device);
  expect_values(layer(x), {-0.5, 2, -1.5, -2, inf, -3});
  expect_error([] { nn::PReLU{-1}; }, {"PReLU", "[-1]"});
}

AUTODIFF_TEST(Glu, GatesTheFirstHalfByTheSecond) {
  const Tensor x = floats({2, 0, inf, -inf}, {2, 2});
  expect_same(glu(x.narrow(0, 0, 1)), floats({1}, {1, 1}));
  expect_same(nn::GLU{0}(x), floats({2, 0}, {1, 2}));
  expect_sound([](X input) { return glu(input, 1); }, {Tensor::randn({3, 4, 2}, on())});
  expect_error([&] { glu(floats({1, 2, 3})); }, {"glu", "[3]", "even"});
  expect_error([&] { glu(x, 2); }, {"glu", "2"});
}

BACKEND_TEST(Activations, RefuseBadInput) {
  expect_error([&] { softplus(floats({1}), {.beta = 0}); }, {"softplus", "beta"});
  expect_error([] { gelu(Tensor()); }, {"gelu", "undefined"});
}

}  // namespace kindling::test
