// `Linear` and dropout.

#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/modes.hpp"
#include "kindling/nn/dropout.hpp"
#include "kindling/nn/linear.hpp"
#include "kindling/ops.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"

namespace kindling::test {
namespace {

using Numbers = std::vector<double>;

/// The output of a linear layer, and for the output gradient `g` the gradients of `x`, `w` and `b`.
std::array<Numbers, 4> plain_linear(const Numbers& x, const Numbers& w, const Numbers& b, const Numbers& g) {
  const std::size_t outputs = b.size();
  const std::size_t inputs = w.size() / outputs;
  std::array results{Numbers(g.size()), Numbers(x.size()), Numbers(w.size()), Numbers(b.size())};
  auto& [y, dx, dw, db] = results;
  for (std::size_t at = 0; at < y.size(); ++at) {
    const std::size_t row = at / outputs;
    const std::size_t column = at % outputs;
    y[at] = b[column];
    db[column] += g[at];
    for (std::size_t i = 0; i < inputs; ++i) {
      y[at] += x[(row * inputs) + i] * w[(column * inputs) + i];
      dx[(row * inputs) + i] += g[at] * w[(column * inputs) + i];
      dw[(column * inputs) + i] += g[at] * x[(row * inputs) + i];
    }
  }
  return results;
}

std::vector<Tensor> linear_and_gradients(const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& g,
                                         bool with_bias) {
  const std::vector<Tensor> leaves{input.require_grad(), weight.require_grad(), bias.require_grad()};
  const Tensor y = nn::linear(leaves[0], leaves[1], with_bias ? std::optional(leaves[2]) : std::nullopt);
  std::vector<Tensor> results = grad(y, leaves, {.grad_output = g, .allow_unused = !with_bias});
  results.insert(results.begin(), y);
  return results;
}

/// The operands are small whole numbers, so every way of summing gives the same answer.
void expect_plain_linear(const Tensor& x, const Tensor& w, const Tensor& b) {
  SCOPED_TRACE(to_string(x.shape()) + " by " + to_string(w.shape()) + ", " + to_string(x.dtype()));
  const Shape output_shape = x.shape().replace(x.dim() - 1, x.dim(), b.shape());
  const Tensor g = Tensor::randint(-2, 3, output_shape, {x.dtype(), x.device()});
  for (const bool with_bias : {true, false}) {
    auto expected = plain_linear(x.to_vector<double>(), w.to_vector<double>(), (b * int{with_bias}).to_vector<double>(),
                                 g.to_vector<double>());
    if (!with_bias) expected[3].assign(expected[3].size(), 0);
    const auto expect_results = [&](const std::vector<Tensor>& results) {
      EXPECT_EQ(results[0].shape(), output_shape);
      EXPECT_EQ(results[0].dtype(), x.dtype());
      for (std::size_t i = 0; i < expected.size(); ++i) expect_values(results[i], expected[i], exactly);
    };
    expect_results(linear_and_gradients(x, w, b, g, with_bias));
    expect_results(compile(linear_and_gradients)(x, w, b, g, with_bias));
    const Decompose guard;
    expect_results(linear_and_gradients(x, w, b, g, with_bias));
  }
}

}  // namespace

AUTODIFF_TEST(Linear, MatchesPlainLoopsOnAwkwardShapes) {
  const auto whole = [&](const Shape& shape) { return Tensor::randint(-3, 4, shape, on()); };
  for (const Shape& x : {Shape{1, 1}, {5}, {1, 300}, {7, 3}, {2, 3, 17}, {130, 65}, {0, 4}, {3, 0}}) {
    for (const int outputs : {1, 10, 67}) expect_plain_linear(whole(x), whole({outputs, x[-1]}), whole({outputs}));
  }
}

AUTODIFF_TEST(Linear, MatchesPlainLoopsOnViewsAndOtherDtypes) {
  for (const DType dtype : {DType::f32, DType::f64, DType::bf16, DType::f16}) {
    const Tensor big = Tensor::randint(-3, 4, {12, 12}, on(dtype));
    expect_plain_linear(big.narrow(1, 1, 5).transpose(), big.narrow(0, 1, 3), big[1].narrow(0, 1, 3));
    expect_plain_linear(big.narrow(1, 1, 7), big.narrow(0, 2, 7).transpose(), big.index({Slice{}, 3}));
    expect_plain_linear(big[3].expand({4, 12}), big.flip({0, 1}), big[0][0].expand({12}));
  }
}

BACKEND_TEST(Linear, RefusesShapesThatDoNotFit) {
  const Tensor w = Tensor::ones({3, 4}, on());
  expect_error([&] { nn::linear(Tensor::ones({2, 5}, on()), w); }, {"linear", "[2, 5]", "[3, 4]"});
  expect_error([&] { nn::linear(Tensor::ones({6, 2, 5}, on()), w); }, {"linear", "[6, 2, 5]", "[3, 4]"});
  expect_error([&] { nn::linear(Tensor::ones({}, on()), w); }, {"linear", "[]"});
  expect_error([&] { nn::linear(w, w[0]); }, {"linear", "[4]"});
  expect_error([&] { nn::linear(w, w, w[0]); }, {"linear", "bias", "[4]"});
  expect_error([] { nn::Linear(-1, 2); }, {"-1"});
}

TEST(Linear, StartsUniformWithinItsBound) {
  manual_seed(0);
  const nn::Linear layer(25, 400);
  EXPECT_EQ(layer.weight.shape(), (Shape{400, 25}));
  for (const Parameter& p : layer.parameters()) {
    EXPECT_LE(abs(p).max().item<float>(), 0.2F);
    EXPECT_NEAR(p.mean().item(), 0, 0.02);
    EXPECT_NEAR(p.stddev().item(), 0.2 / std::sqrt(3), 0.01);
  }
  manual_seed(0);
  expect_same(nn::Linear(25, 400).weight, layer.weight, exactly);
  EXPECT_EQ(nn::Linear(2, 3, {.bias = false}).parameters().size(), 1U);
  EXPECT_TRUE(isfinite(nn::Linear(0, 3)(Tensor::zeros({2, 0}))).all().item());
}

BACKEND_TEST(Linear, AppliesItsOwnParameters) {
  nn::Linear layer(2, 1);
  layer.to(device);
  layer.weight.assign(floats({1, 10}, {1, 2}));
  layer.parameters().at(1).assign(floats({100}));
  expect_same(layer(floats({1, 2, 3, 4}, {2, 2})), floats({121, 143}, {2, 1}));
}

BACKEND_TEST(Dropout, ZeroesAShareAndScalesTheRest) {
  const Tensor x = Tensor::rand({20'000}, on()) + 1;
  for (const double p : {0.1, 0.5, 0.9}) {
    const Tensor y = nn::dropout(x, p);
    EXPECT_NEAR((y == 0).to_float().mean().item(), p, 0.015);
    expect_same(y, where(y == 0, 0, x / (1 - p)));
  }
}

BACKEND_TEST(Dropout, DrawsOneMaskForOneSeedOnEveryDeviceAndDtype) {
  const BoolTensor expected = nn::dropout(Tensor::ones({3, 33})) == 0;
  for (const DType dtype : {DType::f32, DType::bf16}) {
    manual_seed(0);
    const Tensor y = nn::dropout(Tensor::ones({}, on(dtype)).expand({3, 33}));
    EXPECT_EQ(y.dtype(), dtype);
    expect_same(y == 0, expected);
  }
}

BACKEND_TEST(Dropout, DrawsNothingWhenIdle) {
  const Tensor x = floats({1, 2, 3});
  nn::Dropout layer(0.9);
  layer.eval();
  for (const Tensor& y : {layer(x), nn::dropout(x, 0.9, false), nn::dropout(x, 0)}) expect_same(y, x, exactly);
  EXPECT_EQ(default_generator().position().counter, 0U);
}

AUTODIFF_TEST(Dropout, PassesGradientsThroughItsMask) {
  const Tensor x = Tensor::ones({100}, on()).require_grad();
  for (const double p : {0.3, 1.0}) {
    const Tensor y = nn::Dropout(p)(x);
    expect_same(y.sum().backward().at(x), y);
    EXPECT_EQ((y == 0).all().item(), p == 1);
  }
}

TEST(Dropout, RefusesWhatIsNoProbability) {
  for (const double p : {-0.1, 1.5, double{NAN}}) {
    expect_error([&] { nn::dropout(Tensor::ones({1}), p, false); }, {"ropout", "0", "1"});
    expect_error([&] { const nn::Dropout layer(p); }, {"ropout", "0", "1"});
  }
}

}  // namespace kindling::test
