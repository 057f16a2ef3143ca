// Which epoch is the best, and what is kept of it.

#include <gmock/gmock.h>

#include <cmath>
#include <cstdio>

#include "kindling/autodiff.hpp"
#include "kindling/optim/ema.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "train/printed.hpp"
#include "train/walk.hpp"

namespace kindling::test {
namespace {

using testing::ElementsAre;
using train::Outcome;

AUTODIFF_TEST(Fit, StopsEarlyAndKeepsTheLastAndTheBest) {
  const Scratch scratch;
  Walk walk(device);
  const train::FitResult result = walk.fit({.epochs = 50, .folder = scratch.path(""), .patience = 1});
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
  EXPECT_EQ(Walk(device).fit({.epochs = 50, .folder = scratch.path(""), .patience = 1}).epochs, 5);
  EXPECT_EQ(walk.fit({.epochs = 50, .folder = scratch.path(""), .patience = 3, .restore_best = true}).epochs, 7);
  expect_values(walk.position, {3});
}

struct Echo : nn::Module {
  Parameter position{Tensor::zeros({})};
  KINDLING_FIELDS(position)
};

AUTODIFF_TEST(Fit, TheBestIncludesTheWeightsAmongTheParts) {
  const Scratch scratch;
  for (const std::string& folder : {scratch.path(""), std::string()}) {
    Walk walk(device);
    Echo echo;
    echo.to(device);
    const State<Tensor> loose = Tensor::zeros({}, on());
    optim::EMA average(walk, {.decay = 0});
    train::Mean tally("tally");
    int calls = 0;
    walk.fit({.epochs = 6,
              .folder = folder,
              .parts = {{"echo", echo}, {"loose", loose}, {"average", average}, {"tally", tally}, {"calls", calls}},
              .restore_best = true,
              .after_step =
                  [&] {
                    echo.position.assign(walk.position * 2);
                    loose.assign(walk.position * 3);
                    average.update();
                    tally.update(walk.position);
                  },
              .after_epoch = [&](train::EpochEnd& /*epoch*/) { ++calls; }});
    expect_values(walk.position, {3});
    expect_values(echo.position, {6});
    expect_values(loose.value(), {9});
    expect_values(average.state_dict().get("position"), {3});
    expect_values(tally.compute(), {3.5});
    EXPECT_EQ(calls, 6);
  }
  Echo echo;
  load(scratch.path("best.safetensors"), {{"echo", echo}});
  expect_values(echo.position, {6});
  load(scratch.path("best.safetensors"), echo);  // the part named "model"
  expect_values(echo.position, {3});
}

AUTODIFF_TEST(Fit, FollowsAMetricInItsOwnDirection) {
  const train::FitResult result = Walk(device).fit({.epochs = 6, .monitor = "val_height", .patience = 0});
  EXPECT_EQ(result.outcome, Outcome::finished);
  EXPECT_EQ(result.best_epoch, 6);
  EXPECT_EQ(Walk(device).fit({.epochs = 6, .monitor = "val_height", .maximize = false}).best_epoch, 1);
}

AUTODIFF_TEST(Fit, RefusesToMonitorAMetricThatCountsNothing) {
  train::Accuracy idle;
  train::F1 binary(2, {.average = train::Average::binary});
  for (const char* name : {"accuracy", "val_accuracy", "f1"}) {
    expect_error([&] { Walk(device).fit({.metrics = {idle, binary}, .monitor = name}); },
                 {name, "counted nothing in epoch 1"});
  }

  Walk walk(device);
  train::Mean seen("seen");
  walk.in_loss = [&] {
    if (walk.is_training()) seen.update(walk.position * 0);
  };
  EXPECT_EQ(walk.fit({.metrics = {seen}, .monitor = "seen"}).best_epoch, 1);
  expect_error([&] { walk.fit({.metrics = {seen}, .monitor = "val_seen"}); }, {"val_seen, which has counted nothing"});

  walk.in_loss = [&] { seen.update(walk.position * NAN); };
  EXPECT_THAT(printed([&](std::FILE* to) { walk.fit({.metrics = {seen}, .monitor = "seen", .output = to}); }),
              testing::EndsWith("no epoch was the best, since seen had no value\n"));
}

TEST(Fit, ANewRunLeavesAnOldBestAlone) {
  const Scratch scratch;
  const Device device = autodiff(Device::cpu());
  Walk(device).fit({.epochs = 3, .folder = scratch.path("")});
  const std::string best = contents_of(scratch.path("best.safetensors"));
  std::remove(scratch.path("last.safetensors").c_str());
  expect_error([&] { Walk(device).fit({.folder = scratch.path("")}); }, {"would overwrite", "best.safetensors"});
  EXPECT_TRUE(contents_of(scratch.path("best.safetensors")) == best);
}

AUTODIFF_TEST(Fit, MendsTheBestOfARunThatDiedBetweenItsCheckpoints) {
  const Scratch scratch;
  const std::string path = scratch.path("best.safetensors");
  const auto fit = [&](int epochs) { Walk(device).fit({.epochs = epochs, .folder = scratch.path("")}); };
  fit(1);
  const std::string first = contents_of(path);
  std::remove(path.c_str());
  fit(1);
  EXPECT_TRUE(contents_of(path) == first);

  fit(3);
  const std::string third = contents_of(path);
  scratch.write("best.safetensors", first);
  fit(5);
  EXPECT_TRUE(contents_of(path) == third);
}

AUTODIFF_TEST(Fit, MissesTheBestToRestoreBeforeItTrains) {
  const Scratch scratch;
  const std::string path = scratch.path("best.safetensors");
  Walk(device).fit({.folder = scratch.path("")});
  const std::string first = contents_of(path);
  Walk(device).fit({.epochs = 4, .folder = scratch.path("")});
  const auto expect_refusal = [&](const char* reason) {
    Walk walk(device);
    expect_error([&] { walk.fit({.epochs = 6, .folder = scratch.path(""), .restore_best = true}); },
                 {"restore_best needs the weights of epoch 3", reason});
    expect_values(walk.position, {4});
  };
  scratch.write("best.safetensors", first);
  expect_refusal("it is of epoch 1");
  scratch.write("best.safetensors", first.substr(0, 20));
  expect_refusal("cannot read");
  std::remove(path.c_str());
  expect_refusal("No such file");
  EXPECT_EQ(Walk(device).fit({.epochs = 6, .folder = scratch.path("")}).epochs, 6);
}

}  // namespace
}  // namespace kindling::test
