// Who owns a graph, and when its memory comes back.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>
#if __has_include(<malloc.h>)
#include <malloc.h>
#endif

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/custom_gradient.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/optim/adam.hpp"
#include "kindling/recompute.hpp"
#include "support/backends.hpp"
#include "support/mlp.hpp"

namespace kindling::test {
namespace {

/// Checks, when it goes out of scope, that as many nodes and bytes are alive as when it was made.
class LeakCheck {
 public:
  explicit LeakCheck(Device device) : device_(device) {}
  LeakCheck(const LeakCheck&) = delete;
  LeakCheck& operator=(const LeakCheck&) = delete;
  ~LeakCheck() {
    EXPECT_EQ(graph_stats().alive, nodes_);
    EXPECT_EQ(device_.memory_stats().bytes_in_use, bytes_);
  }

 private:
  Device device_;
  std::uint64_t nodes_ = graph_stats().alive;
  std::size_t bytes_ = device_.memory_stats().bytes_in_use;
};

/// Builds a chain of `length` links from 1, with and without a backward pass, and drops it.
void expect_chain_is_freed(int length, const std::function<Tensor(const Tensor&)>& link, double value) {
  const Device device = autodiff(Device::cpu());
  for (const bool differentiate : {true, false}) {
    const LeakCheck check(device);
    const std::uint64_t alive = graph_stats().alive;
    const Tensor x = Tensor::ones({}, {.device = device}).require_grad();
    Tensor y = x;
    for (int i = 0; i < length; ++i) y = link(y);
    EXPECT_GE(graph_stats().alive - alive, static_cast<std::uint64_t>(length));
    expect_values(y, {value}, exactly);
    if (differentiate) expect_values(y.backward().at(x), {1}, exactly);
  }
}

/// What `malloc` has handed out, where the C library tells.
std::size_t host_bytes() {
#ifdef __GLIBC__
  const auto info = mallinfo2();
  return info.uordblks + info.hblkhd;
#else
  return 0;
#endif
}

void expect_flat_memory(Device device, bool compiled) {
  constexpr int steps = 100'000;
  nn::Linear model(6, 3);
  model.to(device);
  optim::AdamW optimizer(model.parameters());
  const Batch batch(device, 4);
  std::function step = [&](const Tensor& x, const IntTensor& y) {
    Tensor loss = nn::cross_entropy(model(x), y);
    optimizer.step(loss.backward());
    return loss;
  };
  if (compiled) step = compile(step);

  const double first_loss = step(batch.x, batch.y).item();
  for (int i = 0; i < 1000; ++i) step(batch.x, batch.y);
  device.synchronize();
  const std::size_t cached = device.memory_stats().bytes_cached;
  const std::size_t host = host_bytes();
  {
    const LeakCheck check(device);
    for (int i = 0; i < steps; ++i) step(batch.x, batch.y);
    device.synchronize();
  }
  EXPECT_EQ(device.memory_stats().bytes_cached, cached);
  EXPECT_LT(host_bytes(), host + steps) << "a byte for each step is less than the smallest leak";
  EXPECT_LT(step(batch.x, batch.y).item(), first_loss / 10);
}

}  // namespace

TEST(Graph, LongChainOfAMillionNodes) {
  expect_chain_is_freed(1'000'000, [](const Tensor& y) { return y + 1; }, 1'000'001);
}

TEST(Graph, LongChainOfNodesThatSaveTheirInputs) {
  const Tensor one = Tensor::ones({}, {.device = autodiff(Device::cpu())}).require_grad();
  expect_chain_is_freed(200'000, [&](const Tensor& y) { return y * one; }, 1);
}

TEST(Graph, LongChainOfClosuresThatHoldTheirInputs) {
  const auto link = [](const Tensor& y) {
    return custom_gradient(y + 1, {y}, [y](const Tensor& g) { return std::vector{g.reshape(y.shape())}; });
  };
  expect_chain_is_freed(200'000, link, 200'001);
}

TEST(Graph, LongChainCanBeDrawn) {
  Tensor y = Tensor::ones({}, {.device = autodiff(Device::cpu())}).require_grad();
  for (int i = 0; i < 200'000; ++i) y = -y;
  EXPECT_GT(to_dot(y).size(), 200'000U);
}

AUTODIFF_TEST(Graph, LongTrainingKeepsMemoryFlat) { expect_flat_memory(device, false); }

AUTODIFF_TEST(Graph, LongCompiledTrainingKeepsMemoryFlat) { expect_flat_memory(device, true); }

AUTODIFF_TEST(Graph, IsFreedWithoutABackwardPass) {
  const Tensor w = floats({1, 2}).require_grad();
  for (int i = 0; i < 5; ++i) {
    const LeakCheck check(device);
    const std::uint64_t alive = graph_stats().alive;
    const Tensor y = square(2 * w).sum();
    EXPECT_EQ(graph_stats().alive, alive + 3);
    expect_values(y, {20});
  }
}

AUTODIFF_TEST(Graph, FormsNoCycle) {
  const LeakCheck check(device);
  const Tensor x = floats({1, 2}, {1, 2}).require_grad();
  const Tensor saves_outputs = nn::cross_entropy(sigmoid(exp(tanh(x))), ints({0}));
  const Tensor recomputed = checkpoint([&](const Tensor& t) { return exp(t) * x; }, {x}).sum();
  const Gradients tracked = (saves_outputs + recomputed).backward({.create_graph = true});
  EXPECT_TRUE(tracked.at(x).requires_grad());
}

AUTODIFF_TEST(Graph, IsNotKeptByAState) {
  const Tensor x = floats({1, 2}).require_grad();
  const State<Tensor> average = zeros_like(x);
  const LeakCheck check(device);
  for (int i = 0; i < 3; ++i) average.assign(average.value() + x * x);
  EXPECT_FALSE(average.value().requires_grad());
}

AUTODIFF_TEST(Graph, ReleasesSavedTensorsDuringThePass) {
  const Tensor x = Tensor::ones({4096}, on()).require_grad();
  const std::size_t bytes = x.raw().bytes();
  const std::size_t start = device.memory_stats().bytes_in_use;
  const auto held = [&] { return (device.memory_stats().bytes_in_use - start) / bytes; };
  std::size_t held_near_the_end = 0;
  Tensor y = tanh(x);
  y.register_hook([&](const Tensor& /*gradient*/) { held_near_the_end = held(); });
  for (int i = 1; i < 20; ++i) y = tanh(y);
  y = y.sum();
  EXPECT_EQ(held(), 20U);

  y.backward({.retain_graph = true});
  EXPECT_EQ(held(), 20U);
  y.backward();
  EXPECT_LE(held_near_the_end, 3U);
  EXPECT_EQ(held(), 0U);
}

AUTODIFF_TEST(Graph, SavesOnlyWhatTheRulesNeed) {
  const Tensor x = Tensor::ones({4096}, on()).require_grad();
  const std::size_t start = device.memory_stats().bytes_in_use;
  const Tensor y = (-(x * 2 + 1) - x).reshape({64, 64}).sum();
  EXPECT_LT(device.memory_stats().bytes_in_use - start, x.raw().bytes());
  EXPECT_TRUE((y.backward().at(x) == -3).all().item());
}

AUTODIFF_TEST(Graph, SecondPassThroughASharedNodeNeedsRetainGraph) {
  const auto both_passes = [](const Tensor& at, bool retain) {
    const Tensor x = at.require_grad();
    const Tensor h = x * x;
    const Tensor first = (2 * h).backward({.retain_graph = retain}).at(x);
    return cat({first, (5 * h).backward().at(x)});
  };
  const auto compiled = compile(both_passes);
  expect_values(both_passes(floats({3}), true), {12, 30});
  expect_values(compiled(floats({3}), true), {12, 30});
  expect_error([&] { both_passes(floats({3}), false); }, {"retain_graph"});
  expect_error([&] { compiled(floats({3}), false); }, {"retain_graph"});
}

AUTODIFF_TEST(Graph, SecondPassFailsWhateverTheOp) {
  const Tensor x = floats({3}).require_grad();
  const auto identity = [](const Tensor& g) { return std::vector{g}; };
  for (const Tensor& h : {x + 1, -x, exp(x), x.sum(), x.reshape({1, 1}), custom_gradient(x, {x}, identity)}) {
    (2 * h).backward();
    expect_error([&] { (5 * h).backward(); }, {"retain_graph"});
  }
}

}  // namespace kindling::test
