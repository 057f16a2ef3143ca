// The pieces that stop a loop: early stopping, Ctrl-C and the check of a model's fields.

#include <cmath>
#include <csignal>

#include "kindling/compile.hpp"
#include "kindling/modes.hpp"
#include "kindling/optim/plateau.hpp"
#include "kindling/optim/sgd.hpp"
#include "kindling/train/check_fields.hpp"
#include "kindling/train/early_stopping.hpp"
#include "kindling/train/interrupt.hpp"
#include "support/backends.hpp"
#include "support/mlp.hpp"

namespace kindling::test {
namespace {

/// A letter for each value: `b` if it is the best, `!` if the run should stop, else `.`.
std::string verdicts(const train::EarlyStoppingOptions& options, const std::vector<double>& values) {
  train::EarlyStopping stopping(options);
  std::string letters;
  for (const double value : values) {
    const bool is_best = stopping.step(value);
    letters += stopping.should_stop() ? '!' : is_best ? 'b' : '.';
  }
  return letters;
}

TEST(EarlyStopping, WaitsForItsPatience) {
  EXPECT_EQ(verdicts({.patience = 1}, {5, 6, 4, 4, NAN}), "b.b.!");
  EXPECT_EQ(verdicts({.patience = 1, .maximize = true}, {-5, -6, -4, -5, -6}), "b.b.!");
  EXPECT_EQ(verdicts({.patience = 1, .min_delta = 1}, {9, 8.4, 7.8, 7.5, 7.2}), "bbbb!");
  expect_error([] { verdicts({.patience = -1}, {}); }, {"patience is -1"});
}

TEST(EarlyStopping, CountsAsReduceLROnPlateauDoes) {
  for (const int patience : {0, 1, 3}) {
    optim::SGD optimizer({Parameter(Tensor::zeros({}))}, {.lr = 1});
    optim::ReduceLROnPlateau plateau(optimizer, {.patience = patience});
    train::EarlyStopping stopping({.patience = patience});
    for (int i = 0; i < 6; ++i) {
      plateau.step(1);
      stopping.step(1);
      EXPECT_EQ(stopping.should_stop(), optimizer.lr() < 1) << patience << ' ' << i;
    }
  }
}

TEST(EarlyStopping, ResumesFromItsState) {
  train::EarlyStopping saved({.patience = 1});
  train::EarlyStopping loaded({.patience = 1});
  saved.step(1);
  saved.step(2);
  loaded.load_state_dict(saved.state_dict());
  EXPECT_FALSE(loaded.step(1.5));
  EXPECT_TRUE(loaded.should_stop());
}

volatile std::sig_atomic_t own_handler_calls = 0;
void own_handler(int /*signal*/) { own_handler_calls = own_handler_calls + 1; }

TEST(InterruptGuard, TakesOneSignalAndRestoresTheHandler) {
  for (const int signal : {SIGINT, SIGTERM}) {
    const auto before = std::signal(signal, own_handler);
    own_handler_calls = 0;
    {
      const train::InterruptGuard guard;
      EXPECT_FALSE(train::InterruptGuard().requested());
      std::raise(signal);
      EXPECT_TRUE(guard.requested());
      EXPECT_EQ(own_handler_calls, 0);
      std::raise(signal);
      EXPECT_EQ(own_handler_calls, 1);
    }
    EXPECT_FALSE(train::InterruptGuard().requested());
    EXPECT_EQ(std::signal(signal, before), own_handler);
  }
}

TEST(InterruptGuard, IgnoresABrokenPipeWhileItLives) {
  const auto before = std::signal(SIGPIPE, own_handler);
  own_handler_calls = 0;
  {
    const train::InterruptGuard guard;
    std::raise(SIGPIPE);
    std::raise(SIGPIPE);
    EXPECT_FALSE(guard.requested());
  }
  EXPECT_EQ(own_handler_calls, 0);
  EXPECT_EQ(std::signal(SIGPIPE, before), own_handler);
}

TEST(InterruptGuard, LeavesAnIgnoredSignalIgnored) {
  const auto before = std::signal(SIGINT, SIG_IGN);
  {
    const train::InterruptGuard guard;
    std::raise(SIGINT);
    EXPECT_FALSE(guard.requested());
  }
  std::signal(SIGINT, before);
}

struct Forgetful : nn::Module {
  Tensor operator()(const Tensor& x) const { return head(hidden(x)); }

  nn::Linear hidden{6, 4};
  nn::Linear head{4, 3};
  KINDLING_FIELDS(hidden)
};

AUTODIFF_TEST(CheckFields, ReportsAParameterThatIsNotListed) {
  Forgetful model;
  model.to(device);
  const auto forward = [&](const Tensor& x) { train::check_fields(model, [&] { model(x); }); };
  const Tensor x = Tensor::ones({2, 6}, on());
  const std::vector<std::string_view> report = {"KINDLING_FIELDS", "shape [3, 4], used after model.hidden.",
                                                "shape [3]"};
  expect_error([&] { forward(x); }, report);
  expect_error([&] { compile(forward)(x); }, report);
}

AUTODIFF_TEST(CheckFields, LetsTeachersAndOtherPartsPass) {
  const Mlp student(device);
  Mlp teacher(device);
  const Batch batch(device, 2);
  const auto both = [&] { student(batch.x), teacher(batch.x); };
  expect_error([&] { train::check_fields(student, both); }, {"KINDLING_FIELDS"});
  train::check_fields({{"student", student}, {"teacher", teacher}}, both);
  train::check_fields(student, [&] {
    const NoGrad untracked;
    teacher(batch.x);
  });
  teacher.freeze();
  train::check_fields(student, both);
  expect_error([&] { train::check_fields(student, [&] { student(batch.x.transpose(0, 1)); }); }, {"[6, 2]"});
}

}  // namespace
}  // namespace kindling::test
