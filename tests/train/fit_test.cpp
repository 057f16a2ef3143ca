#include <gmock/gmock.h>

#include "kindling/autodiff.hpp"
#include "kindling/modes.hpp"
#include "kindling/optim/clip.hpp"
#include "kindling/optim/sgd.hpp"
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
       .after_epoch = [&](const train::History& so_far) { epochs_seen.push_back(so_far.at("loss").steps.size()); }});
  expect_values(steps.value(), {40});
  EXPECT_LT(recordings, 15);
  EXPECT_THAT(epochs_seen, ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
}

/// One weight that starts at 0 and moves by 1 in each epoch, past the validation's target of 3.2.
struct Walk : nn::Module {
  explicit Walk(Device device)
      : far(std::tuple{Tensor::full({1}, 100)}, {.device = device}),
        near(std::tuple{Tensor::full({1}, 3.2)}, {.device = device}) {
    to(device);
  }

  train::FitResult fit(train::FitOptions options) {
    options.validation = &near;
    options.metrics = {height};
    options.progress = nullptr;
    optim::SGD optimizer(parameters(), {.lr = 1});
    const auto loss = [&](const Tensor& target) {
      height.update(position);
      return abs(position - target);
    };
    return train::fit(*this, optimizer, far, loss, options);
  }

  Parameter position{Tensor::zeros({})};
  data::Loader<Tensor> far;
  data::Loader<Tensor> near;
  train::Mean height{"height", true};
  KINDLING_FIELDS(position)
};

AUTODIFF_TEST(Fit, StopsEarlyAndKeepsTheLastAndTheBest) {
  const Scratch scratch;
  Walk walk(device);
  const train::FitResult result = walk.fit({.epochs = 50, .folder = scratch.path(""), .patience = 2});
  EXPECT_EQ(result.outcome, Outcome::stopped_early);
  EXPECT_EQ(result.epochs, 5);
  EXPECT_EQ(result.best_epoch, 3);
  expect_values(walk.position, {5});
  load(scratch.path("best.safetensors"), walk);
  expect_values(walk.position, {3});
  load(scratch.path("last.safetensors"), walk);
  expect_values(walk.position, {5});
  EXPECT_THAT(scratch.names(),
              ElementsAre("best.safetensors", "curves.svg", testing::StartsWith("events.out.tfevents."), "history.csv",
                          "last.safetensors"));

  // The run is over, until it is given more patience.
  EXPECT_EQ(Walk(device).fit({.epochs = 50, .folder = scratch.path(""), .patience = 2}).epochs, 5);
  EXPECT_EQ(walk.fit({.epochs = 50, .folder = scratch.path(""), .patience = 4, .restore_best = true}).epochs, 7);
  expect_values(walk.position, {3});
}

AUTODIFF_TEST(Fit, RestoresTheBestWithoutAFolder) {
  Walk walk(device);
  walk.fit({.epochs = 6, .restore_best = true});
  expect_values(walk.position, {3});
}

AUTODIFF_TEST(Fit, FollowsAMetricInItsOwnDirection) {
  const train::FitResult result = Walk(device).fit({.epochs = 6, .monitor = "val_height", .patience = 1});
  EXPECT_EQ(result.outcome, Outcome::finished);
  EXPECT_EQ(result.best_epoch, 6);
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

TEST(Fit, PrintsALineForEachEpoch) {
  const std::string line =
      "/2  5/5  [^\n]* s  loss [0-9.]+  accuracy [0-9.]+  val_loss [0-9.]+  val_accuracy [0-9.]+\n";
  EXPECT_THAT(printed([](std::FILE* to) { Lesson(autodiff(Device::cpu())).fit({.epochs = 2, .progress = to}); }),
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
  expect_error([&] { lesson.fit({.validation = &empty}); }, {"no batches"});
  expect_error([&] { lesson.fit({.validation = &lesson.loader}); }, {"a loader of its own"});
  expect_error([&] { lesson.fit({.validation = &sharded}); }, {"shard 0 of 2", "process 0 of 1"});
  lesson.adjust = [](const Tensor& loss) { return loss.expand({2}); };
  expect_error([&] { lesson.fit({}); }, {"the loss has shape [2]"});
  expect_same_parameters(lesson.model, untouched.model, exactly);

  data::Loader unlabelled(std::tuple{Tensor::zeros({4, 6})});
  expect_error([&] { Lesson(autodiff(Device::cpu())).fit({.validation = &unlabelled}); }, {"validation", "(f32)"});
}

}  // namespace
}  // namespace kindling::test
