#include <gmock/gmock.h>

#include "kindling/autodiff.hpp"
#include "kindling/modes.hpp"
#include "kindling/optim/clip.hpp"
#include "support/backends.hpp"
#include "support/lesson.hpp"
#include "train/printed.hpp"

namespace kindling::test {
namespace {

using testing::ElementsAre;
using testing::MatchesRegex;
using train::Outcome;

/// What `fit` should do, by hand and with no metrics' help.
train::History train_by_hand(Lesson& lesson, int epochs, double max_norm) {
  const auto pass = [&](Lesson::Loader& loader, const std::string& prefix) {
    double loss_sum = 0;
    double hits = 0;
    for (const auto& [x, y] : loader) {
      const Tensor scores = lesson.model(x);
      const Tensor loss = nn::cross_entropy(scores, y);
      loss_sum += loss.item() * static_cast<double>(x.size(0));
      hits += (scores.argmax(1) == y).sum().item<double>();
      if (lesson.model.is_training()) lesson.optimizer.step(optim::clip_grad_norm(loss.backward(), max_norm).gradients);
    }
    const auto count = static_cast<double>(loader.sample_count());
    return train::Readings{{prefix + "loss", loss_sum / count}, {prefix + "accuracy", hits / count}};
  };
  train::History history;
  for (int epoch = 1; epoch <= epochs; ++epoch) {
    history.add(epoch, pass(lesson.loader, ""));
    lesson.model.eval();
    history.add(epoch, pass(lesson.validation, "val_"));
    lesson.model.train();
  }
  return history;
}

AUTODIFF_TEST(Fit, DoesWhatALoopByHandDoes) {
  Lesson by_hand(device, {.dropout = 0.2});
  const train::History expected = train_by_hand(by_hand, 3, 0.5);
  for (const bool compiled : {true, false}) {
    Lesson lesson(device, {.dropout = 0.2});
    const train::FitResult result = lesson.fit({.epochs = 3, .max_grad_norm = 0.5, .compile = compiled});
    EXPECT_EQ(result.outcome, Outcome::finished);
    EXPECT_EQ(result.epochs, 3);
    expect_same_history(result.history, expected, {1e-4, 1e-5});
    expect_same_parameters(lesson.model, by_hand.model, {1e-4, 1e-5});
  }
}

AUTODIFF_TEST(Fit, CompilesTheStepWithItsHook) {
  Lesson lesson(device);
  const State<IntTensor> steps = IntTensor::zeros({}, on());
  int recordings = 0;
  std::vector<std::size_t> epochs_seen;
  lesson.fit(
      {.epochs = 8,
       .after_step = [&] { ++recordings, steps.assign(steps.value() + 1); },
       .after_epoch =
           [&](const train::EpochEnd& epoch) { epochs_seen.push_back(epoch.history().at("loss").steps.size()); }});
  expect_values(steps.value(), {40});
  // Of 32 full batches, six powers of two and the first after each of seven hooks; and every epoch's short batch.
  EXPECT_EQ(recordings, 6 + 7 + 8);
  EXPECT_THAT(epochs_seen, ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
}

TEST(Fit, LeavesEachModuleInItsMode) {
  Lesson plain(autodiff(Device::cpu()));
  plain.fit({});
  Lesson lesson(autodiff(Device::cpu()), {.dropout = 0.5});
  lesson.model.dropout.eval();
  lesson.fit({});
  expect_same_parameters(lesson.model, plain.model);
  EXPECT_TRUE(lesson.model.is_training() && !lesson.model.dropout.is_training());

  lesson.model.eval();
  lesson.fit({.after_step = [&] { EXPECT_TRUE(lesson.model.dropout.is_training()); }});
  EXPECT_FALSE(lesson.model.is_training());
}

TEST(Fit, ValidatesTheModulesAmongItsPartsInEvalMode) {
  Mlp head(autodiff(Device::cpu()));
  Mlp teacher(autodiff(Device::cpu()));
  teacher.eval();
  Lesson lesson(autodiff(Device::cpu()));
  lesson.adjust = [&](const Tensor& loss) {
    EXPECT_EQ(head.dropout.is_training(), lesson.model.is_training());
    EXPECT_FALSE(teacher.is_training());
    return loss;
  };
  lesson.fit({.epochs = 2, .parts = {{"head", head}, {"teacher", teacher}}});
  EXPECT_TRUE(head.is_training() && !teacher.is_training());
}

TEST(Fit, PrintsALineForEachEpoch) {
  const std::string line =
      "/2  5/5  [^\n]* s  loss [0-9.]+  accuracy [0-9.]+  val_loss [0-9.]+  val_accuracy [0-9.]+\n";
  EXPECT_THAT(printed([](std::FILE* to) { Lesson(autodiff(Device::cpu())).fit({.epochs = 2, .output = to}); }),
              MatchesRegex("epoch 1" + line + "epoch 2" + line));
}

AUTODIFF_TEST(Fit, ReportsAMissingFieldBeforeItChangesAWeight) {
  const Lesson untouched(device);
  const Parameter forgotten = Tensor::ones({1, 1});
  for (const bool compiled : {true, false}) {
    Lesson lesson(device);
    lesson.adjust = [&](const Tensor& loss) { return loss * forgotten; };
    expect_error([&] { lesson.fit({.compile = compiled}); }, {"KINDLING_FIELDS", "[1, 1]", "after model.head."});
    expect_same_parameters(lesson.model, untouched.model, exactly);
  }
}

TEST(Fit, ExplainsMisuseBeforeItTrains) {
  const Lesson untouched(autodiff(Device::cpu()));
  Lesson lesson(autodiff(Device::cpu()));
  const Scratch scratch;
  train::Accuracy twin;
  data::Loader empty(std::tuple{Tensor::zeros({0})});
  data::Loader sharded(std::tuple{Tensor::zeros({4})}, {.batch_size = 2, .shard = {0, 2}});
  expect_error([&] { lesson.fit({.epochs = -1}); }, {"epochs is -1"});
  expect_error([&] { lesson.fit({.monitor = "val_acc"}); }, {"val_acc;", "val_loss", "val_accuracy"});
  expect_error([&] { lesson.fit({.metrics = {twin}}); }, {"cannot be named accuracy"});
  expect_error([&] { lesson.fit({.save_every = 2}); }, {"needs a folder"});
  expect_error([&] { lesson.fit({.folder = scratch.write("file", "")}); }, {"file", "Not a directory"});
  expect_error([&] { lesson.fit({.parts = {{"history", twin}}}); }, {"history", "clash"});
  expect_error([&] { lesson.fit({.parts = {{"a\xFF", twin}}}); }, {"a\\xff", "UTF-8"});
  expect_error([&] { lesson.fit({.validation = &empty}); }, {"no batches"});
  expect_error([&] { lesson.fit({.validation = &lesson.loader}); }, {"a loader of its own"});
  expect_error([&] { lesson.fit({.validation = &sharded}); }, {"shard 0 of 2", "process 0 of 1", "or no shard"});
  lesson.adjust = [](const Tensor& loss) { return loss.expand({2}); };
  expect_error([&] { lesson.fit({}); }, {"the loss has shape [2]"});
  expect_same_parameters(lesson.model, untouched.model, exactly);

  data::Loader unlabelled(std::tuple{Tensor::zeros({4, 6})});
  expect_error([&] { Lesson(autodiff(Device::cpu())).fit({.validation = &unlabelled}); }, {"validation", "(f32)"});
}

}  // namespace
}  // namespace kindling::test
