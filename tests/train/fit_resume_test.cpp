// Runs that end before their time, and what they leave behind.

#include <gmock/gmock.h>

#include <cmath>
#include <csignal>

#include "kindling/autodiff.hpp"
#include "kindling/custom_gradient.hpp"
#include "kindling/optim/ema.hpp"
#include "kindling/tensor_files.hpp"
#include "support/backends.hpp"
#include "support/lesson.hpp"
#include "train/printed.hpp"
#include "train/walk.hpp"

namespace kindling::test {
namespace {

using testing::HasSubstr;
using train::Outcome;

/// A run of three epochs that never stopped, and a folder for one that does.
struct WholeRun {
  WholeRun(Device device, bool compiled) : device(device), compiled(compiled) {
    Lesson(device, {.dropout = 0.2}).fit({.epochs = 3, .folder = whole.path(""), .compile = compiled});
  }

  /// Resumes in a program with other weights and another seed. Gives what that printed.
  std::string expect_the_same_end() const {
    std::string output = printed([&](std::FILE* to) {
      Lesson(device, {.dropout = 0.2, .seed = 2})
          .fit({.epochs = 3, .folder = folder, .compile = compiled, .output = to});
    });
    for (const char* name : {"last.safetensors", "best.safetensors", "history.csv", "curves.svg"})
      EXPECT_TRUE(contents_of(folder + '/' + name) == contents_of(whole.path(name))) << name;
    return output;
  }

