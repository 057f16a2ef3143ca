// Adam with its schedule and its clipping, which a GPU does in one kernel.

#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "kindling/compile.hpp"
#include "kindling/modes.hpp"
#include "kindling/nn/convolution.hpp"
#include "kindling/optim/adam.hpp"
#include "kindling/optim/clip.hpp"
#include "kindling/optim/schedules.hpp"
#include "kindling/profiler.hpp"
#include "support/backends.hpp"
#include "support/snapshot.hpp"

namespace kindling::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using Tensors = std::vector<Tensor>;

/// AdamW on a schedule, whose parameters take turns in two groups.
struct Learner {
  explicit Learner(const Tensors& first) : parameters(first.begin(), first.end()), adam(groups(), options()) {}

  optim::Groups groups() const {
    std::vector<optim::Group> both{{.params = {}}, {.params = {}, .lr_scale = 0.5, .weight_decay = 0}};
    for (std::size_t i = 0; i < parameters.size(); ++i) both[i % 2].params.push_back(parameters[i]);
    return both;
  }
  static optim::AdamWOptions options() { return {.lr = optim::cosine_annealing_lr(0.1, 6), .eps = 0.01}; }

  /// Those of a loss with these slopes.
  Gradients gradients(const Tensors& slopes) const {
    Tensor loss = (parameters[0] * slopes[0]).sum();
    for (std::size_t i = 1; i < slopes.size(); ++i) loss += (parameters[i] * slopes[i]).sum();
    return loss.backward();
  }

  Tensor clipped_step(const Tensors& slopes) {
    const auto [clipped, norm] = optim::clip_grad_norm(gradients(slopes), 2);
    adam.step(clipped);
    return norm;
  }

  std::vector<Parameter> parameters;
  optim::AdamW adam;
};

Tensors random_like(const std::vector<Shape>& shapes, Device device) {
  Tensors all;
  for (const Shape& shape : shapes) all.push_back(Tensor::randn(shape, {.device = device}));
  return all;
}

/// Takes some steps compiled and eagerly, on twin learners, and gives the plan.
PlanSummary expect_like_eager(Device device, const std::vector<Shape>& shapes,
                              const std::function<Tensor(Learner&, const Tensors&)>& learn) {
  const Tensors first = random_like(shapes, device);
  Learner fused(first);
  Learner eager(first);
  const auto step = compile([&](const Tensors& slopes) { return learn(fused, slopes); });
  for (int i = 0; i < 5; ++i) {
    const Tensors slopes = random_like(shapes, device);
    expect_same(step(slopes), learn(eager, slopes), exactly);
  }
  expect_snapshot(fused.adam, snapshot(eager.adam), 0);
  return step.plan();
}

void expect_on_gpu(const PlanSummary& plan, const char* stages, int times = 1) {
  EXPECT_THAT(plan.kernels, Contains(testing::ContainsRegex(stages)).Times(plan.device == "cpu" ? 0 : times)) << plan;
}

constexpr const char* all_stages = R"(sum_of_squares\+fused.sqrt .* cos .*\+adam\+adam\()";

}  // namespace

AUTODIFF_TEST(OptimizerKernel, ClipsSchedulesAndUpdatesEveryGroupAsEagerOpsDo) {
  std::vector<Shape> many;  // more than one launch takes
  for (int i = 0; i < 200; ++i) many.push_back({1 + i * i % 5003});
  for (const std::vector<Shape>& shapes : {{{3}, {2}}, {{67, 131}, {1025}, {4096}, {}}, {{1500, 1031}, {7}}, many}) {
    const PlanSummary plan = expect_like_eager(device, shapes, &Learner::clipped_step);
    expect_on_gpu(plan, all_stages);
    EXPECT_THAT(plan.kernels, Contains(HasSubstr("assign")).Times(device.is_cuda() ? 0 : 1));
  }
}

AUTODIFF_TEST(OptimizerKernel, TakesAnEmptyParameter) {
  expect_like_eager(device, {{3}, {2}, {0}}, &Learner::clipped_step);
  expect_like_eager(device, {{3}, {2}, {0}}, [](Learner& learner, const Tensors& slopes) {
    learner.adam.step(learner.gradients(slopes));
    return slopes[0];
  });
}

