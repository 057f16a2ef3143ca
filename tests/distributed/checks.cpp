#include "distributed/checks.hpp"

#include "kindling/compile.hpp"
#include "support/lesson.hpp"

namespace kindling::test {
namespace {

constexpr Tolerance rounding{1e-5, 2e-6};

/// Only rank 0 starts as the single process does, so the others match only if its weights and order reach them.
LessonOptions in(distributed::ProcessGroup& group) { return {.seed = 1U + group.rank(), .group = &group}; }

}  // namespace

void expect_sums_and_averages(distributed::ProcessGroup& group, Device device) {
  const double own = group.rank() + 1;
  const double n = group.size();
  for (const DType dtype : {DType::f32, DType::f64, DType::bf16}) {
    const Tensor x = Tensor::from({own, 0.0, 1.0, 2.0}, {2, 2}, {dtype, device});
    const Tensor total = group.sum(x.transpose(0, 1));
    expect_same(total, Tensor::from({n * (n + 1) / 2, n, 0.0, 2 * n}, {2, 2}, {.dtype = dtype}), exactly);
    EXPECT_EQ(total.device(), device);
  }
  const std::vector<Tensor> means =
      group.average({Tensor::full({2}, own, {DType::f64, device}), Tensor::zeros({0, 3}, {.device = device}),
                     Tensor::full({}, 3, {DType::f16, device})},
                    own);
  expect_same(means.at(0), Tensor::full({2}, (2 * n + 1) / 3, {.dtype = DType::f64}), {1e-14, 0});
  expect_same(means.at(1), Tensor::zeros({0, 3}));
  expect_same(means.at(2), Tensor::full({}, 3, {.dtype = DType::f16}));
}

void expect_a_loop_by_hand_to_match_one_process(distributed::ProcessGroup& group, Device device) {
  Lesson alone(device);
  alone.fit({.epochs = 2});

  Lesson lesson(device, in(group));
  group.broadcast({{"model", lesson.model}, {"loader", lesson.loader}});
  const auto gradients_of =
      compile([&](const Tensor& x, const IntTensor& y) { return nn::cross_entropy(lesson.model(x), y).backward(); });
  const auto update = compile([&](const Gradients& gradients) { lesson.optimizer.step(gradients); });
  for (int epoch = 0; epoch < 2; ++epoch) {
    for (const auto& [x, y] : lesson.loader) update(group.average(gradients_of(x, y), x.size(0)));
  }
  expect_same_parameters(lesson.model, alone.model, rounding);
}

void expect_fit_to_match_one_process(distributed::ProcessGroup& group, Device device) {
  Lesson alone(device);
  const train::FitResult expected = alone.fit({.epochs = 4, .max_grad_norm = 0.5});
  for (const bool shards_validation : {true, false}) {
    Lesson lesson(device, in(group));
    const train::FitResult result = lesson.fit(
        {.epochs = 4, .validation = shards_validation ? &lesson.validation : &alone.validation, .max_grad_norm = 0.5});
    expect_same_parameters(lesson.model, alone.model, rounding);
    expect_same_history(result.history, expected.history, rounding);
  }
}

}  // namespace kindling::test
