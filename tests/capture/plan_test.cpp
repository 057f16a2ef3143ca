// What the planner makes of a recording, and what a replay costs.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <sstream>
#include <string>
#include <string_view>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/optim/adam.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/mlp.hpp"

namespace kindling::test {
namespace {

std::ptrdiff_t kernels_with(const PlanSummary& plan, std::string_view op) {
  return std::ranges::count_if(plan.kernels, [&](const std::string& k) { return k.find(op) != std::string::npos; });
}

}  // namespace

BACKEND_TEST(Plan, PrintsTheKernelsAndArenaOfTheLatestCall) {
  const auto f = compile([](const Tensor& x) { return matmul(x, x).cumsum(0); });
  f(Tensor::ones({64, 64}, on()));
  f(Tensor::ones({16, 16}, on()));
  const PlanSummary plan = f.plan();
  EXPECT_EQ(plan.device, device.hardware().name());
  ASSERT_EQ(plan.kernels.size(), 2U) << plan;
  EXPECT_NE(plan.kernels[0].find("matmul"), std::string::npos) << plan;
  EXPECT_NE(plan.kernels[1].find("cumsum"), std::string::npos) << plan;
  EXPECT_EQ(kernels_with(plan, "[16, 16]"), 2) << plan;
  EXPECT_EQ(plan.arena_bytes, sizeof(float) * 16 * 16);

  std::ostringstream printed;
  printed << plan;
  EXPECT_EQ(printed.str(), to_string(plan));
  for (const std::string& part : {plan.device, plan.kernels[0], plan.kernels[1], std::string("1024")}) {
    EXPECT_NE(printed.str().find(part), std::string::npos) << plan;
  }

  f(Tensor::ones({64, 64}, on()));
  EXPECT_EQ(f.plan().arena_bytes, sizeof(float) * 64 * 64);
}

BACKEND_TEST(Plan, HasNoKernelForAView) {
  const auto f = compile([](const Tensor& x) { return x.reshape({3, 2}).transpose()[1].expand({2, 3}).sum(); });
  expect_values(f(floats({1, 2, 3, 4, 5, 6})), {24});
  EXPECT_EQ(f.plan().kernels.size(), 1U) << f.plan();
}

BACKEND_TEST(Plan, DropsDeadWork) {
  const auto f = compile([](const Tensor& x) {
    const Tensor unused = exp(matmul(x, x) + rand_like(x));
    return -x;
  });
  expect_values(f(floats({2}, {1, 1})), {-2});
  EXPECT_EQ(f.plan().kernels.size(), 1U) << f.plan();
  EXPECT_EQ(f.plan().arena_bytes, 0U);
}

AUTODIFF_TEST(Plan, DropsGradientsThatNothingUses) {
  const Parameter a = floats({2}, {1, 1});
  const Parameter b = floats({3}, {1, 1});
  const auto f = compile([&] { return matmul(a, b).backward().at(a); });
  expect_values(f(), {3});
  EXPECT_EQ(kernels_with(f.plan(), "matmul"), 1) << f.plan();
}

BACKEND_TEST(Plan, DoesRepeatedWorkOnce) {
  const auto f = compile([](const Tensor& x) { return matmul(x * 2, x.transpose()) + matmul(x * 2, x.transpose()); });
  expect_values(f(floats({1, 2}, {1, 2})), {20});
  EXPECT_EQ(kernels_with(f.plan(), "matmul"), 1) << f.plan();
}

BACKEND_TEST(Plan, KeepsApartWorkThatOnlyLooksAlike) {
  const State<Tensor> cell = floats({1});
  const auto f = [&](const Tensor& x) {
    const Tensor before = -cell.value();
    cell.assign(cell.value() + 1);
    const Tensor after = -cell.value();
    return cat({x * 2, x * 3, x - 1, 1 - x, -x[0][NewAxis], -x[1][NewAxis], -x.transpose(), -x, x.sum(0, true),
                x.sum(1, true).transpose(), 1 / (x * 0.0), 1 / (x * -0.0), (after - before).expand({1, 2})});
  };
  const Tensor x = floats({1, 2, 3, 4}, {2, 2});
  expect_same(compile(f)(x), f(x), exactly);
}

BACKEND_TEST(Plan, ReusesTheArena) {
  const auto chain = compile([](const Tensor& x, int length) {
    Tensor y = x;
    for (int i = 0; i < length; ++i) y = tanh(matmul(y, x));
    return y;
  });
  const Tensor x = Tensor::randn({32, 32}, on());
  chain(x, 30);
  EXPECT_GE(chain.plan().arena_bytes, x.raw().bytes());
  EXPECT_LE(chain.plan().arena_bytes, 2 * x.raw().bytes());
}

BACKEND_TEST(Plan, GivesItsMemoryBack) {
  const Tensor x = Tensor::ones({64, 64}, on());
  const auto use_once = [&] {
    const State<Tensor> cell = x * 2;
    const Tensor constant = x * 3;
    compile([&](const Tensor& t) { cell.assign(matmul(matmul(t, constant), cell.value())); })(x);
    device.synchronize();
  };
  use_once();
  const std::size_t before = device.memory_stats().bytes_in_use;
  use_once();
  EXPECT_EQ(device.memory_stats().bytes_in_use, before);
}

BACKEND_TEST(Replay, KeepsNoCopyOfALargeArgumentAndFindsItAnywhere) {
  const auto f = [](const Tensor& x, const Tensor& small) {
    const Tensor rows = (x * x + small).sum(1).cumsum(0).cumsum(0);
    return (x.narrow(1, 4, 200) * 2).sum(1) + rows;
  };
  const auto compiled = compile(f);
  const Tensor all = Tensor::randint(-1, 2, {300 * 256}, on());
  const auto check_at = [&](std::int64_t offset) {
    const Tensor x = all.narrow(0, offset, 100 * 256).reshape({100, 256});
    const Tensor small = all.narrow(0, offset, 256);
    expect_same(compiled(x, small), f(x, small), exactly);
  };
  const std::size_t before = device.memory_stats().bytes_in_use;
  for (const std::int64_t offset : {0, 4, 4, 30000}) check_at(offset);
  EXPECT_LT(device.memory_stats().bytes_in_use - before, sizeof(float) * 100 * 256);
  for (const std::int64_t offset : {1, 7, 0}) check_at(offset);
}

AUTODIFF_TEST(Replay, AllocatesOnlyItsResultsAndBuildsNoNodes) {
  const Mlp model(device, 0.25);
  optim::AdamW optimizer(model.parameters());
  const auto step = compile(
      [&](const Tensor& x, const IntTensor& y) {
        const Tensor logits = model(x);
        const Tensor loss = nn::cross_entropy(logits, y);
        optimizer.step(loss.backward());
        return std::pair{loss, logits.argmax(1)};
      },
      {.recheck = Recheck::never});
  const Batch batch(device, 16);
  step(batch.x, batch.y);

  const std::uint64_t allocations = device.memory_stats().allocations;
  const std::uint64_t nodes = graph_stats().created;
  for (int call = 0; call < 10; ++call) step(batch.x, batch.y);
  EXPECT_LE(device.memory_stats().allocations - allocations, 10U * 2);
  EXPECT_EQ(graph_stats().created, nodes);
}

}  // namespace kindling::test
