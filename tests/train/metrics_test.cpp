#include "kindling/train/metrics.hpp"

#include <cmath>

#include "kindling/checkpoint.hpp"
#include "kindling/compile.hpp"
#include "kindling/ops.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

using train::Average;

BACKEND_TEST(Metrics, AMeanWeighsItsBatches) {
  train::Mean mean;
  expect_values(mean.compute(), {NAN});
  mean.update(floats({1}).sum(), 3);
  mean.update(floats({2, 8}, {2}, DType::bf16));
  expect_values(mean.compute(), {13.0 / 5});
  mean.reset();
  mean.update(floats({7}));
  expect_values(mean.compute(), {7});
}

BACKEND_TEST(Metrics, TotalsLoseNothingToLongRuns) {
  train::Mean mean;
  mean.update(floats({1}), 1 << 24);
  mean.update(floats({3}));
  expect_values(mean.compute(), {(0x1p24 + 3) / (0x1p24 + 1)}, exactly);
}

BACKEND_TEST(Metrics, RmseIsOverAllElements) {
  train::RMSE rmse;
  rmse.update(floats({1, 2, 3}), floats({1, 4, 0}));
  rmse.update(floats({6}), floats({0}));
  expect_values(rmse.compute(), {3.5});
}

BACKEND_TEST(Metrics, AccuracyCountsTheTopScores) {
  const Tensor scores = floats({9, 1, 5, /**/ 9, 1, 5, /**/ 9, 1, 5, /**/ 0, 2, 1, /**/ 0, 2, 1}, {5, 3});
  const IntTensor targets = ints({0, 1, 2, 1, -100});
  train::Accuracy first;
  train::Accuracy first_two({.top_k = 2});
  train::Accuracy of_classes;
  first.update(scores, targets);
  first_two.update(scores, targets);
  of_classes.update(ints({1, 0, 1}), ints({1, 1, 1}, {3}, DType::u8));
  expect_values(first.compute(), {0.5});
  expect_values(first_two.compute(), {0.75});
  expect_values(of_classes.compute(), {2.0 / 3});
  EXPECT_EQ(first_two.name(), "top2_accuracy");

  first.reset();
  first.update(scores.transpose(0, 1).unsqueeze(0), targets.unsqueeze(0));  // [1, classes, positions]
  expect_values(first.compute(), {0.5});
}

// Class 2 is never predicted, and class 3 does not occur at all.
BACKEND_TEST(Metrics, PrecisionRecallAndF1FollowTheConfusionMatrix) {
  const auto computed = [&](auto metric) {
    metric.update(ints({0, 0, 1, 1}), ints({0, 0, 0, 1}));
    metric.update(one_hot(ints({1, 0, 3}), 4).to_float(), ints({2, 0, -100}));
    return metric.compute();
  };
  expect_values(computed(train::ConfusionMatrix(4)), {3, 1, 0, 0, /**/ 0, 1, 0, 0, /**/ 0, 1, 0, 0, /**/ 0, 0, 0, 0});
  expect_values(computed(train::Precision(4, {.average = Average::none})), {1, 1.0 / 3, 0, 0});
  expect_values(computed(train::Recall(4, {.average = Average::none})), {0.75, 1, 0, 0});
  expect_values(computed(train::F1(4, {.average = Average::none})), {6.0 / 7, 0.5, 0, 0});
  expect_values(computed(train::Precision(4)), {4.0 / 9});
  expect_values(computed(train::F1(4)), {(6.0 / 7 + 0.5) / 3});
  expect_values(computed(train::Recall(4, {.average = Average::weighted})), {4.0 / 6});

  train::Precision binary(2, {.average = Average::binary});
  binary.update(ints({1, 1, 1, 0}), ints({1, 0, 0, 0}));
  expect_values(binary.compute(), {1.0 / 3});
}

