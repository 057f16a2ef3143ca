// Whole training steps under `compile`, from one thread and from several.

#include <gmock/gmock.h>

#include <functional>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/modes.hpp"
#include "kindling/nn/attention.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/optim/adam.hpp"
#include "kindling/optim/sgd.hpp"
#include "support/backends.hpp"
#include "support/concurrently.hpp"
#include "support/mlp.hpp"
#include "support/tf32.hpp"

namespace kindling::test {
namespace {

using Step = std::function<Tensor(const Tensor&)>;

/// A step in which `w` gets the argument as its gradient, and which returns the new `w`.
Step step_of(const Parameter& w, optim::Optimizer& optimizer, bool compiled) {
  const Step step = [&](const Tensor& gradient) {
    optimizer.step((w * gradient).backward());
    return w.detach();
  };
  return compiled ? compile(step) : step;
}

constexpr int threads = 4;

}  // namespace

AUTODIFF_TEST(Training, FollowsSetLr) {
  for (const bool compiled : {false, true}) {
    const Parameter w = floats({1});
    optim::SGD optimizer({w});
    const Step step = step_of(w, optimizer, compiled);
    for (const auto& [lr, expected] : {std::pair{0.5, 0.5}, {0.25, 0.25}, {0.0, 0.25}}) {
      optimizer.set_lr(lr);
      expect_values(step(floats({1})), {expected});
    }
  }
}

AUTODIFF_TEST(Training, AdvancesAScheduleUntilSetLrReplacesIt) {
  for (const bool compiled : {false, true}) {
    const Parameter w = floats({0});
    optim::SGD optimizer({w}, {.lr = [](const IntTensor& step) { return pow(10, step.to_float()); }});
    const Step step = step_of(w, optimizer, compiled);
    for (const double expected : {1, 11, 111, 1111}) expect_values(step(floats({-1})), {expected});
    optimizer.set_lr(2);
    for (const double expected : {1113, 1115}) expect_values(step(floats({-1})), {expected});
  }
}

AUTODIFF_TEST(Training, AdvancesAdamsStepCount) {
  for (const bool compiled : {false, true}) {
    const Parameter w = floats({1});
    optim::Adam optimizer({w}, {.lr = 0.1});
    const Step step = step_of(w, optimizer, compiled);
    expect_values(step(floats({1})), {0.9});
    expect_values(step(floats({1})), {0.8});
    expect_values(step(floats({-1})), {0.7738007});
  }
}

AUTODIFF_TEST(Training, MatchesEagerThroughAnEventfulRun) {
  const auto run = [&](bool compiled) {
    manual_seed(7);
    Mlp model(device, 0.25);
    optim::AdamW optimizer(model.parameters(), {.lr = 0.01});
    std::function step = [&](const Tensor& x, const IntTensor& y) {
      Tensor loss = nn::cross_entropy(model(x), y);
      if (is_grad_enabled()) optimizer.step(loss.backward());
      return loss.detach();
    };
    const auto eager_step = step;
    if (compiled) step = compile(step);

    std::vector<Tensor> losses;
    for (int epoch = 0; epoch < 8; ++epoch) {
      model.train();
      model.hidden.freeze(epoch == 2);
      if (epoch == 3) optimizer.set_lr(0.03);
      if (epoch == 4) model.head.weight.assign(model.head.weight / 2);
      for (const int rows : {32, 32, 32, 5}) {
        const Batch batch(device, rows);
        losses.push_back((epoch == 5 ? eager_step : step)(batch.x, batch.y));
      }
      model.eval();
      const NoGrad guard;
      const Batch batch(device, 32, Generator(1));
      losses.push_back(step(batch.x, batch.y));
    }
    EXPECT_LT(losses.back().item(), losses[4].item() / 2);
    return std::pair{stack(losses), std::move(model)};
  };
  const auto [eager_losses, eager_model] = run(false);
  const auto [compiled_losses, compiled_model] = run(true);
  expect_same(compiled_losses, eager_losses, {1e-4, 1e-5});
  expect_same_parameters(compiled_model, eager_model, {1e-4, 1e-5});
}

AUTODIFF_TEST(Training, AccumulatesAcrossCompiledFunctions) {
  const Parameter w = floats({1});
  optim::SGD optimizer({w}, {.lr = 1});
  const auto gradients_of = compile([&](const Tensor& x) { return (w * w * x).backward(); });
  const auto apply = compile([&](const Gradients& total) { optimizer.step(total / 2); });
  for (const double expected : {-3, 9, -27}) {
    apply(gradients_of(floats({1})) + gradients_of(floats({3})));
    expect_values(w, {expected});
  }
}

AUTODIFF_TEST(Training, WritesAttentionsGradientsWhereTheyWereSplit) {
  for (const auto& [features, dtype] :
       {std::pair(5, DType::f32), {16, DType::f32}, {72, DType::f32}, {24, DType::bf16}}) {
    if (dtype == DType::bf16 && !device.is_cuda()) continue;
    const Tf32 tf32(features == 16);
    for (const int split_axis : {0, 2, 3}) {
      const auto gradient_of = [=](const Tensor& given) {
        const Tensor x = given.detach().require_grad();
        std::vector<Tensor> parts = x.chunk(3, split_axis);
        for (Tensor& part : parts) part = part.transpose(1, 2);
        const Tensor y = nn::scaled_dot_product_attention(parts[0], parts[1], parts[2], {.is_causal = true});
        return grad(y, {x}, {.grad_output = parts[0].detach()})[0];
      };
      Shape shape{2, 70, 2, features};
      shape[split_axis] *= 3;
      const Tensor x = Tensor::randn(shape, on(dtype));
      const auto compiled = compile(gradient_of);
      expect_same(compiled(x), gradient_of(x), exactly);
      EXPECT_THAT(compiled.plan().kernels.back(), testing::HasSubstr("= attention_gradient("));
    }
  }
}

BACKEND_TEST(Training, FollowsATieMadeAfterRecording) {
  Parameter a = floats({1});
  const Parameter b = floats({10});
  const auto total = compile([&] { return (a + b).detach(); }, {.recheck = Recheck::never});
  expect_values(total(), {11});
  a.tie(b);
  expect_values(total(), {20});
}

BACKEND_TEST(Threads, CallOneCompiledFunction) {
  const Mlp model(device);
  const auto predict = compile(std::cref(model), {.max_plans = 2});
  concurrently(threads, [&](int i) {
    const Generator generator(i);
    for (int call = 0; call < 40; ++call) {
      const Tensor x = Batch(device, call % 10 == 9 ? 2 + i : 8, generator).x;
      expect_same(predict(x), model(x));
      EXPECT_FALSE(predict.plan().kernels.empty());
    }
  });
}

BACKEND_TEST(Threads, LoseNoUpdateThroughOneCompiledFunction) {
  const State<IntTensor> count = ints({0});
  const auto take_ticket = compile([&] {
    count.assign(count.value() + 1);
    return count.value();
  });
  std::vector<IntTensor> tickets(std::size_t{threads} * 50);
  concurrently(threads, [&](int i) {
    for (int call = 0; call < 50; ++call) tickets[(i * 50) + call] = take_ticket();
  });
  expect_same(cat(tickets).sort().values, IntTensor::arange(1, (threads * 50) + 1));
}

BACKEND_TEST(Threads, DrawDistinctNumbersThroughOneCompiledFunction) {
  const auto draw = [&] { return IntTensor::rand({2}, on()); };
  const auto compiled = compile(draw);
  std::vector<IntTensor> drawn(std::size_t{threads} * 20);
  concurrently(threads, [&](int i) {
    for (int call = 0; call < 20; ++call) drawn[(i * 20) + call] = compiled();
  });
  const IntTensor actual = cat(drawn).sort().values;
  manual_seed(0);
  for (IntTensor& numbers : drawn) numbers = draw();
  expect_same(actual, cat(drawn).sort().values);
}

BACKEND_TEST(Threads, ReadACellWhileAPlanWritesIt) {
  const State<Tensor> cell = Tensor::zeros({4099}, on());
  const auto step = compile([&] { cell.assign(cell.value() + 1); });
  concurrently(threads, [&](int i) {
    for (int call = 0; call < 100; ++call) {
      if (i == 0) {
        step();
      } else {
        const Tensor seen = cell.value();
        const double first = seen[0].item();
        EXPECT_TRUE((seen == first).all().item()) << "a tensor changed after it was read";
      }
    }
  });
  EXPECT_TRUE((cell.value() == 100).all().item());
}

BACKEND_TEST(Threads, StayEagerWhileAnotherRecords) {
  const State<Tensor> cell = floats({1});
  const auto f = compile(
      [&](const Tensor& x) {
        concurrently(1, [&](int /*thread*/) {
          cell.assign(cell.value() * 2);
          expect_values(cell.value(), {2});
        });
        return x + cell.value();
      },
      {.recheck = Recheck::never});
  for (int call = 0; call < 2; ++call) expect_values(f(floats({10})), {12});
}

}  // namespace kindling::test
