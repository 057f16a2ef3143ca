// What `compile` refuses, the safety net for what it freezes, and what a failed op leaves behind.

#include <cmath>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/flag.hpp"
#include "kindling/modes.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/optim/adam.hpp"
#include "kindling/optim/sgd.hpp"
#include "support/backends.hpp"
#include "support/mlp.hpp"

namespace kindling::test {
namespace {

/// Checks that `body` is refused inside `compile`, on every call, and that the thread is fit for eager work after.
void expect_refused(const Tensor& x, const std::function<void(const Tensor&)>& body,
                    const std::vector<std::string_view>& parts, Here here = {}) {
  const auto f = compile(body);
  for (int call = 0; call < 2; ++call) expect_error([&] { f(x); }, parts, here);
  EXPECT_EQ(f.plan_count(), 0U);
  expect_same(x + 0, x, exactly, here);
}

/// Checks for an error that the CPU throws at once, and a GPU at the next synchronize.
void expect_failure(Device device, const std::function<void()>& action, const std::vector<std::string_view>& parts,
                    Here here = {}) {
  if (device.is_cpu()) {
    expect_error(action, parts, here);
  } else {
    action();
    expect_error([&] { device.synchronize(); }, parts, here);
  }
}

/// A training step with every sort of write in it, eager or compiled.
struct Training {
  Training(Device device, bool compiled) : model(device), steps(IntTensor::zeros({}, {.device = device})) {
    step = [this](const Tensor& x, const IntTensor& y) {
      Tensor loss = nn::cross_entropy(model(x), y);
      const Gradients gradients = loss.backward();
      adam.step(gradients);
      sgd.step(gradients);
      steps.assign(steps.value() + 1);
      return loss;
    };
    if (compiled) step = compile(step);
  }

