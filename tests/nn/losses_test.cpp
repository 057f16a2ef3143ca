#include "kindling/nn/losses.hpp"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/modes.hpp"
#include "kindling/ops.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"

namespace kindling::test {
namespace {

using Numbers = std::vector<double>;
using Options = nn::CrossEntropyOptions;

constexpr double infinity = std::numeric_limits<double>::infinity();

struct Expected {
  Numbers loss;
  Numbers gradient;
};

/// PyTorch's definition, and its gradient for the output gradient `g`, for finite logits [n, classes, …].
Expected plain_cross_entropy(const Tensor& logits, const IntTensor& targets, const Options& options, const Numbers& g) {
  const Numbers z = logits.to_vector<double>();
  const std::vector<std::int64_t> labels = targets.to_vector();
  const std::size_t classes = logits.size(logits.dim() == 1 ? 0 : 1);
  const std::size_t inner = logits.dim() <= 2 ? 1 : labels.size() / logits.size(0);
  const Numbers weight = options.weight ? options.weight->to_vector<double>() : Numbers(classes, 1);
  double divisor = options.reduction == Reduction::mean ? 0 : 1;
  for (const std::int64_t label : labels) {
    if (options.reduction == Reduction::mean && label != options.ignore_index) divisor += weight[label];
  }

  Expected expected{Numbers(g.size()), Numbers(z.size())};
  for (std::size_t i = 0; i < labels.size(); ++i) {
    if (labels[i] == options.ignore_index) continue;
    const std::size_t slot = options.reduction == Reduction::none ? i : 0;
    const auto at = [&](std::size_t c) { return (((i / inner * classes) + c) * inner) + (i % inner); };
    const auto share = [&](std::size_t c) {
      const double hard = std::cmp_equal(c, labels[i]) ? 1 - options.label_smoothing : 0;
      return (hard + (options.label_smoothing / static_cast<double>(classes))) * weight[c] / divisor;
    };
    double total = 0;
    double shares = 0;
    for (std::size_t c = 0; c < classes; ++c) {
      total += std::exp(z[at(c)]);
      shares += share(c);
    }
    for (std::size_t c = 0; c < classes; ++c) {
      expected.loss[slot] += share(c) * (std::log(total) - z[at(c)]);
      expected.gradient[at(c)] = g[slot] * ((shares * std::exp(z[at(c)]) / total) - share(c));
    }
  }
  return expected;
}

/// Checks loss and gradient as a kernel, compiled and decomposed.
void expect_cross_entropy(const Tensor& logits, const IntTensor& targets, const Options& options, const Tensor& g,
                          const Expected& expected, Tolerance tolerance = {}, Here here = {}) {
  const auto f = [&](const Tensor& input, const IntTensor& labels) {
    const Tensor z = input.require_grad();
    const Tensor loss = nn::cross_entropy(z, labels, options);
    return std::pair{loss, loss.backward({.grad_output = g}).at(z)};
  };
  const auto expect_results = [&](const char* how, const std::pair<Tensor, Tensor>& results) {
    SCOPED_TRACE(how);
    EXPECT_EQ(results.first.shape(), options.reduction == Reduction::none ? targets.shape() : Shape{});
    EXPECT_EQ(results.first.dtype(), logits.dtype());
    expect_values(results.first, expected.loss, tolerance, here);
    expect_values(results.second, expected.gradient, tolerance, here);
  };
  expect_results("eager", f(logits, targets));
  expect_results("compiled", compile(f)(logits, targets));
  expect_values(nn::cross_entropy(logits, targets, options), expected.loss, tolerance, here);
  const Decompose guard;
  expect_results("decomposed", f(logits, targets));
}

void expect_mean_cross_entropy(const Tensor& logits, const IntTensor& targets, const Options& options,
                               const Expected& expected, Here here = {}) {
  expect_cross_entropy(logits, targets, options, Tensor::ones({}, {.device = logits.device()}), expected, {}, here);
}

void expect_plain_cross_entropy(const Tensor& logits, const IntTensor& targets, const Options& options,
                                Tolerance tolerance = {}) {
  SCOPED_TRACE(testing::Message() << logits.shape() << ' ' << logits.dtype() << ", reduction "
                                  << static_cast<int>(options.reduction) << ", smoothing " << options.label_smoothing
                                  << (options.weight ? ", weighted" : ""));
  const Shape shape = options.reduction == Reduction::none ? targets.shape() : Shape{};
  const Tensor g = Tensor::rand(shape, {logits.dtype(), logits.device()}) + 0.5;
  expect_cross_entropy(logits, targets, options, g,
                       plain_cross_entropy(logits, targets, options, g.to_vector<double>()), tolerance);
}

}  // namespace

AUTODIFF_TEST(CrossEntropy, MatchesItsDefinitionWithEveryOption) {
  const Tensor logits = Tensor::randn({9, 5}, on()) * 3;
  const IntTensor targets = ints({0, 4, 2, 2, 1, 3, 4, 0, 2});
  for (const Reduction reduction : {Reduction::none, Reduction::mean, Reduction::sum}) {
    for (const std::optional<Tensor>& weight : {std::optional<Tensor>(), std::optional(floats({0.5, 0, 1, 2, 3}))}) {
      for (const double smoothing : {0.0, 0.2, 1.0}) {
        expect_plain_cross_entropy(logits, targets, {weight, -100, reduction, smoothing});
        expect_plain_cross_entropy(logits, targets, {weight, 2, reduction, smoothing});
      }
    }
  }
}

AUTODIFF_TEST(CrossEntropy, MatchesItsDefinitionOnAwkwardShapes) {
  for (const Shape& shape :
       {Shape{7}, {1, 1}, {3, 2}, {1, 17}, {33, 31}, {5, 33}, {1031, 10}, {2, 5003}, {0, 4}, {2, 3, 5}, {2, 4, 1, 3}}) {
    const int axis = shape.size() == 1 ? 0 : 1;
    const Tensor logits = Tensor::randn(shape, on()) * 2;
    const IntTensor targets = IntTensor::randint(0, shape[axis], shape.replace(axis, axis + 1, {}), on());
    const IntTensor some_ignored = where(BoolTensor::bernoulli(targets.shape(), 0.3, on()), -100, targets);
    const Tensor weight = Tensor::rand({shape[axis]}, on()) + 0.5;
    expect_plain_cross_entropy(logits, targets, {});
    expect_plain_cross_entropy(logits, some_ignored, {.weight = weight, .label_smoothing = 0.1});
    expect_plain_cross_entropy(logits, some_ignored, {.reduction = Reduction::none});
  }
}

AUTODIFF_TEST(CrossEntropy, MatchesItsDefinitionOnViewsAndOtherDtypes) {
  const Tensor big = Tensor::randn({8, 8}, on());
  const IntTensor labels = ints({0, 2, 1, 1, 2, 0, 1, 2});
  const Options options{.weight = abs(big.index({Slice{0, 3}, 0})).flip(0), .label_smoothing = 0.1};
  expect_plain_cross_entropy(big.narrow(0, 1, 3).transpose(), labels.flip(0), options);
  expect_plain_cross_entropy(big.narrow(1, 2, 3), labels[1].expand({8}), options);
  for (const DType dtype : {DType::u8, DType::i8, DType::i32, DType::u64}) {
    expect_plain_cross_entropy(big, labels.cast(dtype), {});
  }
  expect_plain_cross_entropy(big.cast(DType::f64), labels, {.label_smoothing = 0.1}, {1e-12, 1e-14});
  expect_plain_cross_entropy(big.cast(DType::bf16), labels, {}, {0x1p-6, 1e-6});
  expect_plain_cross_entropy(big.cast(DType::f16), labels, {}, {0x1p-9, 1e-6});
}

AUTODIFF_TEST(CrossEntropy, AveragesOverKeptTargets) {
  expect_mean_cross_entropy(floats({0, 0, 0, 0, 9, 1, 1, 1}, {2, 4}), ints({1, 3}), {.ignore_index = 3},
                            {{1.386294}, {0.25, -0.75, 0.25, 0.25, 0, 0, 0, 0}});
  expect_mean_cross_entropy(floats({1, 2}, {1, 2}), ints({-100}), {}, {{0}, {0, 0}});
  expect_mean_cross_entropy(floats({1, 2}, {1, 2}), ints({0}), {.weight = floats({0, 1})}, {{0}, {0, 0}});
}

AUTODIFF_TEST(CrossEntropy, IsNotPoisonedByWhatItIgnores) {
  for (const double junk : {-infinity, infinity, double{NAN}}) {
    expect_mean_cross_entropy(floats({0, 0, junk, junk}, {2, 2}), ints({0, -100}), {}, {{0.693147}, {-0.5, 0.5, 0, 0}});
  }
  const Tensor masked = floats({0, 0, -infinity}, {1, 3});
  expect_mean_cross_entropy(masked, ints({0}), {}, {{0.693147}, {-0.5, 0.5, 0}});
  expect_mean_cross_entropy(masked, ints({2}), {.weight = floats({1, 1, 0})}, {{0}, {0, 0, 0}});
  expect_mean_cross_entropy(masked, ints({0}), {.weight = floats({1, 1, 0}), .label_smoothing = 0.3},
                            {{0.9 * 0.693147}, {-0.35, 0.35, 0}});
}

AUTODIFF_TEST(CrossEntropy, IsStableForLargeLogitsAndKeepsNan) {
  expect_mean_cross_entropy(floats({1000, -1000}, {1, 2}), ints({1}), {}, {{2000}, {1, -1}});
  expect_mean_cross_entropy(floats({-30000, -30000}, {1, 2}), ints({1}), {}, {{0.693147}, {0.5, -0.5}});
  expect_mean_cross_entropy(floats({0, -infinity}, {1, 2}), ints({1}), {}, {{infinity}, {1, -1}});
  expect_mean_cross_entropy(floats({0, NAN}, {1, 2}), ints({0}), {}, {{NAN}, {NAN, NAN}});
}

AUTODIFF_TEST(CrossEntropy, GivesItsWeightsNoGradient) {
  const Tensor logits = floats({1, 2}, {1, 2}).require_grad();
  const Tensor weight = floats({1, 2}).require_grad();
  EXPECT_EQ(nn::cross_entropy(logits, ints({0}), {.weight = weight}).backward().size(), 1U);
  const Decompose guard;
  EXPECT_EQ(nn::cross_entropy(logits, ints({0}), {.weight = weight}).backward().size(), 1U);
}

BACKEND_TEST(CrossEntropy, RefusesWhatDoesNotFit) {
  const Tensor logits = Tensor::zeros({2, 3}, on());
  for (const DType dtype : {DType::f32, DType::f64}) {
    expect_error([&] { nn::cross_entropy(logits.cast(dtype), ints({0, 3})).item(); }, {"cross_entropy", "3"});
    expect_error([&] { nn::cross_entropy(logits.cast(dtype), ints({-1, 0})).item(); }, {"cross_entropy", "-1"});
  }
  expect_error([&] { nn::cross_entropy(logits, ints({0, 1, 2})); }, {"cross_entropy", "[2, 3]", "[3]"});
  expect_error([&] { nn::cross_entropy(logits, ints({0, 1}, {2, 1})); }, {"cross_entropy", "[2, 3]", "[2, 1]"});
  expect_error([&] { nn::cross_entropy(logits.sum(), ints({0})); }, {"cross_entropy", "[]"});
  expect_error([&] { nn::cross_entropy(logits, ints({0, 1}), {.weight = floats({1, 1})}); }, {"weight", "[2]", "3"});
  expect_error([&] { nn::cross_entropy(logits, ints({0, 1}), {.label_smoothing = 1.5}); }, {"label_smoothing", "1.5"});
}

AUTODIFF_TEST(MseLoss, ReducesAsAskedAndReachesBothSides) {
  const Tensor input = floats({1, 2, 3, 4}, {2, 2}).require_grad();
  const Tensor target = floats({1, 0, 6, 5}, {2, 2}).require_grad();
  expect_same(nn::mse_loss(input, target, {.reduction = Reduction::none}), floats({0, 4, 9, 1}, {2, 2}));
  expect_same(nn::mse_loss(input, target, {.reduction = Reduction::sum}), Tensor::full({}, 14));
  const Tensor mean = nn::mse_loss(input, target);
  expect_same(mean, Tensor::full({}, 3.5));
  const Gradients gradients = mean.backward();
  expect_values(gradients.at(input), {0, 1, -1.5, -0.5});
  expect_values(gradients.at(target), {0, -1, 1.5, 0.5});
}

BACKEND_TEST(MseLoss, RefusesToBroadcast) {
  expect_error([&] { nn::mse_loss(floats({1, 2}, {2, 1}), floats({1, 2})); }, {"mse_loss", "[2, 1]", "[2]"});
}

}  // namespace kindling::test
