// Several threads at once. These tests mean most under ThreadSanitizer.

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/modes.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/optim/adam.hpp"
#include "kindling/recompute.hpp"
#include "support/backends.hpp"
#include "support/concurrently.hpp"
#include "support/mlp.hpp"

namespace kindling::test {
namespace {

constexpr int threads = 4;

void train(const Mlp& model, int seed, bool compiled) {
  const Generator generator(seed);
  optim::AdamW optimizer(model.parameters(), {.lr = 1e-2});
  std::function step = [&](const Tensor& x, const IntTensor& y) {
    optimizer.step(nn::cross_entropy(model(x), y).backward());
  };
  if (compiled) step = compile(step);
  for (int i = 0; i < 40; ++i) {
    const Batch batch(model.head.weight.device(), 16, generator);
    step(batch.x, batch.y);
  }
}

}  // namespace

AUTODIFF_TEST(Threads, TrainSeparateModels) {
  std::vector<Mlp> together;
  std::vector<Mlp> alone;
  for (int i = 0; i < threads; ++i) copy_parameters(together.emplace_back(device), alone.emplace_back(device));
  concurrently(threads, [&](int i) { train(together[i], i, i % 2 == 0); });
  for (int i = 0; i < threads; ++i) {
    train(alone[i], i, i % 2 == 0);
    expect_same_parameters(together[i], alone[i], exactly);
  }
}

AUTODIFF_TEST(Threads, DifferentiateThroughSharedParameters) {
  const Mlp model(device);
  const auto gradients_for = [&](int i) {
    const Batch batch(device, 8 + i, Generator(i));
    const Tensor logits = i % 2 == 0 ? model(batch.x) : checkpoint(std::cref(model), {batch.x});
    return nn::cross_entropy(logits, batch.y).backward();
  };
  std::vector<Gradients> results(threads);
  concurrently(threads, [&](int i) {
    for (int repeat = 0; repeat < 50; ++repeat) results[i] = gradients_for(i);
  });
  for (int i = 0; i < threads; ++i) {
    const Gradients expected = gradients_for(i);
    for (const Parameter& p : model.parameters()) expect_same(results[i].at(p), expected.at(p), exactly);
  }
}

AUTODIFF_TEST(Threads, DifferentiateThroughOneRetainedGraph) {
  const Tensor x = floats({1, 2}).require_grad();
  const Tensor shared = x * x * x;
  std::atomic<int> hook_calls = 0;
  shared.register_hook([&](const Tensor& /*gradient*/) { ++hook_calls; });
  const std::uint64_t alive = graph_stats().alive;
  concurrently(threads, [&](int i) {
    for (int repeat = 0; repeat < 50; ++repeat) {
      expect_values((shared * i).sum().backward({.retain_graph = true}).at(x), {3.0 * i, 12.0 * i});
    }
  });
  EXPECT_EQ(hook_calls, threads * 50);
  EXPECT_EQ(graph_stats().alive, alive);
}

AUTODIFF_TEST(Threads, ReadAParameterWhileItIsAssigned) {
  const Parameter w = Tensor::zeros({257}, on());
  concurrently(threads, [&](int i) {
    for (int step = 1; step <= 100; ++step) {
      if (i == 0) {
        w.assign(w + 1);
      } else {
        const Tensor seen = w;
        const Tensor gradient = (seen * seen).sum().backward().at(w);
        EXPECT_TRUE((gradient == 2 * seen[0]).all().item()) << "a tensor changed after it was read";
      }
    }
  });
  EXPECT_TRUE((w == 100).all().item());
}

AUTODIFF_TEST(Threads, HaveTheirOwnModes) {
  const Tensor x = floats({-1}).require_grad();
  const NoGrad no_grad;
  const DetectAnomaly detect_anomaly;
  concurrently(1, [&](int /*thread*/) { EXPECT_TRUE(sqrt(x).requires_grad()); });
  EXPECT_FALSE((x * x).requires_grad());
}

}  // namespace kindling::test
