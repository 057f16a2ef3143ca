// The losses that have no kernel of their own.

#include <cmath>
#include <vector>

#include "kindling/modes.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/ops.hpp"
#include "nn/composite.hpp"
#include "support/backends.hpp"

namespace kindling::test {
namespace {

using X = const Tensor&;

constexpr double ln2 = 0.6931471805599453;
constexpr Reduction none = Reduction::none;
constexpr Reduction reductions[] = {Reduction::none, Reduction::mean, Reduction::sum};

}  // namespace

AUTODIFF_TEST(SoftCrossEntropy, AgreesWithHardTargetsButAveragesOverSamples) {
  const Tensor logits = Tensor::randn({2, 3, 4}, on());
  const IntTensor labels = IntTensor::randint(0, 3, {2, 4}, on());
  const Tensor certain = one_hot(labels, 3).to_float().transpose();
  nn::CrossEntropyOptions options{.weight = floats({0.5, 2, 3}), .reduction = none, .label_smoothing = 0.2};
  const Tensor each = nn::cross_entropy(logits, labels, options);
  expect_same(nn::cross_entropy(logits, certain, options), each);
  options.reduction = Reduction::mean;
  expect_same(nn::cross_entropy(logits, certain, options), each.mean());
  expect_sound([&](X z, X p) { return nn::cross_entropy(z, p, options); }, {logits, certain});
  expect_sound([](X z, X p) { return nn::cross_entropy(z, p); }, {floats({1, -2, 0.5}), floats({0.3, 0, 0.7})});
  expect_values(nn::cross_entropy(logits.narrow(0, 0, 0), certain.narrow(0, 0, 0)), {0});
}

AUTODIFF_TEST(SoftCrossEntropy, IsStableAndNotPoisonedByWhatHasNoShare) {
  const auto loss = [](X z, X p) { return nn::cross_entropy(z, p, {.reduction = none}); };
  expect_results(loss, {floats({1e4, -1e4}), floats({0.75, 0.25})}, {{5000}, {0.25, -0.25}, {0, 2e4}});
  expect_results(loss, {floats({0, 0, -inf, -inf, -inf, -inf}, {2, 3}), floats({1, 0, 0, 0, 0, 0}, {2, 3})},
                 {{ln2, 0}, {-0.5, 0.5, 0, 0, 0, 0}});
  expect_values(loss(floats({0, NAN}), floats({1, 0})), {NAN});
}

AUTODIFF_TEST(NllLoss, IsCrossEntropyOfLogProbabilities) {
  const Tensor weight = floats({0.5, 2, 3});
  for (const Shape& shape : {Shape{3}, {5, 3}, {2, 3, 4}, {0, 3}}) {
    const int axis = shape.size() == 1 ? 0 : 1;
    const Tensor logits = Tensor::randn(shape, on());
    const Tensor logs = logits - logits.logsumexp(axis, true);
    const IntTensor labels = IntTensor::randint(0, 3, shape.replace(axis, axis + 1, {}), on(DType::u8));
    expect_same(nn::nll_loss(logs, labels), nn::cross_entropy(logits, labels));
    for (const Reduction reduction : reductions) {
      expect_same(nn::nll_loss(logs, labels, {weight, 1, reduction}),
                  nn::cross_entropy(logits, labels, {weight, 1, reduction}));
    }
  }
  const IntTensor labels = ints({2, -100, 0});
  expect_sound([&](X x) { return nn::nll_loss(x, labels, {.weight = weight}); }, {Tensor::randn({3, 3}, on())});
  expect_results([&](X x) { return nn::nll_loss(x, labels); }, {floats({-inf, 0, -1, NAN, NAN, NAN, -3, 0, 0}, {3, 3})},
                 {{2}, {0, 0, -0.5, 0, 0, 0, -0.5, 0, 0}});
  const IntTensor ignored = ints({-100});
  expect_results([&](X x) { return nn::nll_loss(x, ignored); }, {floats({-1, -2}, {1, 2})}, {{0}, {0, 0}});
}

AUTODIFF_TEST(BinaryCrossEntropy, MatchesItsDefinitionWithAndWithoutLogits) {
  const Tensor logits = Tensor::randn({2, 3}, on());
  const Tensor p = sigmoid(logits);
  const Tensor y = 0.1 + 0.8 * Tensor::rand({2, 3}, on());
  const Tensor weight = floats({0.5, 2}, {2, 1});
  const Tensor pos_weight = floats({1, 0, 3});
  expect_same(nn::binary_cross_entropy(p, y, {weight, none}), -weight * (y * log(p) + (1 - y) * log(1 - p)));
  expect_same(nn::binary_cross_entropy_with_logits(logits, y), nn::binary_cross_entropy(p, y));
  expect_same(nn::binary_cross_entropy_with_logits(logits, y, {weight, Reduction::sum, pos_weight}),
              -(weight * (pos_weight * y * log(p) + (1 - y) * log(1 - p))).sum());
  expect_sound([&](X a, X b) { return nn::binary_cross_entropy(a, b, {weight}); }, {p, y});
  expect_sound([&](X a, X b) { return nn::binary_cross_entropy_with_logits(a, b, {weight, none, pos_weight}); },
               {index_put(logits, {0, 0}, 0), y});
}

AUTODIFF_TEST(BinaryCrossEntropy, IsFiniteWhenCertain) {
  expect_results([](X p, X y) { return nn::binary_cross_entropy(p, y, {.reduction = none}); },
                 {floats({0, 0, 1, 1}), floats({0, 1, 0, 1})},
                 {{0, 100, 100, 0}, {0, -1e12, 1e12, 0}, {100, 100, -100, -100}});
  const auto with_logits = [](X z, X y) { return nn::binary_cross_entropy_with_logits(z, y, {.reduction = none}); };
  expect_results(with_logits, {floats({-inf, -3e38, 0, 3e38, inf, inf}), floats({0, 1, 1, 0, 1, 0})},
                 {{0, 3e38, ln2, 3e38, 0, inf}, {0, -1, -0.5, 1, 0, 1}});
  expect_values(with_logits(floats({-40, 40, NAN}), floats({0, 1, 1})), {std::exp(-40), std::exp(-40), NAN}, {1e-5, 0});
}

AUTODIFF_TEST(L1AndHuberLoss, HavePyTorchsKinksAndBoundedGradients) {
  const std::vector inputs{floats({1, 2, 3, -4, 3e38, -inf}), floats({1, 1, 1, 1, 0, 0})};
  expect_results([](X a, X b) { return nn::l1_loss(a, b, {none}); }, inputs,
                 {{0, 1, 2, 5, 3e38, inf}, {0, 1, 1, -1, 1, -1}, {0, -1, -1, 1, -1, 1}});
  expect_results([](X a, X b) { return nn::huber_loss(a, b, {none, 2}); }, inputs,
                 {{0, 0.5, 2, 8, inf, inf}, {0, 1, 2, -2, 2, -2}});
  expect_values(nn::huber_loss(floats({0.5, 3}), floats({0, 0})), {(0.125 + 2.5) / 2});

  const std::vector smooth{floats({0.3, -0.6, 2.2, -4.1}), floats({0.1, 0.2, 0.3, 0.4})};
  expect_sound([](X a, X b) { return nn::l1_loss(a, b); }, smooth);
  expect_sound([](X a, X b) { return nn::huber_loss(a, b); }, smooth);
  expect_sound([](X a, X b) { return nn::mse_loss(a, b); }, smooth);
}

BACKEND_TEST(MseLoss, DoesNotOverflowOnTheWayToAnF16Mean) {
  expect_same(nn::mse_loss(floats({256, 0}, {2}, DType::f16), Tensor::zeros({2}, on(DType::f16))),
              Tensor::full({}, 32768, on(DType::f16)));
}

AUTODIFF_TEST(KlDiv, ReducesFourWaysAndSkipsImpossibleTargets) {
  using Kl = nn::KlDivReduction;
  const Tensor logs = log(floats({0.25, 0.75, 0, 0.5, 0.25, 0.25}, {2, 3}));
  const Tensor target = floats({0.25, 0.75, 0, 1, 0, 0}, {2, 3});
  expect_results([](X a, X b) { return nn::kl_div(a, b, {Kl::none}); }, {logs, target},
                 {{0, 0, 0, ln2, 0, 0}, {-0.25, -0.75, 0, -1, 0, 0}, {1, 1, 0, 1 + ln2, 2 * ln2, 2 * ln2}});
  expect_results([](X a, X b) { return nn::kl_div(a, b, {Kl::sum, true}); }, {logs, log(target)},
                 {{ln2}, {-0.25, -0.75, 0, -1, 0, 0}, {0.25, 0.75, 0, 1 + ln2, 0, 0}});
  expect_values(nn::kl_div(logs, target), {ln2 / 6});
  expect_values(nn::kl_div(logs, target, {Kl::batchmean}), {ln2 / 2});
  for (const bool log_target : {false, true}) {
    expect_sound([=](X a, X b) { return nn::kl_div(a, b, {Kl::batchmean, log_target}); },
                 {Tensor::randn({2, 3}, on()), Tensor::rand({2, 3}, on()) + 0.1});
  }
}

AUTODIFF_TEST(CosineEmbeddingLoss, PullsAndPushesAtAnyScale) {
  const Tensor a = floats({3, 4, 3, 4, 1, 0, 0, 0}, {4, 2});
  const Tensor b = floats({2, 0, 0, 5, 0, 1, 1, 1}, {4, 2});
  const IntTensor target = ints({1, -1, -1, 1});
  const auto loss = [&](X x, X y) { return nn::cosine_embedding_loss(x, y, target, {0.5, none}); };
  expect_values(loss(a, b), {0.4, 0.3, 0, 1});
  expect_values(loss(a * 1e37, b * 1e30), {0.4, 0.3, 0, 1});
  expect_sound(loss, {a + 0.2, b});
  const IntTensor apart = ints({-1}, Shape{});
  expect_results([&](X x, X y) { return nn::cosine_embedding_loss(x, y, apart); }, {floats({1, 0}), floats({0, 1})},
                 {{0}, {0, 1}, {1, 0}});
}

AUTODIFF_TEST(TripletMarginLoss, ComparesDistancesAtAnyScale) {
  const Tensor anchor = Tensor::zeros({2, 2}, on());
  const Tensor positive = floats({3, 4, 0, 1}, {2, 2});
  const Tensor negative = floats({3, 0, 0, 2.5}, {2, 2});
  expect_values(nn::triplet_margin_loss(anchor, positive, negative), {1.5});
  expect_values(nn::triplet_margin_loss(anchor, positive * 1e30, negative * 1e30), {1e30});
  expect_values(nn::triplet_margin_loss(anchor, positive, negative, {2, 1, 0, false, none}), {6, 0.5});
  expect_values(nn::triplet_margin_loss(anchor, positive, negative, {2, 1, 0, true, none}), {6, 1.5});
  expect_results([](X a, X p, X n) { return nn::triplet_margin_loss(a, p, n, {.eps = 0}); },
                 {floats({0, 0}), floats({0, 0}), floats({0, 1})}, {{0}, {0, 1}, {0, 0}, {0, -1}});
  expect_sound([](X a, X p, X n) { return nn::triplet_margin_loss(a, p, n, {.margin = 3, .p = 3, .swap = true}); },
               {Tensor::randn({3, 2}, on()), Tensor::randn({3, 2}, on()), Tensor::randn({3, 2}, on())});
}

BACKEND_TEST(Losses, StayInF32UnderAutocast) {
  const Tensor x = Tensor::full({2, 3}, 0.5, on(DType::bf16));
  const IntTensor labels = ints({1, 1});
  const Autocast guard;
  for (const Tensor& loss :
       {nn::cross_entropy(x, x), nn::nll_loss(x, labels), nn::binary_cross_entropy(x, x),
        nn::binary_cross_entropy_with_logits(x, x), nn::l1_loss(x, x), nn::huber_loss(x, x), nn::kl_div(x, x),
        nn::cosine_embedding_loss(x, x, labels), nn::triplet_margin_loss(x, x, x)}) {
    EXPECT_EQ(loss.dtype(), DType::f32);
  }
}

BACKEND_TEST(Losses, RefuseWhatDoesNotFit) {
  const Tensor x = Tensor::full({2, 3}, 0.5, on());
  const Tensor row = x[0];
  const Tensor two = floats({1, 1});
  const IntTensor labels = ints({1, 1});
  expect_error([&] { nn::cross_entropy(x, two); }, {"cross_entropy", "[2, 3]", "probabilities [2]"});
  expect_error([&] { nn::cross_entropy(x, x, {.weight = two}); }, {"cross_entropy", "[2]", "3 classes"});
  expect_error([&] { nn::cross_entropy(x, x, {.ignore_index = 0}); }, {"cross_entropy", "ignore_index"});
  expect_error([&] { nn::cross_entropy(x, x, {.label_smoothing = 2}); }, {"cross_entropy", "label_smoothing"});
  expect_error([&] { nn::nll_loss(x, ints({0, 3})).item(); }, {"nll_loss", "3"});
  expect_error([&] { nn::nll_loss(x, ints({0})); }, {"nll_loss", "[2, 3]", "[1]"});
  expect_error([&] { nn::binary_cross_entropy(x * 3, x).item(); }, {"binary_cross_entropy", "input", "logits"});
  expect_error([&] { nn::binary_cross_entropy(x, -x).item(); }, {"binary_cross_entropy", "target"});
  expect_error([&] { nn::binary_cross_entropy(row, row, {.weight = x}); }, {"weight [2, 3]", "[3]"});
  expect_error([&] { nn::binary_cross_entropy_with_logits(x, x, {.pos_weight = two}); }, {"pos_weight [2]"});
  expect_error([&] { nn::l1_loss(x, row); }, {"l1_loss", "[2, 3]", "[3]"});
  expect_error([&] { nn::huber_loss(x, x, {.delta = 0}); }, {"huber_loss", "delta"});
  expect_error([&] { nn::kl_div(x, Tensor()); }, {"kl_div", "undefined"});
  expect_error([&] { nn::cosine_embedding_loss(x, x, labels - 1).item(); }, {"cosine_embedding_loss", "neither"});
  expect_error([&] { nn::cosine_embedding_loss(row, row, labels); }, {"cosine_embedding_loss", "[3]", "[2]"});
  expect_error([&] { nn::triplet_margin_loss(x, x, row); }, {"triplet_margin_loss", "negative [3]"});
  expect_error([&] { nn::triplet_margin_loss(x, x, x, {.margin = 0}); }, {"triplet_margin_loss", "margin"});
}

}  // namespace kindling::test
