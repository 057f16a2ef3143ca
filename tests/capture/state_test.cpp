// Cells and random numbers under `compile`.

#include "kindling/state.hpp"

#include <cstddef>
#include <functional>
#include <set>
#include <utility>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "support/backends.hpp"
#include "support/mlp.hpp"

namespace kindling::test {
namespace {

using Write = std::function<Tensor(const Tensor& old, const IntTensor& rows, const Tensor& values)>;

/// Checks that a compiled write to a few rows of a big cell copies none of it, unless the old value is still held.
void expect_writes_in_place(const OnDevice& here, const Write& write) {
  const Tensor start = Tensor::rand({512, 128}, here.on());
  const std::size_t little = start.raw().bytes() / 8;
  const State<Tensor> cell = start;
  const auto step =
      compile([&](const IntTensor& rows, const Tensor& values) { cell.assign(write(cell.value(), rows, values)); });
  Tensor expected = start.to_device(Device::cpu()).clone();
  const auto advance = [&](int n) {
    const IntTensor rows = IntTensor::from({n, 500 - n});
    const Tensor values = Tensor::rand({2, 128});
    step(rows.to_device(here.device), values.to_device(here.device));
    return std::pair{rows, values};
  };

  for (int n = 0; n < 6; ++n) {
    const std::byte* address = cell.value().raw().data();
    const std::size_t before = here.device.memory_stats().bytes_in_use;
    here.device.reset_peak_memory();
    const auto [rows, values] = advance(n);
    if (n > 0) {
      EXPECT_EQ(cell.value().raw().data(), address);
      EXPECT_LT(here.device.memory_stats().peak_bytes - before, little);
    }
    expected = write(expected, rows, values);
  }
  EXPECT_LT(step.plan().arena_bytes, little) << step.plan();
  expect_same(cell.value(), expected, exactly);

  const Tensor view_read_earlier = cell.value().transpose();
  const auto [rows, values] = advance(6);
  expect_same(view_read_earlier, expected.transpose(), exactly);
  expect_same(cell.value(), write(expected, rows, values), exactly);
}

}  // namespace

BACKEND_TEST(Cells, AdvanceExactlyOncePerCall) {
  for (const Recheck recheck : {Recheck::doubling, Recheck::always, Recheck::never}) {
    const State<IntTensor> count = ints({0});
    const State<BoolTensor> odd = bools({false});
    const auto tick = compile(
        [&] {
          count.assign(count.value() + 1);
          odd.assign(~odd.value());
        },
        {.recheck = recheck});
    for (int call = 1; call <= 9; ++call) {
      tick();
      expect_values(count.value(), {call});
      expect_values(odd.value(), {call % 2 == 1});
    }
  }
}

BACKEND_TEST(Cells, TakeAssignmentsBetweenCalls) {
  const State<Tensor> read = floats({1, 2});
  const State<Tensor> written = floats({0, 0});
  const auto step = compile([&] { written.assign(written.value() + read.value()); }, {.recheck = Recheck::never});
  step();
  const Tensor holds_the_old_buffer = read.value();
  read.assign(floats({20, 10}).flip(0));
  step();
  expect_values(written.value(), {11, 22});
  const Tensor shared = floats({100}).expand({2});
  written.assign(shared);
  step();
  expect_values(written.value(), {110, 120});
  expect_values(shared, {100, 100});
  expect_values(holds_the_old_buffer, {1, 2});
  EXPECT_EQ(step.plan_count(), 1U);
}

BACKEND_TEST(Cells, MayBeConvertedOrMovedBetweenCalls) {
  const State<Tensor> cell = floats({1});
  const auto step = compile([&] { cell.assign(cell.value() * 2); }, {.recheck = Recheck::never});
  step();
  cell.to(DType::f64);
  step();
  cell.to(autodiff(Device::cpu()));
  step();
  EXPECT_EQ(cell.device(), autodiff(Device::cpu()));
  cell.to(device);
  step();
  expect_same(cell.value(), floats({16}, {1}, DType::f64));
}

BACKEND_TEST(Cells, KeepTheirDtypeAndShapeAndDropHistory) {
  const Parameter w = floats({1, 2});
  const State<Tensor> cell = floats({0, 0}, {2}, DType::f64);
  const auto f = compile([&] {
    cell.assign(w * 3);
    EXPECT_FALSE(cell.value().requires_grad());
    return cell.value();
  });
  expect_same(f(), floats({3, 6}, {2}, DType::f64));
  expect_error([&] { compile([&] { cell.assign(w.sum()); })(); }, {"assign", "[]", "[2]"});
}

BACKEND_TEST(Cells, CanBeRotated) {
  const State<Tensor> a = floats({1});
  const State<Tensor> b = floats({2});
  const State<Tensor> c = floats({3});
  const auto rotate = compile([&] {
    const Tensor first = a.value();
    a.assign(b.value());
    b.assign(c.value());
    c.assign(first);
  });
  for (int call = 1; call <= 5; ++call) {
    rotate();
    expect_same(cat({a.value(), b.value(), c.value()}), floats({1, 2, 3}).roll(-call));
  }
}

BACKEND_TEST(Cells, ShowEachWriteToTheReadsThatFollowIt) {
  const State<Tensor> cell = floats({1});
  const auto f = compile([&] {
    const Tensor before = cell.value();
    cell.assign(before + 1);
    const Tensor between = cell.value();
    cell.assign(between * 10);
    return std::vector{before, between, cell.value(), before + between};
  });
  const std::vector<std::vector<Tensor>> calls{f(), f(), f()};
  expect_values(cat(calls[0]), {1, 2, 20, 3});
  expect_values(cat(calls[1]), {20, 21, 210, 41});
  expect_values(cat(calls[2]), {210, 211, 2110, 421});
}

BACKEND_TEST(Cells, CanTakeViewsAndProductsOfThemselves) {
  const std::vector<std::function<Tensor(const Tensor&)>> updates{
      [](const Tensor& x) { return x; },
      [](const Tensor& x) { return x.transpose(); },
      [](const Tensor& x) { return x.flip({0, 1}) + x * 2; },
      [](const Tensor& x) { return x + x[0]; },
      [](const Tensor& x) { return x * 2 - x.transpose(); },
      [](const Tensor& x) { return remainder(x + x.sum(1, true), 7); },
      [](const Tensor& x) { return remainder(matmul(x, x), 7); },
      [](const Tensor& x) { return index_put(x, {Slice{1}}, x.index({Slice{{}, -1}})); },
      [](const Tensor& x) { return index_put(x, {0}, x.index({Slice{}, 1})); },
      [](const Tensor& x) { return scatter(x, 0, x.argsort(0, true), x); },
  };
  for (const auto& update : updates) {
    Tensor expected = Tensor::randint(0, 7, {40, 40}, on());
    const State<Tensor> cell = expected.clone();
    const auto step = compile([&] { cell.assign(update(cell.value())); });
    for (int call = 0; call < 3; ++call) {
      step();
      expected = update(expected);
    }
    expect_same(cell.value(), expected, exactly);
  }
}

BACKEND_TEST(Cells, AreWrittenByTheKernelThatComputesTheirValuesOnAGpu) {
  for (const Shape& shape : {Shape{}, Shape{7}, Shape{1031, 67}, Shape{2048, 1024}}) {
    const Tensor x = Tensor::randint(-4, 5, shape, on());
    const State<Tensor> a = x + 1;
    const State<Tensor> b = x * x;
    const auto step = compile([&](const Tensor& push) {
      const std::vector fresh{b.value() + push, a.value() * 2, a.value() - push};
      a.assign(fresh[0]);
      b.assign(fresh[1]);
      return fresh[2];
    });
    expect_same(step(x), Tensor::ones(shape, on()), exactly);
    expect_same(step(x), x * x, exactly);
    expect_same(a.value(), 3 * x + 2, exactly);
    expect_same(b.value(), 2 * (x * x + x), exactly);
    EXPECT_EQ(step.plan().kernels.size(), device.is_cuda() ? 1 : 3) << step.plan();
  }
}

BACKEND_TEST(Cells, TakeAValueThatIsComputedFromAnArgumentOnTheCpu) {
  const State<Tensor> cell = floats({0, 0});
  compile([&](const Tensor& x) { cell.assign(x * 2 + 1); })(Tensor::from({1.0F, 2.0F}));
  expect_values(cell.value(), {3, 5});
}

BACKEND_TEST(Cells, KeepTheirOldValueForAKernelThatComesAfterTheNewOneIsComputed) {
  const State<Tensor> cell = floats({1, 2});
  const auto step = compile([&] {
    const Tensor fresh = cell.value() * 2 + 1;
    const Tensor running = cell.value().cumsum(0);
    cell.assign(fresh);
    return running;
  });
  expect_values(step(), {1, 3});
  expect_values(step(), {3, 8});
}

BACKEND_TEST(Cells, NeverWriteThroughToWhatTheyWereGiven) {
  const Tensor constant = floats({1, 2});
  const Tensor argument = floats({3, 4});
  const State<Tensor> a = floats({0, 0});
  const State<Tensor> b = floats({0, 0});
  const State<Tensor> c = floats({0, 0});
  const auto reset = compile([&](const Tensor& x) {
    a.assign(constant);
    b.assign(x);
    c.assign(b.value());
  });
  const auto bump = compile([&] {
    a.assign(a.value() + 10);
    b.assign(index_put(b.value(), {0}, -1));
  });
  for (int round = 0; round < 3; ++round) {
    reset(argument);
    bump();
    expect_values(cat({a.value(), b.value(), c.value()}), {11, 12, -1, 4, 3, 4});
    expect_values(cat({constant, argument}), {1, 2, 3, 4});
  }
}

BACKEND_TEST(Cells, MayBePassedAsTheirOwnFunctionsArgument) {
  const State<Tensor> cell = floats({1});
  const auto f = compile([&](const Tensor& x) {
    cell.assign(cell.value() + 1);
    return cell.value() * 10 + x;
  });
  for (const double expected : {21, 32, 43}) expect_values(f(cell.value()), {expected});
}

BACKEND_TEST(Cells, ThatShareABufferStayApart) {
  const State<Tensor> a = floats({1});
  const State<Tensor> b = a.value();
  const auto step = compile([&] {
    a.assign(a.value() + 1);
    b.assign(b.value() + 10);
  });
  for (int call = 0; call < 3; ++call) step();
  expect_values(cat({a.value(), b.value()}), {4, 31});
}

TEST(Cells, NeverWriteToBorrowedMemory) {
  const std::vector<float> memory{1, 2};
  const State<Tensor> cell = Tensor::borrow(memory);
  const auto step = compile([&] { cell.assign(cell.value() + 1); });
  step();
  cell.assign(Tensor::borrow(memory));
  step();
  expect_values(cell.value(), {2, 3});
  EXPECT_EQ(memory, (std::vector<float>{1, 2}));
}

AUTODIFF_TEST(Cells, DoNotChangeUnderAGraphThatSavedThem) {
  const Parameter w = floats({3});
  const auto step = compile([&] { w.assign(w + 1); });
  step();
  const Tensor y = w * w;
  step();
  expect_values(y.backward().at(w), {8});
}

BACKEND_TEST(InPlace, WithSlices) {
  expect_writes_in_place(*this, [](const Tensor& old, const IntTensor& /*rows*/, const Tensor& values) {
    return index_put(old, {Slice{3, 7, 2}}, values);
  });
}

BACKEND_TEST(InPlace, WithAnIndexTensor) {
  expect_writes_in_place(*this, [](const Tensor& old, const IntTensor& rows, const Tensor& values) {
    return index_put(old, {rows}, values);
  });
}

BACKEND_TEST(InPlace, WithAnIndexTensorOnALaterAxis) {
  expect_writes_in_place(*this, [](const Tensor& old, const IntTensor& rows, const Tensor& values) {
    return index_put(old, {Slice{}, rows % 128}, values.index({Slice{}, 0}));
  });
}

BACKEND_TEST(InPlace, Accumulating) {
  expect_writes_in_place(*this, [](const Tensor& old, const IntTensor& rows, const Tensor& values) {
    return index_put(old, {rows}, values, true);
  });
}

BACKEND_TEST(InPlace, LeavesAValueReadEarlierInTheSameCall) {
  const State<Tensor> cell = floats({1, 2, 3});
  const auto f = compile([&](const IntTensor& at) {
    const Tensor before = cell.value();
    cell.assign(index_put(cell.value(), {at}, 0));
    return before * 10 + cell.value();
  });
  expect_values(f(ints({0})), {10, 22, 33});
  expect_values(f(ints({2})), {0, 22, 30});
  expect_values(f(ints({1})), {0, 20, 0});
}

BACKEND_TEST(Draws, GiveANewDropoutMaskOnEachReplay) {
  const auto f = compile([](const Tensor& x) { return nn::dropout(x, 0.5); });
  std::set<std::vector<float>> masks;
  for (int call = 0; call < 4; ++call) {
    const Tensor y = f(Tensor::ones({64}, on()));
    EXPECT_TRUE(((y == 0) | (y == 2)).all().item());
    masks.insert(y.to_vector());
  }
  EXPECT_EQ(masks.size(), 4U);
}

BACKEND_TEST(Draws, FollowTheEagerStream) {
  Generator own(11);
  const auto f = [&] {
    Tensor::rand({9}, on());  // Unused, yet it moves the stream on.
    const Tensor first = Tensor::rand({5}, on());
    return cat({first, Tensor::rand({5}, on()), Tensor::rand({3}, on(), own), Tensor::randn({3}, on()),
                IntTensor::randint(0, 1000, {2}, on(), own).to_float(), randperm(6, on()).to_float()});
  };
  const auto draws = [&](const std::function<Tensor()>& draw) {
    std::vector<Tensor> all;
    for (const std::uint64_t seed : {1, 2}) {
      manual_seed(seed);
      own.manual_seed(seed + 10);
      for (int call = 0; call < 3; ++call) all.insert(all.end(), {draw(), Tensor::rand({1}, on())});
    }
    return std::tuple{cat(all), default_generator().position(), own.position()};
  };
  const auto [expected, default_end, own_end] = draws(f);
  for (const Recheck recheck : {Recheck::doubling, Recheck::always, Recheck::never}) {
    const auto [actual, default_position, own_position] = draws(compile(f, {.recheck = recheck}));
    expect_same(actual, expected);
    EXPECT_EQ(default_position, default_end);
    EXPECT_EQ(own_position, own_end);
  }
}

BACKEND_TEST(Cells, OfATargetNetworkAreLoadedWhenAnArgumentSaysSo) {
  struct Tied : nn::Module {
    Tied() { twin.tie(weight); }
    Parameter weight = Tensor::zeros({});
    Parameter twin;
    KINDLING_FIELDS(weight, twin)
  } online, target;
  online.to(device);
  target.to(device);
  auto step = compile([&](bool sync) {
    online.weight.assign(online.weight + 1);
    if (sync) target.load_state_dict(online.state_dict());
  });
  for (int i = 1; i <= 11; ++i) {
    step(i % 3 == 0);
    expect_values(target.twin, {static_cast<double>(i - i % 3)});
  }
  expect_values(online.twin, {11});
}

}  // namespace kindling::test