  Mlp model;
  optim::AdamW adam{model.hidden.parameters(), {.lr = 0.1}};
  optim::SGD sgd{model.head.parameters(), {.lr = 0.1, .momentum = 0.9}};
  State<IntTensor> steps;
  std::function<Tensor(const Tensor&, const IntTensor&)> step;
};

}  // namespace

BACKEND_TEST(Recheck, RecordsOnCallsOneTwoFourAndSoOn) {
  const auto recorded_calls = [&](Recheck recheck, int calls) {
    std::vector<int> recorded;
    int call = 1;
    const auto f = compile(
        [&](const Tensor& x) {
          recorded.push_back(call);
          return x * floats({2, 3});  // A new tensor each time, but an equal one.
        },
        {.recheck = recheck});
    for (; call <= calls; ++call) expect_values(f(floats({call})), {2.0 * call, 3.0 * call});
    return recorded;
  };
  EXPECT_EQ(recorded_calls(Recheck::doubling, 20), (std::vector{1, 2, 4, 8, 16}));
  EXPECT_EQ(recorded_calls(Recheck::always, 5), (std::vector{1, 2, 3, 4, 5}));
  EXPECT_EQ(recorded_calls(Recheck::never, 5), (std::vector{1}));
}

BACKEND_TEST(Recheck, CatchesAChangedNumberBeforeAnythingIsWritten) {
  double scale = 2;
  const State<Tensor> cell = floats({1});
  const auto f = compile([&] { cell.assign(cell.value() * scale); });
  f();
  scale = 3;
  expect_error([&] { f(); }, {"mul", "argument", "State"});
  expect_error([&] { f(); }, {"mul", "argument", "State"});
  expect_values(cell.value(), {2});
}

BACKEND_TEST(Recheck, HappensOnceForEachPlanOnRequest) {
  double scale = 2;
  int recordings = 0;
  const auto f = compile([&](const Tensor& x) { return ++recordings, x * scale; }, {.recheck = Recheck::never});
  const auto call_both = [&] { f(floats({1})), f(floats({1, 2})); };
  call_both();
  f.recheck();
  call_both();
  call_both();
  EXPECT_EQ(recordings, 4);

  scale = 3;
  f.recheck();
  for (int i = 0; i < 2; ++i) expect_error(call_both, {"mul", "State"});
}

BACKEND_TEST(Recheck, CatchesAChangedTensor) {
  Tensor offset = floats({1, 2});
  const auto f = compile([&](const Tensor& x) { return x - offset; }, {.recheck = Recheck::always});
  f(floats({0}));
  offset = floats({1, 2});
  expect_values(f(floats({0})), {-1, -2});
  offset = floats({1, 3});
  expect_error([&] { f(floats({0})); }, {"sub", "argument", "State"});
}

BACKEND_TEST(Recheck, CatchesEverySortOfChange) {
  const State<Tensor> a = floats({1, 2});
  const State<Tensor> b = floats({1, 2});
  const std::vector<Tensor> constants{floats({1}), floats({2})};
  const std::vector<Generator> generators{Generator(1), Generator(2)};
  const Flag flag;
  int n = 0;
  const std::vector<std::function<Tensor(const Tensor&)>> bodies{
      [&](const Tensor& x) { return x[n]; },
      [&](const Tensor& x) { return n == 0 ? exp(x) : log(x); },
      [&](const Tensor& x) { return n == 0 ? exp(x) : exp(exp(x)); },
      [&](const Tensor& x) { return x + full_like(x, n); },
      [&](const Tensor& x) { return x + floats({n, 0}); },
      [&](const Tensor& x) { return x + (n == 0 ? a : b).value(); },
      [&](const Tensor& x) { return rand_like(x, {}, generators[n]); },
      [&](const Tensor& x) { return std::vector{exp(x), log(x)}[n]; },
      [&](const Tensor& /*x*/) { return constants[n]; },
      [&](const Tensor& x) { return x.to_device(n == 0 ? device.hardware() : autodiff(device)); },
      [&](const Tensor& x) {
        flag.set(n);
        return x;
      },
      [&](const Tensor& x) {
        (n == 0 ? a : b).assign(x);
        return x;
      },
  };
  for (std::size_t i = 0; i < bodies.size(); ++i) {
    SCOPED_TRACE(i);
    const auto f = compile(bodies[i]);
    n = 0;
    f(floats({1, 2}));
    n = 1;
    expect_error([&] { f(floats({1, 2})); }, {"compile", "State"});
  }
}

BACKEND_TEST(Recheck, CatchesAChangedView) {
  const Tensor x = Tensor::randn({3, 3, 3}, on());
  int calls = 0;
  auto permuted = compile([&](const Tensor& y) { return y.transpose(0, ++calls) * 2; });
  permuted(x);
  expect_error([&] { permuted(x); }, {"has changed"});
  int step = 3;  // 4 and 5 both give two windows
  auto strided = compile([&](const Tensor& y) { return y.flatten().unfold(0, 20, ++step) * 2; });
  strided(x);
  expect_error([&] { strided(x); }, {"has changed"});
}

BACKEND_TEST(Recheck, CatchesAResultInAnotherPlace) {
  std::optional<Tensor> left;
  std::optional<Tensor> right = floats({1});
  const auto f = compile([&] { return std::pair{left, right}; });
  f();
  std::swap(left, right);
  expect_error([&] { f(); }, {"compile", "the result"});
}

BACKEND_TEST(Recheck, TakesNanAsUnchanged) {
  const auto f = compile([&](const Tensor& x) { return cat({x * NAN, floats({NAN})}); }, {.recheck = Recheck::always});
  for (int call = 0; call < 3; ++call) expect_values(f(floats({1})), {NAN, NAN});
}

BACKEND_TEST(Recheck, NeverLeavesCapturedValuesFrozen) {
  double scale = 2;
  Tensor offset = floats({1});
  const auto f = compile([&](const Tensor& x) { return x * scale + offset; }, {.recheck = Recheck::never});
  for (int call = 0; call < 3; ++call) {
    expect_values(f(floats({10})), {21});
    scale += 1;
    offset += 1;
  }
}

BACKEND_TEST(Refuses, HostReads) {
  const Tensor x = floats({1});
  const State<Tensor> cell = x;
  std::vector<float> memory(1);
  expect_refused(x, [](const Tensor& t) { t.item(); }, {"item", "compile", "return"});
  expect_refused(x, [](const Tensor& t) { (t > 0).to_vector(); }, {"to_vector", "compile", "return"});
  expect_refused(x, [&](const Tensor& t) { t.copy_to(memory); }, {"copy_to", "compile", "return"});
  expect_refused(x, [](const Tensor& t) { allclose(t, t); }, {"compile", "return"});
  expect_refused(x, [&](const Tensor& /*t*/) { cell.value().item(); }, {"item", "compile", "return"});
  expect_refused(x, [](const Tensor& t) { rand_like(t).item(); }, {"item", "compile", "return"});
}

BACKEND_TEST(Refuses, DataDependentShapes) {
  const Tensor x = floats({1, 0, 2});
  expect_refused(x, [](const Tensor& t) { t.nonzero(); }, {"nonzero", "compile", "shape", "where"});
  expect_refused(x, [](const Tensor& t) { t.masked_select(t > 0); }, {"masked_select", "compile", "shape"});
  expect_refused(x, [](const Tensor& t) { t.index({t > 0}); }, {"index", "compile", "shape"});
  expect_refused(x, [](const Tensor& t) { bincount(t.to_int()); }, {"bincount", "compile", "shape"});
  expect_refused(x, [](const Tensor& t) { one_hot(t.to_int()); }, {"one_hot", "compile"});
  expect_refused(x, [](const Tensor& t) { t.repeat_interleave(t.to_int()); }, {"repeat_interleave", "compile"});
}

BACKEND_TEST(Refuses, HostWorkThatAReplayWouldSkip) {
  const Tensor x = floats({1});
  const Parameter w = x;
  Parameter other = x;
  const Device elsewhere = device.is_autodiff() ? device.inner() : autodiff(device);
  optim::SGD optimizer({w}, {.lr = 0.5});
  expect_refused(x, [&](const Tensor& /*t*/) { optimizer.set_lr(0.1); }, {"set_lr", "compile", "schedule"});
  expect_refused(x, [](const Tensor& t) { const State<Tensor> cell = t; }, {"State", "compile", "outside"});
  expect_refused(x, [](const Tensor& /*t*/) { const nn::Linear layer(2, 2); }, {"compile", "outside"});
  expect_refused(x, [&](const Tensor& /*t*/) { w.to(DType::f64); }, {"compile"});
  expect_refused(x, [&](const Tensor& /*t*/) { w.to(elsewhere); }, {"compile"});
  expect_refused(x, [&](const Tensor& /*t*/) { other.tie(w); }, {"tie", "compile"});
  expect_refused(x, [](const Tensor& /*t*/) { allow_tf32(false); }, {"allow_tf32", "compile"});
  expect_refused(x, [](const Tensor& /*t*/) { manual_seed(1); }, {"compile"});
  expect_refused(x, [](const Tensor& /*t*/) { default_generator().position(); }, {"compile"});
  EXPECT_EQ(optimizer.lr(), 0.5);
}

BACKEND_TEST(Refuses, APlaceholderThatEscaped) {
  Tensor escaped;
  const auto leaky = compile([&](const Tensor& x) { escaped = x * 2; });
  leaky(floats({1}));
  const State<Tensor> cell = floats({0});
  const std::vector<std::string_view> advice{"compile", "return"};
  expect_error([&] { escaped + 1; }, advice);
  expect_error([&] { escaped.item(); }, advice);
  expect_error([&] { escaped.reshape({1, 1}).item(); }, advice);
  expect_error([&] { cell.assign(escaped); }, advice);
  expect_error([&] { const State<Tensor> other = escaped; }, advice);
  expect_error([&] { compile([](const Tensor& x) { return x + 1; })(escaped); }, advice);
  expect_error([&] { compile([&](const Tensor& x) { return x + escaped; })(floats({1})); }, advice);
  expect_error([&] { compile([&] { return escaped; })(); }, advice);
  expect_error([&] { leaky(escaped); }, advice);
  expect_values(cell.value(), {0});
}

BACKEND_TEST(Refuses, ACapturedTensorUsedAsState) {
  Tensor total = floats({0});
  const auto accumulate = compile([&](const Tensor& x) { total += x; });
  accumulate(floats({1}));
  expect_error([&] { accumulate(floats({1})); }, {"compile", "State"});
}

AUTODIFF_TEST(Refuses, ToDifferentiateThroughAResult) {
  const Parameter w = floats({3});
  const Tensor x = floats({2}).require_grad();
  const auto uses_a_parameter = compile([&](const Tensor& t) { return w * t; });
  const auto uses_its_argument = compile([](const Tensor& t) { return t * t; });
  const std::vector<std::string_view> advice{"compile", "inside"};
  expect_values(uses_its_argument(x.detach()), {4});
  for (int call = 0; call < 3; ++call) {
    expect_error([&] { uses_a_parameter(x.detach()).backward(); }, advice);
    expect_error([&] { (uses_a_parameter(x.detach()) + w).backward(); }, advice);
    expect_error([&] { (uses_its_argument(x) + x).backward(); }, advice);
    expect_error([&] { grad(uses_its_argument(x) + x, {x}); }, advice);
  }
}

AUTODIFF_TEST(Refuses, ToHookAResultButDrawsIt) {
  const Parameter w = floats({2});
  const Tensor result = compile([&](const Tensor& x) { return w * x; })(floats({3}));
  expect_error([&] { std::ignore = result.register_hook([](const Tensor& /*g*/) {}); }, {"result of a compiled"});
  EXPECT_NE(to_dot(result * 2).find("compiled result"), std::string::npos);
}

AUTODIFF_TEST(Refuses, NoPassThatStopsShortOfAResult) {
  const Parameter w = floats({3});
  const auto scaled = compile([&](const Tensor& t) { return w * t; });
  const auto preprocess = compile([](const Tensor& t) { return t * t; });
  expect_values((scaled(floats({2})).detach() * w).backward().at(w), {6});
  expect_values((preprocess(floats({2})) * w).backward().at(w), {4});
  const Tensor later = scaled(floats({2})) * w;
  expect_values(grad(later * later, {later})[0], {36});
  const NoGrad guard;
  EXPECT_FALSE(scaled(floats({2})).requires_grad());
}

AUTODIFF_TEST(Refuses, ToDifferentiateIntoAnArgumentsHistory) {
  const Parameter outside = floats({3});
  const Parameter inside = floats({5});
  const auto f = compile([&](const Tensor& h) { return (h * inside).backward(); });
  expect_error([&] { f(outside * 2); }, {"compile"});
  expect_values(f((outside * 2).detach()).at(inside), {6});
}

AUTODIFF_TEST(Refuses, ToHookAParameterAgainOnEachRecording) {
  const Parameter w = floats({3});
  expect_refused(floats({1}), [&](const Tensor& /*t*/) { w.register_hook([](const Tensor&) {}); }, {"hook", "compile"});
}

BACKEND_TEST(Refuses, WhatEagerCodeRefuses) {
  expect_refused(floats({1, 2}), [](const Tensor& t) { t + t.repeat({2}); }, {"add", "[2]", "[4]"});
  expect_error([&] { compile([](const Tensor& t) { return -t; })(Tensor()); }, {"undefined"});
  expect_error([&] { compile([] {}).plan(); }, {"plan", "call"});
  expect_error([&] { compile([] {}, {.max_plans = 0}); }, {"max_plans"});
}

BACKEND_TEST(Recording, ThatThrowsChangesNothing) {
  const State<Tensor> cell = floats({1});
  bool broken = true;
  const auto f = compile([&] {
    cell.assign(cell.value() + floor(rand_like(cell.value())) + 1);
    if (broken) throw std::logic_error("mine");
  });
  const Generator::Position start = default_generator().position();
  EXPECT_THROW(f(), std::logic_error);
  expect_values(cell.value(), {1});
  EXPECT_EQ(default_generator().position(), start);
  broken = false;
  f();
  expect_values(cell.value(), {2});
}

AUTODIFF_TEST(FailedOp, LeavesTrainingAsIfTheStepNeverRan) {
  const Batch batch(device, 4);
  const IntTensor bad_labels = ints({0, 1, 3, 2});
  for (const bool compiled : {false, true}) {
    const Training troubled(device, compiled);
    const Training healthy(device, compiled);
    copy_parameters(healthy.model, troubled.model);
    for (int round = 1; round <= 3; ++round) {
      expect_failure(device, [&] { troubled.step(batch.x, bad_labels); }, {"cross_entropy", "3"});
      expect_same(troubled.step(batch.x, batch.y), healthy.step(batch.x, batch.y), exactly);
      expect_same_parameters(troubled.model, healthy.model, exactly);
      expect_values(troubled.steps.value(), {round});
    }
  }
}

AUTODIFF_TEST(FailedOp, OnAGpuSuppressesLaterStepsUntilItIsThrown) {
  if (device.is_cpu()) GTEST_SKIP() << "the CPU queues nothing";
  const Batch batch(device, 4);
  const IntTensor bad_labels = ints({0, -1, 1, 2});
  for (const bool compiled : {false, true}) {
    const Training training(device, compiled);
    const Mlp before(device);
    for (int i = 0; i < 9; ++i) training.step(batch.x, batch.y);
    copy_parameters(training.model, before);

    training.step(batch.x, bad_labels);
    Tensor loss;
    for (int i = 0; i < 3; ++i) loss = training.step(batch.x, batch.y);
    expect_error([&] { loss.item(); }, {"cross_entropy", "-1"});
    expect_same_parameters(training.model, before, exactly);
    expect_values(training.steps.value(), {9});
    training.step(batch.x, batch.y);
    expect_values(training.steps.value(), {10});
  }
}

BACKEND_TEST(FailedOp, SuppressesEverySortOfWrite) {
  const Tensor table = floats({10, 20});
  const IntTensor good = ints({1, 0});
  const IntTensor bad = ints({1, 2});
  for (const bool compiled : {false, true}) {
    const State<Tensor> earlier = floats({0});
    const State<Tensor> sparse = floats({1, 2});
    const State<Tensor> sliced = floats({3, 4});
    const State<Tensor> replaced = floats({5, 6});
    std::function step = [&](const IntTensor& at) {
      earlier.assign(earlier.value() + 1);
      sparse.assign(index_put(sparse.value(), {at}, table));
      sliced.assign(index_put(sliced.value(), {0}, -1));
      replaced.assign(table);
    };
    if (compiled) step = compile(step);
    const auto cells = [&] { return cat({earlier.value(), sparse.value(), sliced.value(), replaced.value()}); };

    expect_failure(device, [&] { step(bad); }, {"index_put", "2"});
    expect_values(cells(), {1, 1, 2, 3, 4, 5, 6});
    const Tensor held = sliced.value();
    expect_failure(device, [&] { step(bad); }, {"index_put", "2"});
    expect_values(cells(), {2, 1, 2, 3, 4, 5, 6});
    step(good);
    expect_values(cells(), {3, 20, 10, -1, 4, 10, 20});
    expect_values(held, {3, 4});
  }
}

BACKEND_TEST(FailedOp, SuppressesTheWritesOfFusedOpsWhereverTheyAreComputed) {
  const Tensor table = floats({10, 20});
  const State<Tensor> early = floats({1});
  const State<Tensor> late = floats({2, 3});
  const auto step = compile([&](const IntTensor& at) {
    const Tensor computed_before = early.value() * 2 + 1;
    const Tensor found = table.gather(0, at);
    early.assign(computed_before);
    late.assign(late.value() * 2 + found);
  });
  expect_failure(device, [&] { step(ints({2})); }, {"gather", "2"});
  expect_values(cat({early.value(), late.value()}), {1, 2, 3});
  step(ints({1}));
  expect_values(cat({early.value(), late.value()}), {3, 24, 26});
}

BACKEND_TEST(FailedOp, KeepsAnEarlierWriteWhoseOldValueIsReadLater) {
  const Tensor table = floats({10, 20});
  const IntTensor bad = ints({2});
  for (const bool compiled : {false, true}) {
    const State<Tensor> count = floats({0});
    std::function step = [&](const IntTensor& at) {
      const Tensor old = count.value();
      count.assign(old + 1);
      return table.gather(0, at) + old;
    };
    if (compiled) step = compile(step);
    expect_failure(device, [&] { step(bad); }, {"gather", "2"});
    expect_values(count.value(), {1});
    expect_values(step(ints({1})), {21});
  }
}

BACKEND_TEST(FailedOp, IsReportedEvenIfItsResultIsUnused) {
  const Tensor table = floats({10, 20});
  const auto look_up = compile([&](const IntTensor& at) { table.gather(0, at); });
  const auto score = compile([&](const IntTensor& at) { nn::cross_entropy(table.unsqueeze(0), at); });
  const IntTensor bad = ints({5});
  expect_failure(device, [&] { look_up(bad); }, {"gather", "5"});
  expect_failure(device, [&] { score(bad); }, {"cross_entropy", "5"});
}

}  // namespace kindling::test