AUTODIFF_TEST(OptimizerKernel, RunsOutsideAGraphForAProfiler) {
  const Profiler profiler;
  expect_like_eager(device, {{67, 131}, {9}}, &Learner::clipped_step);
  const auto has_stages = [](const ProfileRow& row) { return row.name.ends_with("+adam+adam"); };
  EXPECT_EQ(std::ranges::count_if(profiler.rows(), has_stages), device.is_cuda() ? 1 : 0);
}

AUTODIFF_TEST(OptimizerKernel, TakesAScheduleAloneAndTwoStepsInOneCall) {
  const PlanSummary plan = expect_like_eager(device, {{67, 131}, {9}}, [](Learner& learner, const Tensors& slopes) {
    for (int i = 0; i < 2; ++i) learner.adam.step(learner.gradients(slopes));
    return learner.parameters[1].value().detach();
  });
  expect_on_gpu(plan, R"(cos .*\+adam\+adam\()", 2);
}

AUTODIFF_TEST(OptimizerKernel, LeavesApartANormThatIsReadBeforeTheUpdate) {
  const PlanSummary plan = expect_like_eager(device, {{67, 131}, {9}}, [](Learner& learner, const Tensors& slopes) {
    const auto [clipped, norm] = optim::clip_grad_norm(learner.gradients(slopes), 2);
    const Tensor scaled = slopes[1] * norm;
    learner.adam.step(clipped);
    return scaled;
  });
  expect_on_gpu(plan, R"(sum_of_squares\+)", 0);
}

AUTODIFF_TEST(OptimizerKernel, WaitsForAGradientThatIsComputedWithTheRate) {
  const PlanSummary plan = expect_like_eager(device, {{}, {}}, [](Learner& learner, const Tensors& slopes) {
    learner.adam.step(learner.gradients({slopes[0] * 2 + 1, slopes[1] - slopes[0]}));
    return slopes[0];
  });
  expect_on_gpu(plan, R"(\+adam)", 0);
}

AUTODIFF_TEST(OptimizerKernel, LeavesEverythingAsItWasAfterABadIndex) {
  const Tensors slopes = random_like({{5000}, {9}}, device);
  Learner learner(slopes);
  Learner healthy(slopes);
  const auto step = compile([&](const IntTensor& at) {
    slopes[1].gather(0, at);
    learner.clipped_step(slopes);
  });
  for (int i = 0; i < 2; ++i) {
    expect_error([&] { step(ints({9})), device.synchronize(); }, {"gather", "9"});
    step(ints({8}));
    healthy.clipped_step(slopes);
    expect_snapshot(learner.adam, snapshot(healthy.adam), 0);
  }
  expect_on_gpu(step.plan(), all_stages);
}

AUTODIFF_TEST(OptimizerKernel, WritesTheBf16CopiesToo) {
  Learner learner(random_like({{40, 30}, {30, 20}}, device));
  const auto product = [&] {
    const Autocast guard(DType::bf16);
    return matmul(learner.parameters[0], learner.parameters[1]);
  };
  const auto step = compile([&] {
    const Tensor y = product();
    learner.adam.step(optim::clip_grad_norm(square(y.cast(DType::f32)).sum().backward(), 2).gradients);
    return y.detach();
  });
  for (int i = 0; i < 4; ++i) {
    const Tensor expected = product().detach();
    expect_same(step(), expected, exactly);
  }
  expect_on_gpu(step.plan(), R"(bf16.40, 30.*bf16.30, 20.* = sum_of_squares\+fused.* cos .*\+adam\+adam\()");
}

AUTODIFF_TEST(OptimizerKernel, AppliesTheFactorToGradientsThatAreNotContiguous) {
  const Tensors first = random_like({{5, 3, 3, 3}, {5}}, device);
  optim::AdamW fused(std::vector<Parameter>(first.begin(), first.end()));
  optim::AdamW eager(std::vector<Parameter>(first.begin(), first.end()));
  const auto learn = [](optim::AdamW& adam, const Tensor& x) {
    const Tensor y = nn::conv2d(x, adam.parameters()[0], adam.parameters()[1]);
    adam.step(optim::clip_grad_norm(y.sum().backward(), 2).gradients);
  };
  const auto step = compile([&](const Tensor& x) { learn(fused, x); });
  for (int i = 0; i < 3; ++i) {
    const Tensor x = Tensor::randn({2, 3, 6, 6}, on());
    step(x);
    learn(eager, x);
  }
  expect_snapshot(fused, snapshot(eager));
  EXPECT_THAT(step.plan().kernels, Contains(HasSubstr("mul")).Times(0)) << step.plan();
}

}  // namespace kindling::test
