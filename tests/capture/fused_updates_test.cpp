// Adam in the kernel of a weight's gradient, which a GPU does in TF32. That holds small whole numbers exactly.

#include <gmock/gmock.h>

#include <array>
#include <vector>

#include "kindling/compile.hpp"
#include "kindling/nn/linear.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/ops.hpp"
#include "kindling/optim/adam.hpp"
#include "kindling/optim/schedules.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/snapshot.hpp"
#include "support/tf32.hpp"

namespace kindling::test {
namespace {

using testing::Contains;
using testing::HasSubstr;

void expect_updates_in_products(Device device, const PlanSummary& plan, int count) {
  EXPECT_THAT(plan.kernels, Contains(HasSubstr(" adam]")).Times(rounds_to_tf32(device) ? count : 0)) << plan;
}

/// Calls `learn(optimizer, factors)` once compiled and once eagerly, on twin optimizers.
template <class Learn>
void expect_two_fused_updates(Device device, optim::Optimizer& fused, optim::Optimizer& eager, Learn learn) {
  const auto compiled = compile([&](const Tensor& factors) { learn(fused, factors); });
  const Tensor factors = small_numbers(fused.parameters()[0].shape(), device);
  compiled(factors);
  learn(eager, factors);
  expect_updates_in_products(device, compiled.plan(), 2);
  expect_snapshot(fused, snapshot(eager));
}

}  // namespace

AUTODIFF_TEST(FusedUpdates, FollowEagerAdamOnAwkwardShapes) {
  const Tf32 tf32(true);
  constexpr std::array<int, 3> sizes[] = {{1, 2, 3}, {3, 7, 9}, {32, 64, 64}, {17, 131, 67}, {50, 260, 516}};
  for (const auto& [batch, outputs, inputs] : sizes) {
    const Tensor first = Tensor::randn({outputs, inputs}, on());
    const auto optimizer_on = [&](const Parameter& weight, const Parameter& bias) {
      const optim::Group group{.params = {bias, weight}, .lr_scale = 0.5};
      return optim::Adam({group}, {.lr = optim::exponential_lr(0.1, 0.9), .weight_decay = 0.25});
    };
    optim::Adam fused = optimizer_on(first, first.sum(1));
    optim::Adam eager = optimizer_on(first, first.sum(1));
    const auto step = [](optim::Adam& adam, const Tensor& x, const Tensor& factors) {
      adam.step((nn::linear(x, adam.parameters()[1], adam.parameters()[0]) * factors).sum().backward());
    };
    const auto compiled = compile([&](const Tensor& x, const Tensor& factors) { step(fused, x, factors); });
    std::vector<Tensor> held;  // so that each batch lies elsewhere, and the weight moves once
    for (int i = 0; i < 5; ++i) {
      const Tensor x = held.emplace_back(small_numbers({batch, inputs}, device));
      const Tensor factors = small_numbers({batch, outputs}, device);
      if (i == 2) held.push_back(fused.parameters()[1].value());
      compiled(x, factors);
      step(eager, x, factors);
    }
    expect_updates_in_products(device, compiled.plan(), 1);
    expect_snapshot(fused, snapshot(eager));
  }
}

AUTODIFF_TEST(FusedUpdates, ReadTheWeightsAsTheyWereBeforeTheStep) {
  const Tf32 tf32(true);
  const Tensor a = small_numbers({48, 48}, device);
  const Tensor b = small_numbers({48, 48}, device);
  optim::AdamW fused({Parameter(a), Parameter(b)}, {.lr = 0.5});
  optim::AdamW eager({Parameter(a), Parameter(b)}, {.lr = 0.5});
  expect_two_fused_updates(device, fused, eager, [](optim::Optimizer& adam, const Tensor& factors) {
    adam.step((matmul(adam.parameters()[0], adam.parameters()[1]) * factors).sum().backward());
  });
}

AUTODIFF_TEST(FusedUpdates, TakeTwoStepsInOneCallWithGradientsThatReadTheirWeight) {
  const Tf32 tf32(true);
  const Tensor first = small_numbers({48, 48}, device);
  // With no memory and next to no `eps`, each step moves a weight by exactly 0 or 1.
  const optim::AdamOptions options{.lr = 1, .betas = {0, 0}, .eps = 1e-30};
  optim::Adam fused({Parameter(first)}, options);
  optim::Adam eager({Parameter(first)}, options);
  expect_two_fused_updates(device, fused, eager, [](optim::Optimizer& adam, const Tensor& factors) {
    const Parameter weight = adam.parameters()[0];
    for (int i = 0; i < 2; ++i) adam.step((matmul(weight.value().detach(), weight) * factors).sum().backward());
  });
}

AUTODIFF_TEST(FusedUpdates, LeaveEverythingAsItWasAfterABadLabel) {
  const Tf32 tf32(true);
  const Parameter weight = Tensor::randn({40, 100}, on());
  optim::AdamW adam({weight});
  const auto step = compile(
      [&](const Tensor& x, const IntTensor& y) { adam.step(nn::cross_entropy(nn::linear(x, weight), y).backward()); });
  const Tensor x = Tensor::randn({2, 100}, on());
  step(x, ints({0, 39}));
  expect_updates_in_products(device, step.plan(), 1);

  const std::vector<Tensor> before = snapshot(adam);
  expect_error(
      [&] {
        step(x, ints({0, 40}));
        device.synchronize();
      },
      {"40"});
  expect_snapshot(adam, before, 0);

  step(x, ints({0, 39}));
  const std::vector<Tensor> after = snapshot(adam);
  const auto is_count_of_two = [](const Tensor& state) { return state.numel() == 1 && state.item() == 2; };
  EXPECT_THAT(after, Contains(testing::Truly(is_count_of_two)));
  EXPECT_FALSE(allclose(after[0], before[0]));
}

}  // namespace kindling::test
