// What a compiled function takes and gives, and which calls share a plan.

#include <cmath>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/flag.hpp"
#include "kindling/modes.hpp"
#include "support/backends.hpp"
#include "support/concurrently.hpp"
#include "support/mlp.hpp"

namespace kindling::test {
namespace {

enum class Side : std::uint8_t { left, right };

static_assert(Compilable<void (*)()>);
static_assert(Compilable<Gradients (*)(Tensor, const IntTensor&, BoolTensor, const Gradients&, bool, int, Side)>);
static_assert(Compilable<std::tuple<Tensor, std::vector<IntTensor>> (*)(const std::vector<std::pair<Tensor, int>>&)>);
static_assert(!Compilable<Tensor (*)(Tensor, double)>, "a double would be frozen");
static_assert(!Compilable<Tensor (*)(Tensor, const float&)>);
static_assert(!Compilable<Tensor (*)(std::vector<double>)>);
static_assert(!Compilable<Tensor (*)(std::string)>);
static_assert(!Compilable<double (*)(Tensor)>, "a number cannot come out of a plan");
static_assert(!Compilable<int (*)(Tensor)>);
static_assert(!Compilable<void (*)(Tensor&)>, "nor can a change to an argument");
static_assert(!Compilable<decltype([](const auto& x) { return x; })>);

Tensor doubled(const Tensor& x) { return x * 2; }

constexpr CompileOptions record_once{.recheck = Recheck::never};

}  // namespace

BACKEND_TEST(Signature, TakesAndGivesEveryKind) {
  const auto f = compile([](const Tensor& x, const IntTensor& i, const BoolTensor& keep) {
    return std::tuple{where(keep, x, 0), i << 1, ~keep, x.max(0)};
  });
  for (const int n : {1, 2, 3}) {
    const auto [kept, shifted, dropped, top] = f(floats({n, 9}), ints({n}, {1}, DType::u8), bools({true, n == 2}));
    expect_same(kept, floats({n, n == 2 ? 9 : 0}));
    expect_same(shifted, ints({2 * n}, {1}, DType::u8));
    expect_values(dropped, {false, n != 2});
    expect_values(top.values, {9});
    expect_values(top.indices, {1});
    EXPECT_EQ(kept.device(), device);
    EXPECT_EQ(dropped.device(), device);
  }
  EXPECT_EQ(f.plan_count(), 1U);
}

BACKEND_TEST(Signature, TakesAndGivesNestedContainers) {
  const auto f = compile([](const std::vector<std::pair<Tensor, IntTensor>>& items, const std::optional<Tensor>& add) {
    std::vector<std::tuple<Tensor, std::optional<IntTensor>>> results;
    for (const auto& [x, i] : items) results.emplace_back(add ? x + *add : x, add ? std::optional(-i) : std::nullopt);
    return results;
  });
  const auto two = f({{floats({1}), ints({2})}, {floats({3}), ints({4})}}, floats({10}));
  ASSERT_EQ(two.size(), 2U);
  expect_values(std::get<0>(two[1]), {13});
  expect_values(std::get<1>(two[1]).value_or(IntTensor()), {-4});
  const auto one = f({{floats({5}), ints({6})}}, std::nullopt);
  ASSERT_EQ(one.size(), 1U);
  expect_values(std::get<0>(one[0]), {5});
  EXPECT_FALSE(std::get<1>(one[0]).has_value());
  EXPECT_TRUE(f({}, std::nullopt).empty());
}

AUTODIFF_TEST(Signature, TakesAndGivesGradients) {
  const Parameter a = floats({1});
  const Parameter b = floats({2});
  const auto halve = compile([](const Gradients& gradients) { return gradients / 2; });
  const auto of_a = compile([&](const Gradients& g) { return g.contains(a) ? g.at(a) : zeros_like(a); });
  for (const double scale : {4.0, 6.0}) {
    const Gradients for_a = halve((a * scale).backward());
    const Gradients for_b = halve((b * scale).backward());
    expect_values(for_a.at(a), {scale / 2});
    expect_values(for_b.at(b), {scale / 2});
    EXPECT_FALSE(for_b.contains(a));
    expect_values(of_a(for_a), {scale / 2});
    expect_values(of_a(for_b), {0});
  }
}

AUTODIFF_TEST(Signature, GivesGradientsForTheCallersOwnTensors) {
  const Parameter w = floats({10});
  const auto f = compile([&](const Tensor& a, const Tensor& b) { return (a * b * w).backward(); });
  for (const double n : {2.0, 3.0, 4.0}) {
    const Tensor x = floats({n}).require_grad();
    const Tensor y = floats({5}).require_grad();
    expect_values(f(x, y).at(y), {10 * n});
    expect_values(f(x, x).at(x), {20 * n});
    expect_values(f(x, w).at(w), {20 * n});
  }
  EXPECT_EQ(f.plan_count(), 3U);
}

BACKEND_TEST(Signature, MayCrossToAndFromTheHost) {
  const State<Tensor> on_the_host = Tensor::from({100});
  const Tensor constant = Tensor::from({10});
  const auto f = compile([&](const Tensor& x) {
    return (x.to_device(device) + constant.to_device(device) + on_the_host.value().to_device(device))
        .to_device(Device::cpu());
  });
  for (const double n : {1.0, 2.0, 3.0}) {
    on_the_host.assign(Tensor::from({100 * n}));
    const Tensor y = f(Tensor::from({n}));
    EXPECT_EQ(y.device(), Device::cpu());
    expect_values(y, {101 * n + 10});
  }
}

BACKEND_TEST(Signature, ComesFromAnyCallable) {
  const Tensor x = Tensor::ones({1, 6}, on());
  const Mlp model(device);
  static_assert(std::is_same_v<decltype(compile(doubled)), Compiled<Tensor(Tensor)>>);
  expect_same(compile(doubled)(x), x * 2);
  expect_same(compile(std::function(doubled))(x), x * 2);
  expect_same(compile(compile(doubled))(x), x * 2);
  expect_same(compile(std::cref(model))(x), model(x));
  expect_same(compile([three = std::make_unique<int>(3)](const Tensor& t) { return t * *three; })(x), x * 3);
}

BACKEND_TEST(Plans, AreSelectedByBoolIntegerAndEnumArguments) {
  int recordings = 0;
  const auto f = compile(
      [&](const Tensor& x, bool negate, std::int64_t offset, Side side) {
        ++recordings;
        return (negate ? -x : x)[side == Side::left ? 0 : 1] + offset;
      },
      record_once);
  for (const double n : {1.0, 5.0}) {
    const Tensor x = floats({n, 2 * n});
    expect_values(f(x, false, 0, Side::left), {n});
    expect_values(f(x, true, 0, Side::left), {-n});
    expect_values(f(x, false, 0, Side::right), {2 * n});
    expect_values(f(x, false, std::int64_t{1} << 32, Side::left), {0x1p32 + n});
  }
  EXPECT_EQ(recordings, 4);
  EXPECT_EQ(f.plan_count(), 4U);
}

BACKEND_TEST(Plans, AreKeyedByShapeDtypeAndDevice) {
  const auto mean = compile([](const Tensor& x) { return x.mean(); });
  const Device other = device.is_autodiff() ? device.inner() : autodiff(Device::cpu());
  for (int round = 0; round < 2; ++round) {
    expect_values(mean(floats({1, 2, 3, 4})), {2.5});
    expect_values(mean(floats({10, 20})), {15});
    expect_values(mean(floats({10, 30}, {2, 1})), {20});
    expect_same(mean(floats({1, 2}, {2}, DType::f64)), Tensor::full({}, 1.5, on(DType::f64)));
    expect_values(mean(Tensor::full({}, 7, on())), {7});
    expect_values(mean(Tensor::zeros({0, 3}, on())), {NAN});
    const Tensor elsewhere = mean(floats({10, 40}).to_device(other));
    expect_values(elsewhere, {25});
    EXPECT_EQ(elsewhere.device(), other);
    EXPECT_EQ(mean.plan_count(), 7U);
  }
}

BACKEND_TEST(Plans, ServeEveryLayoutOfAShape) {
  const auto f = [](const Tensor& x) { return matmul(x, x).flatten() + x.flatten(); };
  const auto compiled = compile(f);
  const Tensor big = Tensor::arange(20, on()).reshape({4, 5});
  const Tensor dense = big.flatten().narrow(0, 0, 4).reshape({2, 2});
  for (const Tensor& x : {dense.transpose(), dense, big.flatten().narrow(0, 3, 4).reshape({2, 2}), dense.flip({0, 1}),
                          big.index({Slice{1, 3}, Slice{1, 5, 2}}), dense[1].expand({2, 2})}) {
    expect_same(compiled(x), f(x), exactly);
  }
  EXPECT_EQ(compiled.plan_count(), 1U);
}

BACKEND_TEST(Plans, DoNotDependOnWhichArgumentsCoincide) {
  const Tensor x = floats({5});
  const auto f = compile([&](const Tensor& a, const Tensor& b) { return a * 100 + b * 10 + x; }, record_once);
  expect_values(f(x, x), {555});
  expect_values(f(floats({1}), floats({2})), {125});
}

BACKEND_TEST(Plans, AreGuardedByTheFlagsTheyRead) {
  const Flag outer(0);
  const Flag inner(1);
  const auto f = compile([&](const Tensor& x) { return outer ? x * inner.get() : -x; }, record_once);
  const Tensor x = floats({1});
  expect_values(f(x), {-1});
  inner.set(2);
  expect_values(f(x), {-1});
  EXPECT_EQ(f.plan_count(), 1U) << "that recording never read the inner flag";
  outer.set(1);
  expect_values(f(x), {2});
  inner.set(3);
  expect_values(f(x), {3});
  outer.set(0);
  expect_values(f(x), {-1});
  EXPECT_EQ(f.plan_count(), 3U);
}

BACKEND_TEST(Plans, SetTheFlagsThatTheirFunctionSets) {
  const Flag odd;
  const auto f = compile([&](const Tensor& x) {
    odd.set(1 - odd.get());
    return x * odd.get();
  });
  for (int call = 1; call <= 9; ++call) {
    expect_values(f(floats({1})), {call % 2 * 1.0});
    EXPECT_EQ(odd.get(), call % 2);
  }
}

BACKEND_TEST(Plans, SetNoFlagThatAnotherThreadSetDuringTheRecording) {
  const Flag scale(1);
  const auto f = compile(
      [&](const Tensor& x) {
        Tensor y = x * scale.get();
        concurrently(1, [&](int /*thread*/) { scale.set(2); });
        return y;
      },
      record_once);
  f(floats({1}));
  scale.set(1);
  expect_values(f(floats({1})), {1});
  EXPECT_EQ(scale.get(), 1);
}

BACKEND_TEST(Plans, AreNotGuardedByAFlagThatEndsWithTheCall) {
  int recordings = 0;
  const auto f = compile(
      [&](const Tensor& x) {
        ++recordings;
        nn::Dropout dropout;
        dropout.eval();
        return dropout(x);
      },
      record_once);
  for (int call = 0; call < 3; ++call) expect_values(f(floats({1, 2})), {1, 2});
  EXPECT_EQ(recordings, 1);
}

BACKEND_TEST(Plans, FollowTrainAndEval) {
  nn::Dropout dropout;
  const auto f = compile(std::ref(dropout), record_once);
  const Tensor ones = Tensor::ones({64}, on());
  for (const bool training : {true, false, true, false}) {
    dropout.train(training);
    EXPECT_EQ(equal(f(ones), ones), !training);
  }
  EXPECT_EQ(f.plan_count(), 2U);
}

AUTODIFF_TEST(Plans, FollowFreezing) {
  Mlp model(device);
  const auto f = compile([&](const Tensor& x) { return model(x).sum().backward(); }, record_once);
  const Tensor x = Batch(device, 2).x;
  for (const bool frozen : {true, false, true, false}) {
    model.hidden.freeze(frozen);
    EXPECT_EQ(f(x).size(), frozen ? 2U : 4U);
  }
  EXPECT_EQ(f.plan_count(), 2U);
}

BACKEND_TEST(Plans, FollowNoGradAndTf32) {
  const auto f =
      compile([](const Tensor& x) { return x + (is_grad_enabled() ? 1 : 0) + (tf32_allowed() ? 10 : 0); }, record_once);
  const Tensor zero = floats({0});
  expect_values(f(zero), {1});
  allow_tf32(true);
  expect_values(f(zero), {11});
  allow_tf32(false);
  {
    const NoGrad guard;
    expect_values(f(zero), {0});
  }
  expect_values(f(zero), {1});
}

BACKEND_TEST(Plans, KeepMatmulExactOnceTf32IsOff) {
  const auto f = compile([](const Tensor& a, const Tensor& b) { return matmul(a, b); }, record_once);
  const Tensor a = Tensor::full({128, 128}, 1 + 0x1p-20, on());
  const Tensor identity = Tensor::eye(128, on());
  allow_tf32(true);
  f(a, identity);
  allow_tf32(false);
  expect_same(f(a, identity), a, exactly);
}

BACKEND_TEST(Plans, AreBoundedAndTheLeastRecentlyUsedGoes) {
  std::vector<int> recorded;
  const auto f = compile(
      [&](const Tensor& x, int n) {
        recorded.push_back(n);
        return x + n;
      },
      {.recheck = Recheck::never, .max_plans = 2});
  for (const int n : {1, 2, 1, 3, 1, 2}) expect_values(f(floats({0}), n), {static_cast<double>(n)});
  EXPECT_EQ(recorded, (std::vector{1, 2, 3, 2}));
  EXPECT_EQ(f.plan_count(), 2U);

  const auto by_default = compile([](const Tensor& x, int /*n*/) { return x; });
  for (int n = 0; n < 20; ++n) by_default(floats({0}), n);
  EXPECT_EQ(by_default.plan_count(), CompileOptions().max_plans);
}

BACKEND_TEST(Plans, GoOnceACellOfTheirsIsConverted) {
  const State<Tensor> cell = floats({2});
  const auto f = compile([&](const Tensor& x) { return x * cell.value(); });
  f(floats({1}));
  f(floats({1, 2}));
  cell.to(DType::f64);
  expect_same(f(floats({3})), floats({6}, {1}, DType::f64));
  EXPECT_EQ(f.plan_count(), 1U);
}

BACKEND_TEST(Plans, AreSharedByCopies) {
  std::optional original = compile(doubled);
  const auto copy = *original;
  (*original)(floats({1}));
  original.reset();
  EXPECT_EQ(copy.plan_count(), 1U);
  expect_values(copy(floats({2})), {4});
}

BACKEND_TEST(Results, AreNeverOverwritten) {
  const Tensor constant = floats({7, 8});
  const auto f = [&](const Tensor& x) {
    const Tensor y = x * 2;
    return std::vector{y, y, y.flip(0), y[1].expand({3}), y + 1, x, x[0], constant, Tensor::ones({2}, on())};
  };
  std::vector<std::vector<Tensor>> kept;
  {
    const auto compiled = compile(f);
    for (int n = 0; n < 6; ++n) kept.push_back(compiled(floats({n, -n})));
  }
  for (int n = 0; n < 6; ++n) {
    const std::vector<Tensor> expected = f(floats({n, -n}));
    for (std::size_t i = 0; i < expected.size(); ++i) expect_same(kept[n].at(i), expected[i], exactly);
  }
}

TEST(Results, DoNotLieInBorrowedMemory) {
  std::vector<float> memory{1, 2};
  const Tensor y = compile([](const Tensor& x) { return x * 1; })(Tensor::borrow(memory));
  memory[0] = 9;
  expect_values(y, {1, 2});
}

BACKEND_TEST(Results, CanBeFedBackIn) {
  const auto step = compile([](const Tensor& a, const Tensor& b) { return std::pair{b, a + b}; });
  std::pair pair{floats({0}), floats({1})};
  for (int i = 0; i < 20; ++i) pair = step(pair.first, pair.second);
  expect_values(pair.first, {6765});
}

TEST(Arguments, AreReadAfreshFromTheSameAddress) {
  const auto f = compile(doubled);
  std::vector<float> memory{0};
  for (const float n : {1.0F, 2.0F, 3.0F}) {
    memory[0] = n;
    expect_values(f(Tensor::borrow(memory)), {2.0 * n});
  }
}

BACKEND_TEST(Arguments, AreNotKeptAlive) {
  const auto f = compile([](const Tensor& x) { return x.sum(); });
  f(Tensor::ones({1 << 16}, on()));
  const std::size_t before = device.memory_stats().bytes_in_use;
  Tensor x = Tensor::ones({1 << 16}, on());
  const std::size_t with_argument = device.memory_stats().bytes_in_use;
  f(std::exchange(x, Tensor()));
  EXPECT_GT(with_argument, before);
  EXPECT_EQ(device.memory_stats().bytes_in_use, before);
}

AUTODIFF_TEST(Nesting, InlinesTheInnerFunction) {
  const Parameter w = floats({3});
  const State<IntTensor> calls = ints({0});
  const auto inner = compile([&](const Tensor& x) {
    calls.assign(calls.value() + 1);
    return w * x;
  });
  const auto outer = compile([&](const Tensor& x) { return inner(inner(x)).backward(); });
  for (const double x : {1.0, 2.0, 5.0}) expect_values(outer(floats({x})).at(w), {6 * x});
  expect_values(calls.value(), {6});
  EXPECT_EQ(inner.plan_count(), 0U);
}

}  // namespace kindling::test
