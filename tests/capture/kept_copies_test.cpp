// The bf16 copies of its weights that a GPU's plan keeps from one step to the next.

#include <gmock/gmock.h>

#include <algorithm>
#include <functional>

#include "kindling/compile.hpp"
#include "kindling/modes.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/optim/adam.hpp"
#include "kindling/profiler.hpp"
#include "support/backends.hpp"
#include "support/mlp.hpp"

namespace kindling::test {
namespace {

/// A step returns the scores from before its update, so they show which weights it read.
struct Trainee {
  explicit Trainee(Device device) : model(device), adam(model.parameters(), {.lr = 0.1}), batch(device, 8) {}

  Tensor scores(const Tensor& x) const {
    const Autocast guard(DType::bf16);
    return model(x);
  }

  Tensor learn(const Tensor& x, const IntTensor& y) {
    const Tensor result = scores(x);
    adam.step(nn::cross_entropy(result, y).backward());
    return result.detach();
  }

  void expect_step_on_present_weights(Here here = {}) {
    const Tensor expected = scores(batch.x).detach();
    expect_same(step(batch.x, batch.y), expected, exactly, here);
  }

  Mlp model;
  optim::Adam adam;
  Batch batch;
  Compiled<Tensor(Tensor, IntTensor)> step =
      compile([this](const Tensor& x, const IntTensor& y) { return learn(x, y); });
};

}  // namespace

AUTODIFF_TEST(KeptCopies, SaveAGpuTheCastsOfItsWeights) {
  Trainee trainee(device);
  const auto casts_of_hidden_weight = [&] {
    const Profiler profiler;
    trainee.step(trainee.batch.x, trainee.batch.y);
    return std::ranges::count_if(
        profiler.rows(), [](const ProfileRow& row) { return row.name == "cast" && row.shapes == "f32[10, 6]"; });
  };
  EXPECT_EQ(casts_of_hidden_weight(), 1);
  EXPECT_EQ(casts_of_hidden_weight(), device.is_cuda() ? 0 : 1);
  for (int i = 0; i < 8; ++i) trainee.expect_step_on_present_weights();
}

AUTODIFF_TEST(KeptCopies, AreMadeEachTimeIfTheyAreReadAfterTheUpdate) {
  const Parameter weight = Tensor::randn({50}, on());
  optim::Adam adam({weight}, {.lr = 1});
  const auto step = compile([&] {
    const Tensor copy = weight.value().cast(DType::bf16);
    adam.step(weight.sum().backward());
    return copy.cast(DType::f32) - weight.value();
  });
  for (int i = 0; i < 3; ++i) {
    const Tensor before = weight.value().cast(DType::bf16).cast(DType::f32);
    const Tensor difference = step();
    expect_same(difference, before - weight.value(), exactly);
  }
}

AUTODIFF_TEST(KeptCopies, FollowEveryOtherWrite) {
  Trainee trainee(device);
  const Mlp other(device);
  const Batch small(device, 3);
  const Parameter& weight = trainee.model.head.weight;
  const auto halve = compile([&] { weight.assign(weight / 2); });
  Tensor held;
  const std::function<void()> writes[] = {
      [&] { weight.assign(-weight); },
      halve,
      [&] { trainee.model.load_state_dict(other.state_dict()); },
      [&] { trainee.learn(small.x, small.y); },
      [&] { trainee.step(small.x, small.y); },
      [&] { held = weight.value(); },
      [&] {
        const auto fail = [&] { trainee.step(trainee.batch.x, trainee.batch.y + 3), device.synchronize(); };
        expect_error(fail, {"out of range"});
      },
  };
  trainee.expect_step_on_present_weights();
  for (const auto& write : writes) {
    SCOPED_TRACE(&write - writes);
    write();
    for (int i = 0; i < 2; ++i) trainee.expect_step_on_present_weights();
  }
}

}  // namespace kindling::test
