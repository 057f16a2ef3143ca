#pragma once

#include <functional>

#include "kindling/nn/losses.hpp"
#include "kindling/optim/adam.hpp"
#include "kindling/optim/schedules.hpp"
#include "kindling/train/fit.hpp"
#include "support/mlp.hpp"

namespace kindling::test {

struct LessonOptions {
  double dropout = 0;
  std::uint64_t seed = 1;  ///< of the weights, the order and the masks. The samples are always the same
  distributed::ProcessGroup* group = nullptr;
};

/// All that `fit` needs to train an `Mlp`. An epoch has four batches of 12 samples, and one of 5.
struct Lesson {
  using Loader = data::Loader<Tensor, IntTensor>;
  static constexpr int steps = 5;

  explicit Lesson(Device device, const LessonOptions& options = {})
      : group(options.group),
        model((manual_seed(options.seed), device), options.dropout),
        optimizer(model.parameters(), {.lr = optim::cosine_annealing_lr(0.03, 100)}),
        loader(loader_of(Batch(device, 53, Generator(7)), true)),
        validation(loader_of(Batch(device, 31, Generator(8)), false)) {}

  Loader loader_of(const Batch& samples, bool shuffle) const {
    const data::Shard shard = group != nullptr ? group->shard() : data::Shard{};
    return Loader({samples.x, samples.y}, {.batch_size = 12, .shuffle = shuffle, .shard = shard});
  }

  /// With validation and accuracy, and in silence unless the options name a stream of their own.
  train::FitResult fit(train::FitOptions options) {
    if (options.validation == nullptr) options.validation = &validation;
    if (options.output == stdout) options.output = nullptr;
    options.metrics.emplace_back(accuracy);
    options.group = group;
    const auto loss = [&](const Tensor& x, const IntTensor& y) {
      const Tensor scores = model(x);
      accuracy.update(scores, y);
      return adjust(nn::cross_entropy(scores, y));
    };
    return train::fit(model, optimizer, loader, loss, options);
  }

  /// For a run that is not compiled: does something in the forward pass of one training step, counted from 1.
  void at_step(int step, const std::function<void()>& action) {
    adjust = [this, step, action](const Tensor& loss) mutable {
      if (model.is_training() && --step == 0) action();
      return loss;
    };
  }

  distributed::ProcessGroup* group;
  Mlp model;
  optim::AdamW optimizer;
  Loader loader;
  Loader validation;
  train::Accuracy accuracy;
  std::function<Tensor(const Tensor& loss)> adjust = [](const Tensor& loss) { return loss; };
};

inline void expect_same_history(const train::History& actual, const train::History& expected, Tolerance tolerance) {
  ASSERT_EQ(actual.curves().size(), expected.curves().size());
  for (const auto& [name, steps, values] : expected.curves()) {
    SCOPED_TRACE(name);
    EXPECT_EQ(actual.at(name).steps, steps);
    expect_values(Tensor::from(actual.at(name).values, {.dtype = DType::f64}), values, tolerance);
  }
}

}  // namespace kindling::test