  Device device;
  bool compiled;
  Scratch whole;
  std::string folder = whole.path("runs/stopped");
};

AUTODIFF_TEST(Fit, ResumesToTheSameBits) {
  const WholeRun run(device, true);
  Lesson(device, {.dropout = 0.2}).fit({.epochs = 1, .folder = run.folder});
  EXPECT_THAT(run.expect_the_same_end(), testing::ContainsRegex("after epoch 1\nepoch 2/3 .*\nepoch 3/3 "));
  EXPECT_THAT(run.expect_the_same_end(), testing::EndsWith("after epoch 3\n"));
}

AUTODIFF_TEST(Fit, CtrlCSavesAndLeaves) {
  const auto before = std::signal(SIGINT, SIG_DFL);
  for (const int step : {1, 7, 2 * Lesson::steps}) {
    const WholeRun run(device, false);
    Lesson lesson(device, {.dropout = 0.2});
    lesson.at_step(step, [] { std::raise(SIGINT); });
    const train::FitResult result =
        lesson.fit({.epochs = 3, .folder = run.folder, .handle_interrupt = true, .compile = false});
    EXPECT_EQ(result.outcome, Outcome::interrupted);
    EXPECT_EQ(result.epochs, (step - 1) / Lesson::steps);
    EXPECT_EQ(std::signal(SIGINT, SIG_DFL), SIG_DFL);
    EXPECT_THAT(run.expect_the_same_end(), HasSubstr("after step " + std::to_string((step - 1) % Lesson::steps + 1)));
  }

  const WholeRun run(device, true);
  const auto interrupt = [](train::EpochEnd& /*epoch*/) { std::raise(SIGINT); };
  EXPECT_EQ(Lesson(device, {.dropout = 0.2})
                .fit({.epochs = 3, .folder = run.folder, .after_epoch = interrupt, .handle_interrupt = true})
                .epochs,
            1);
  run.expect_the_same_end();
  std::signal(SIGINT, before);
}

AUTODIFF_TEST(Fit, CtrlCAtTheVeryEndIsReported) {
  const auto before = std::signal(SIGINT, SIG_DFL);
  for (const int epochs : {4, 50}) {  // It runs out of epochs, or out of patience.
    const Scratch scratch;
    Walk walk(device);
    train::FitOptions options{.epochs = epochs, .folder = scratch.path(""), .patience = 0, .restore_best = true};
    options.handle_interrupt = true;
    options.after_epoch = [](train::EpochEnd& epoch) {
      if (epoch.number() == 4) std::raise(SIGINT);
    };
    EXPECT_EQ(walk.fit(options).outcome, Outcome::interrupted);
    expect_values(walk.position, {4});
    EXPECT_EQ(walk.fit(options).outcome, epochs == 4 ? Outcome::finished : Outcome::stopped_early);
    expect_values(walk.position, {3});
  }
  std::signal(SIGINT, before);
}

TEST(Fit, CtrlCSavesThoughItEndsTheReaderOfThePipe) {
  const auto on_interrupt = std::signal(SIGINT, SIG_DFL);
  const auto on_broken_pipe = std::signal(SIGPIPE, SIG_DFL);
  int ends[2] = {};
  ASSERT_EQ(pipe(ends), 0);
  const WholeRun run(autodiff(Device::cpu()), false);
  Lesson lesson(run.device, {.dropout = 0.2});
  lesson.at_step(7, [&] { close(ends[0]), std::raise(SIGINT); });
  const train::FitResult result = lesson.fit({.epochs = 3,
                                              .folder = run.folder,
                                              .handle_interrupt = true,
                                              .compile = false,
                                              .output = File(fdopen(ends[1], "w"), std::fclose).get()});
  EXPECT_EQ(result.outcome, Outcome::interrupted);
  EXPECT_THAT(run.expect_the_same_end(), HasSubstr("after step 2 of epoch 2"));
  EXPECT_EQ(std::signal(SIGPIPE, on_broken_pipe), SIG_DFL);
  std::signal(SIGINT, on_interrupt);
}

TEST(Fit, SavesAnEpochBeforeItPrintsIt) {
  struct Reader {
    Scratch folder;
    std::vector<std::int64_t> saved;  ///< the epochs in the checkpoint as each epoch's last line came
  } reader;
  const auto on_write = [](void* cookie, const char* bytes, std::size_t count) {
    auto& [folder, saved] = *static_cast<Reader*>(cookie);
    if (std::string_view(bytes, count).find("val_loss") != std::string_view::npos)
      load(folder.path("last.safetensors"), {{"epochs", saved.emplace_back()}});
    return static_cast<ssize_t>(count);
  };
  const File output(fopencookie(&reader, "w", {nullptr, on_write, nullptr, nullptr}), std::fclose);
  Walk(autodiff(Device::cpu())).fit({.epochs = 2, .folder = reader.folder.path(""), .output = output.get()});
  EXPECT_THAT(reader.saved, testing::ElementsAre(1, 2));
}

TEST(Fit, LeavesSignalsAloneUnlessAsked) {
  const auto before = std::signal(SIGINT, SIG_DFL);
  Lesson lesson(autodiff(Device::cpu()));
  lesson.fit({.after_step = [] { EXPECT_EQ(std::signal(SIGINT, SIG_DFL), SIG_DFL); }});
  expect_error([&] { lesson.fit({.after_step = [] { throw Error("mishap"); }, .handle_interrupt = true}); },
               {"mishap"});
  EXPECT_EQ(std::signal(SIGINT, before), SIG_DFL);
}

AUTODIFF_TEST(Fit, SavesWithinAnEpochOnRequest) {
  const WholeRun run(device, false);
  Lesson lesson(device, {.dropout = 0.2});
  lesson.at_step(9, [] { throw Error("power cut"); });
  expect_error([&] { lesson.fit({.epochs = 3, .folder = run.folder, .save_every = 2, .compile = false}); }, {"power"});
  EXPECT_THAT(run.expect_the_same_end(), HasSubstr("after step 2 of epoch 2"));
}

AUTODIFF_TEST(Fit, ResumesFurtherPartsAndSavesConstants) {
  const auto average_after = [&](const Scratch& folder, int epochs) {
    Lesson lesson(device);
    optim::EMA average(lesson.model, {.decay = 0.9});
    lesson.fit({.epochs = epochs,
                .folder = folder.path(""),
                .parts = {{"average", average}, {"note", "first try"}},
                .after_step = [&] { average.update(); }});
    return average.state_dict().get("head.weight");
  };
  const Scratch whole;
  const Scratch resumed;
  average_after(resumed, 1);
  expect_same(average_after(resumed, 2), average_after(whole, 2), exactly);
  EXPECT_EQ(read_tensors(resumed.path("last.safetensors")).metadata.at("note"), "first try");
}

TEST(Fit, NeverOverwritesARunThatItCannotResume) {
  const Scratch scratch;
  Lesson(autodiff(Device::cpu())).fit({.folder = scratch.path("")});
  const std::string saved = contents_of(scratch.path("last.safetensors"));
  Lesson other(autodiff(Device::cpu()));
  other.model.head = nn::Linear{10, 4};
  expect_error([&] { other.fit({.epochs = 2, .folder = scratch.path("")}); },
               {"cannot resume", "head.weight is [3, 10]"});
  expect_error(
      [&] { Lesson(autodiff(Device::cpu())).fit({.epochs = 2, .folder = scratch.path(""), .monitor = "loss"}); },
      {"cannot resume", "has the lowest val_loss, and this one the lowest loss"});
  EXPECT_TRUE(contents_of(scratch.path("last.safetensors")) == saved);

  scratch.write("last.safetensors", saved.substr(0, 100));
  expect_error([&] { Lesson(autodiff(Device::cpu())).fit({.folder = scratch.path("")}); }, {"cannot resume"});
  EXPECT_EQ(contents_of(scratch.path("last.safetensors")).size(), 100U);
}

TEST(Fit, RefusesToResumeWithOtherMetricsOrParts) {
  const Scratch scratch;
  train::Mean first("first");
  train::Mean second("second");
  int count = 0;
  const auto fit = [&](const train::Metrics& metrics, const Checkpoint& parts, bool maximize = false) {
    Walk walk(autodiff(Device::cpu()));
    return walk.fit({.metrics = metrics, .folder = scratch.path(""), .parts = parts, .maximize = maximize});
  };
  const Checkpoint parts = {{"count", count}};
  fit({first, second}, parts);
  const char* saved = "has {loss, first, second, height}, and this one";
  train::RMSE other;
  expect_error([&] { fit({second, first}, parts); }, {"cannot resume", saved, "{loss, second, first, height}"});
  expect_error([&] { fit({first, other}, parts); }, {saved});
  expect_error([&] { fit({first}, parts); }, {saved});
  expect_error([&] { fit({first, second, other}, parts); }, {saved});
  expect_error([&] { fit({first, second}, {}); }, {"has {count}, and this one {}"});
  expect_error([&] { fit({first, second}, parts, true); }, {"this one the highest val_loss"});
  EXPECT_EQ(fit({first, second}, {{"note", "a constant"}, {"count", count}}).epochs, 1);
}

using Spoiler = std::function<Tensor(const Tensor& loss, const Tensor& factor)>;

/// Trains with `spoil` around the loss. Its factor is 1, but `bad` once so many steps are done. Expects the run to
/// diverge in epoch 2, and to end well after all when it is resumed. Gives a weight as the failure left it.
Tensor expect_divergence(Device device, int steps, double bad, const std::string& cause, const Spoiler& spoil) {
  const WholeRun run(device, true);
  Lesson lesson(device, {.dropout = 0.2});
  const State<IntTensor> done = IntTensor::zeros({}, {.device = device});
  lesson.adjust = [&](const Tensor& loss) { return spoil(loss, where(done.value() == steps, bad, 1.0)); };
  EXPECT_THAT(
      [&] { lesson.fit({.epochs = 3, .folder = run.folder, .after_step = [&] { done.assign(done.value() + 1); }}); },
      testing::ThrowsMessage<train::Diverged>(HasSubstr(cause + " is NaN or infinite in epoch 2, and " + run.folder)));
  expect_values(done.value(), {cause == "the loss" ? steps : 2 * Lesson::steps});
  run.expect_the_same_end();
  return lesson.model.head.weight;
}

Tensor scaled(const Tensor& loss, const Tensor& factor) { return loss * factor; }

AUTODIFF_TEST(Fit, ANaNLossStopsTheRunBeforeTheWeightsSeeIt) {
  for (const double bad : {NAN, INFINITY})
    EXPECT_TRUE(isfinite(expect_divergence(device, 7, bad, "the loss", scaled)).all().item());
}

AUTODIFF_TEST(Fit, ANaNValidationLossIsNotSaved) { expect_divergence(device, 10, NAN, "the validation loss", scaled); }

AUTODIFF_TEST(Fit, ANaNGradientInTheLastStepIsNotSaved) {
  expect_divergence(device, 9, NAN, "model.hidden.weight", [](const Tensor& loss, const Tensor& factor) {
    return custom_gradient(loss, {loss}, [factor](const Tensor& g) { return std::vector{g * factor}; });
  });
}

}  // namespace
}  // namespace kindling::test