// A recording refuses every read on the host, so what can be compiled does not wait for the device.
BACKEND_TEST(Metrics, AccumulateOnTheDeviceInsideCompile) {
  train::Mean mean;
  train::Accuracy accuracy({.top_k = 2});
  train::F1 f1(3);
  train::RMSE rmse;
  train::ConfusionMatrix confusion(3);
  const train::Metrics all = {mean, accuracy, f1, rmse, confusion};
  const auto update = [&](const Tensor& scores, const IntTensor& targets) {
    mean.update(scores);
    accuracy.update(scores, targets);
    f1.update(scores, targets);
    rmse.update(scores, scores * scores);
    confusion.update(scores, targets);
  };
  const auto readings_after = [&](const auto& step) {
    manual_seed(3);
    for (train::Metric& metric : all) metric.reset();
    for (const int rows : {9, 9, 9, 4}) step(Tensor::randn({rows, 3}, on()), IntTensor::randint(3, {rows}, on()));
    return train::read(all);
  };
  const train::Readings compiled = readings_after(compile(update));
  const train::Readings eager = readings_after(update);
  ASSERT_EQ(compiled.size(), 4U) << "a matrix is no reading";
  for (std::size_t i = 0; i < eager.size(); ++i) EXPECT_NEAR(compiled[i].value, eager[i].value, 1e-6) << eager[i].name;
  expect_values(confusion.compute().sum(), {31});
  for (const train::Metric& metric : all) EXPECT_EQ(metric.totals()[0].device(), device.hardware());
}

BACKEND_TEST(Metrics, AResetLeavesTheCellsWhereAPlanHasThem) {
  train::Mean mean;
  mean.update(floats({1}));
  const std::byte* before = mean.totals()[0].read().data();
  mean.reset();
  EXPECT_EQ(mean.totals()[0].read().data(), before);
}

BACKEND_TEST(Metrics, ResumeFromACheckpoint) {
  const Scratch scratch;
  train::Mean saved;
  train::Mean loaded;
  saved.update(floats({1, 2}));
  save(scratch.path("run.json"), {{"loss", saved}});
  load(scratch.path("run.json"), {{"loss", loaded}});
  loaded.update(floats({6}));
  expect_values(loaded.compute(), {3});
}

BACKEND_TEST(Metrics, ALabelThatIsNoClassIsAnErrorAndDoesNotCount) {
  train::Accuracy accuracy;
  train::ConfusionMatrix confusion(2);
  accuracy.update(floats({0, 1}, {1, 2}), ints({1}));
  expect_error([&] { accuracy.update(floats({0, 1}, {1, 2}), ints({2})), device.synchronize(); }, {"Accuracy", "2"});
  expect_error([&] { confusion.update(ints({2}), ints({0})), device.synchronize(); }, {"ConfusionMatrix", "2"});
  expect_error([&] { accuracy.update(ints({-1}), ints({-1})), device.synchronize(); }, {"Accuracy", "negative"});
  accuracy.update(ints({0}), ints({-100}));
  expect_values(accuracy.compute(), {1});
  expect_values(confusion.compute(), {0, 0, 0, 0});
}

TEST(Metrics, ExplainMisuse) {
  const Tensor scores = Tensor::zeros({4, 3});
  const IntTensor targets = IntTensor::zeros({4});
  expect_error([&] { train::Accuracy().update(scores, IntTensor::zeros({3})); }, {"[4, 3]", "[3]"});
  expect_error([&] { train::Accuracy({.top_k = 4}).update(scores, targets); }, {"top_k is 4", "3 classes"});
  expect_error([&] { train::Accuracy({.top_k = 2}).update(targets, targets); }, {"needs the scores"});
  expect_error([&] { train::F1(5).update(scores, targets); }, {"f1", "[4, 3]", "5 classes"});
  expect_error([&] { train::Recall(3, {.average = Average::binary}).reset(); }, {"2 classes, not 3"});
  expect_error([&] { train::Precision(0).reset(); }, {"classes is 0"});
  expect_error([&] { train::RMSE().update(Tensor::zeros({4, 1}), Tensor::zeros({4})); }, {"[4, 1]", "[4]"});
  expect_error([&] { train::Mean().update(scores, -1); }, {"weight is -1"});
  const train::Mean mean;
  expect_error([&] { compile([&] { return mean.compute(); })(); }, {"compute it outside"});
}

}  // namespace
}  // namespace kindling::test
