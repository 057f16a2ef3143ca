// State that a finite loss does not vouch for, and the way on from a run that has diverged.

#include <gmock/gmock.h>

#include <cmath>

#include "kindling/autodiff.hpp"
#include "kindling/custom_gradient.hpp"
#include "kindling/detail/dispatch.hpp"
#include "kindling/nn/batch_norm.hpp"
#include "kindling/optim/plateau.hpp"
#include "kindling/optim/schedules.hpp"
#include "support/backends.hpp"
#include "support/lesson.hpp"
#include "train/printed.hpp"
#include "train/walk.hpp"

namespace kindling::test {
namespace {

using testing::HasSubstr;

void expect_diverged(const std::function<void()>& fit, const std::string& message) {
  EXPECT_THAT(fit, testing::ThrowsMessage<train::Diverged>(HasSubstr(message)));
}

AUTODIFF_TEST(Divergence, RunningStatisticsAreNotSaved) {
  for (const int save_every : {0, 1}) {
    const Scratch scratch;
    nn::BatchNorm1d model(1);
    model.to(device);
    optim::SGD optimizer(model.parameters(), {.lr = 0.1});
    data::Loader loader(std::tuple{floats({1, 3}, {2, 1})}, {.batch_size = 2});
    double factor = 1;
    const auto loss = [&](const Tensor& x) {
      model(x * factor);  // It leaves the loss and the gradients alone.
      return model(x).mean();
    };
    const auto fit = [&](int epochs) {
      train::fit(model, optimizer, loader, loss,
                 {.epochs = epochs,
                  .folder = scratch.path(""),
                  .save_every = save_every,
                  .compile = false,
                  .output = nullptr});
    };
    fit(1);
    const std::string good = contents_of(scratch.path("last.safetensors"));
    factor = NAN;
    expect_diverged([&] { fit(2); }, "model.running_mean is NaN or infinite in epoch 2");
    EXPECT_TRUE(contents_of(scratch.path("last.safetensors")) == good);
  }
}

AUTODIFF_TEST(Divergence, IsFoundInTheOptimizerAndInParts) {
  Lesson lesson(device);
  lesson.adjust = [](const Tensor& loss) {
    return custom_gradient(loss, {loss}, [](const Tensor& g) { return std::vector{g * 1e25}; });
  };
  expect_diverged([&] { lesson.fit({}); }, "optimizer.hidden.weight.exp_avg_sq is NaN or infinite");

  const Scratch scratch;
  const State<Tensor> cell = floats({0});
  const auto spoil = [&](train::EpochEnd& /*epoch*/) { cell.assign(floats({INFINITY})); };
  expect_diverged(
      [&] { Walk(device).fit({.folder = scratch.path(""), .parts = {{"cell", cell}}, .after_epoch = spoil}); },
      "cell is NaN or infinite in epoch 1");
  EXPECT_TRUE(scratch.names().empty());
}

AUTODIFF_TEST(Divergence, WhatItSpoiltIsNoMaskToTheNextCall) {
  for (const double spoiler : {double{NAN}, 1e30}) {
    const Scratch scratch;
    nn::BatchNorm1d model(1);
    model.to(device);
    optim::SGD optimizer(model.parameters(), {.lr = 0.1});
    data::Loader loader(std::tuple{floats({1, 3}, {2, 1})}, {.batch_size = 2});
    const auto fit = [&](double factor) {
      const auto loss = [&](const Tensor& x) {
        model(x * factor);
        return model(x).mean();
      };
      train::fit(model, optimizer, loader, loss, {.folder = scratch.path(""), .compile = false, .output = nullptr});
    };
    expect_diverged([&] { fit(spoiler); }, "model.running_");
    expect_error([&] { fit(1); }, {"model.running_", "NaN or infinite already"});
    EXPECT_TRUE(scratch.names().empty());
  }

  Lesson lesson(device);
  lesson.adjust = [](const Tensor& loss) {
    return custom_gradient(loss, {loss}, [](const Tensor& g) { return std::vector{g * 1e25}; });
  };
  expect_diverged([&] { lesson.fit({}); }, "exp_avg_sq");
  expect_error([&] { lesson.fit({}); }, {"optimizer.hidden.weight.exp_avg_sq is NaN or infinite already"});
}

AUTODIFF_TEST(Divergence, IsNotAMaskOrARecord) {
  Walk walk(device);
  const State<Tensor> mask = floats({0, -INFINITY});
  const optim::ReduceLROnPlateau plateau(walk.optimizer);
  train::Mean odd("odd");
  walk.in_loss = [&] { odd.update(walk.position * NAN); };
  const State<Tensor> unset = floats({NAN});
  const Checkpoint parts = {{"mask", mask}, {"plateau", plateau}, {"odd", odd}, {"unset", unset}};
  EXPECT_EQ(walk.fit({.epochs = 2, .parts = parts}).epochs, 2);
  expect_diverged([&] { walk.fit({.parts = parts, .after_step = [&] { mask.assign(mask.value() * 0); }}); }, "mask is");
}

AUTODIFF_TEST(Divergence, IsNotAnotherErrorInTheSameWords) {
  static const std::string words = "the loss is NaN or infinite";
  Walk walk(device);
  walk.in_loss = [&] { detail::check((walk.position > 0).raw(), words.c_str()); };
  EXPECT_THAT([&] { walk.fit({}); }, testing::ThrowsMessage<Error>(testing::StrEq(words)));
}

/// Trains up to an epoch in a program with this rate, and gives the position.
Tensor walk_to(int epochs, Device device, const Scratch& folder, const optim::LearningRate& rate,
               const std::function<void(Walk&)>& after_epoch = nullptr) {
  Walk walk(device, rate);
  walk.fit({.epochs = epochs, .folder = folder.path(""), .after_epoch = [&](train::EpochEnd& /*epoch*/) {
              if (after_epoch) after_epoch(walk);
            }});
  return walk.position;
}

AUTODIFF_TEST(Divergence, ALowerRateTakesTheRunOn) {
  const Scratch scratch;
  const auto fit = [&](double rate) {
    Walk walk(device, rate);
    walk.in_loss = [&] { walk.position.assign(where(walk.position > 3.5, NAN, walk.position)); };
    const std::string output =
        printed([&](std::FILE* to) { walk.fit({.epochs = 3, .folder = scratch.path(""), .output = to}); });
    expect_values(walk.position, {3});
    return output;
  };
  expect_diverged([&] { fit(2); }, "last good checkpoint; lower the rate from 2,");
  expect_diverged([&] { fit(2); }, "in epoch 2");
  EXPECT_THAT(fit(0.5), HasSubstr("after epoch 1\nThe rate is now 0.5, not 2\n"));
}

AUTODIFF_TEST(Fit, ResumesItsOwnRateUnlessTheProgramHasANewOne) {
  const auto halve = [](Walk& walk) { walk.optimizer.set_lr(walk.optimizer.lr() / 2); };
  const Scratch folder;
  expect_values(walk_to(1, device, folder, 8, halve), {8});
  expect_values(walk_to(2, device, folder, 8), {12});
  expect_values(walk_to(3, device, folder, 4, halve), {16});  // as a second call of fit in one program would have it
  expect_values(walk_to(4, device, folder, 8), {18});
  expect_values(walk_to(5, device, folder, 4), {20});
  expect_values(walk_to(6, device, folder, 1, halve), {21});
  expect_values(walk_to(7, device, folder, 1), {21.5});
  expect_values(walk_to(8, device, folder, 8), {29.5});
}

AUTODIFF_TEST(Fit, ResumesWithTheProgramsSchedule) {
  const Scratch folder;
  expect_values(walk_to(1, device, folder, optim::exponential_lr(8, 0.5)), {8});
  expect_values(walk_to(2, device, folder, optim::exponential_lr(4, 0.5)), {10});
  Walk walk(device, optim::exponential_lr(4, 0.5));
  walk.optimizer.set_lr(3);
  walk.fit({.epochs = 3, .folder = folder.path("")});
  expect_values(walk.position, {13});
  expect_values(walk_to(4, device, folder, optim::exponential_lr(4, 0.5)), {13.5});
}

}  // namespace
}  // namespace kindling::test
