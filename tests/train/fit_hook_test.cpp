// What `after_epoch` can do to a run, and what it cannot.

#include <gmock/gmock.h>

#include "kindling/autodiff.hpp"
#include "support/backends.hpp"
#include "support/lesson.hpp"
#include "train/printed.hpp"
#include "train/walk.hpp"

namespace kindling::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using train::EpochEnd;

AUTODIFF_TEST(AfterEpoch, LeavesNoModeOrCountToTheNextEpoch) {
  Lesson plain(device, {.dropout = 0.3});
  const train::History expected = plain.fit({.epochs = 3}).history;

  Mlp other(device);
  Lesson lesson(device, {.dropout = 0.3});
  const Batch test(device, 40, Generator(9));
  const auto report = [&](EpochEnd& /*epoch*/) {
    EXPECT_TRUE(other.is_training());
    other.eval();
    lesson.model.eval();
    lesson.accuracy.update(lesson.model(test.x), test.y);
  };
  const train::FitResult result = lesson.fit({.epochs = 3, .parts = {{"other", other}}, .after_epoch = report});
  expect_same_history(result.history, expected, exactly);
}

AUTODIFF_TEST(AfterEpoch, StopsTheRunOnceItIsSaved) {
  const Scratch scratch;
  const auto stop_at_two = [](EpochEnd& epoch) {
    if (epoch.reading("val_height") == 2) epoch.stop();
  };
  const train::FitOptions options{.epochs = 5, .folder = scratch.path(""), .after_epoch = stop_at_two};
  const train::FitResult result = Walk(device).fit(options);
  EXPECT_EQ(result.outcome, train::Outcome::stopped_early);
  EXPECT_EQ(result.epochs, 2);
  Walk saved(device);
  load(scratch.path("last.safetensors"), saved);
  expect_values(saved.position, {2});
  EXPECT_EQ(Walk(device).fit(options).epochs, 5);
  EXPECT_EQ(Walk(device).fit({.epochs = 2, .after_epoch = stop_at_two}).outcome, train::Outcome::stopped_early);
}

AUTODIFF_TEST(AfterEpoch, AddsReadingsThatAreShownLoggedAndMonitored) {
  const Scratch scratch;
  train::FitOptions options{
      .epochs = 3, .folder = scratch.path(""), .monitor = "score", .maximize = true, .restore_best = true};
  options.after_epoch = [](EpochEnd& epoch) { epoch.add("score", epoch.number() == 2 ? 7 : 1); };
  EXPECT_THAT(printed([&](std::FILE* to) { options.output = to, Walk(device).fit(options); }),
              HasSubstr("val_height 2.0000  score 7.0000\n"));
  EXPECT_THAT(contents_of(scratch.path("history.csv")), HasSubstr(",val_height,score\n"));

  options.epochs = 4;
  options.output = nullptr;
  Walk resumed(device);
  EXPECT_THAT(resumed.fit(options).history.at("score").values, ElementsAre(1, 7, 1, 1));
  expect_values(resumed.position, {2});
}

AUTODIFF_TEST(AfterEpoch, CannotChangeACapturedNumberUnnoticed) {
  Walk walk(device);
  double weight = 1;
  const auto loss = [&](const Tensor& target) { return weight * abs(walk.position - target); };
  const auto reweigh = [&](EpochEnd& epoch) { weight = epoch.number() < 5 ? 1 : 2; };
  const train::FitOptions options{.epochs = 7, .after_epoch = reweigh, .output = nullptr};
  expect_error([&] { train::fit(walk, walk.optimizer, walk.far, loss, options); }, {"mul", "State"});
  expect_values(walk.position, {5});
}

TEST(AfterEpoch, ExplainsMisuse) {
  Walk walk(autodiff(Device::cpu()));
  const auto idle = [](EpochEnd& /*epoch*/) {};
  expect_error([&] { walk.fit({.monitor = "score", .after_epoch = idle}); }, {"cannot monitor score", "set maximize"});
  expect_error([&] { walk.fit({.monitor = "score", .maximize = true, .after_epoch = idle}); },
               {"score, which after_epoch has not added in epoch 1"});
  expect_error([&] { walk.fit({.after_epoch = [](EpochEnd& epoch) { epoch.add("loss", 0); }}); },
               {"loss has reached epoch 1"});
}

}  // namespace
}  // namespace kindling::test
