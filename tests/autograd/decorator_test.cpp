// `Autodiff` as a decorator: what it forwards, what it tracks, and which device a result is on.

#include <cstdint>
#include <functional>
#include <memory>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/ops.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/op_log.hpp"

namespace kindling::test {
namespace {

template <class T>
concept HasBackward = requires(T x) { x.backward(); };
template <class T>
concept HasRequireGrad = requires(T x) { x.require_grad(); };
template <class A, class B>
concept CanAnd = requires(A a, B b) { a & b; };
template <class A, class B>
concept CanAdd = requires(A a, B b) { a + b; };
template <class A, class B>
concept CanMultiply = requires(A a, B b) { a* b; };

static_assert(HasBackward<Tensor> && !HasBackward<IntTensor> && !HasBackward<BoolTensor>);
static_assert(HasRequireGrad<Tensor> && !HasRequireGrad<IntTensor> && !HasRequireGrad<BoolTensor>);
static_assert(CanAnd<IntTensor, IntTensor> && CanAnd<BoolTensor, BoolTensor> && !CanAnd<Tensor, Tensor>);
static_assert(CanAdd<Tensor, Tensor> && !CanAdd<Tensor, IntTensor>);
static_assert(CanMultiply<IntTensor, int> && !CanMultiply<IntTensor, double>);
static_assert(sizeof(IntTensor) == sizeof(detail::Array) && sizeof(BoolTensor) == sizeof(detail::Array),
              "no slot for a node");

std::uint64_t nodes_made_by(const std::function<void()>& action) {
  const std::uint64_t before = graph_stats().created;
  action();
  return graph_stats().created - before;
}

/// Checks that `action` makes no node, and sends down just `op`, with the very elements of `inputs`.
void expect_forwarded(OpLog& log, const Op& op, const std::vector<Value>& inputs, const std::function<void()>& action) {
  SCOPED_TRACE(op.name());
  log.calls.clear();
  EXPECT_EQ(nodes_made_by(action), 0U);
  ASSERT_EQ(log.calls.size(), 1U);
  EXPECT_TRUE(log.calls[0].op == op) << log.calls[0].op.name();
  EXPECT_TRUE(log.calls[0].inputs == std::vector<OpLog::Input>(inputs.begin(), inputs.end()));
}

template <AnyTensor T>
void expect_bit_work_forwarded(OpLog& log, const T& a, const T& b) {
  const Device elsewhere = autodiff(Device::cpu());
  T result;
  expect_forwarded(log, {OpId::to_device, detail::attr::ToDevice{elsewhere}}, {a.raw()},
                   [&] { result = a.to_device(elsewhere); });
  EXPECT_EQ(result.device(), elsewhere);
  expect_same(result, a);
  expect_forwarded(log, {OpId::reshape, detail::attr::ToShape{{2, 2}}}, {a.raw()}, [&] { result = a.reshape({2, 2}); });
  EXPECT_EQ(result.device(), a.device());
  expect_forwarded(log, OpId::bitwise_and, {a.raw(), b.raw()}, [&] { result = a & b; });
  expect_forwarded(log, OpId::bitwise_or, {a.raw(), b.raw()}, [&] { result = a | b; });
  expect_forwarded(log, OpId::bitwise_xor, {a.raw(), b.raw()}, [&] { result = a ^ b; });
  expect_forwarded(log, OpId::bitwise_not, {a.raw()}, [&] { result = ~a; });
  EXPECT_EQ(result.device(), a.device());
}

template <AnyTensor T>
void expect_moves_share_storage(const T& tracked) {
  const Device outer = tracked.device();
  const std::uint64_t allocations = outer.memory_stats().allocations;
  const T plain = tracked.to_device(outer.inner());
  const T back = plain.to_device(outer);
  EXPECT_EQ(plain.device(), outer.inner());
  EXPECT_EQ(back.device(), outer);
  EXPECT_EQ(plain.raw().data(), tracked.raw().data());
  EXPECT_EQ(back.raw().data(), tracked.raw().data());
  EXPECT_EQ(outer.memory_stats().allocations, allocations);
}

}  // namespace

AUTODIFF_TEST(Decorator, ForwardsIntWorkUnchanged) {
  OpLog& log = OpLog::over(device.inner());
  const OnDevice logged{autodiff(log.device())};
  const IntTensor a = logged.ints({12, -1, 0, 5});
  const IntTensor b = logged.ints({10, 3, 7, 1});
  expect_bit_work_forwarded(log, a, b);
  expect_forwarded(log, OpId::shift_left, {a.raw(), b.raw()}, [&] { a << b; });
  expect_forwarded(log, OpId::count_ones, {a.raw()}, [&] { count_ones(a); });
  expect_values((a & b) | (~a ^ b), {-7, 3, -8, -5});
}

AUTODIFF_TEST(Decorator, ForwardsBoolWorkUnchanged) {
  OpLog& log = OpLog::over(device.inner());
  const OnDevice logged{autodiff(log.device())};
  const BoolTensor a = logged.bools({true, true, false, false});
  const BoolTensor b = logged.bools({true, false, true, false});
  expect_bit_work_forwarded(log, a, b);
  expect_values(~a ^ b, {true, false, false, true});
}

AUTODIFF_TEST(Decorator, AddsANodeForEachTrackedFloatOp) {
  OpLog& log = OpLog::over(device.inner());
  const Tensor constant = OnDevice{autodiff(log.device())}.floats({1, 2});
  const Tensor x = constant.require_grad();
  log.calls.clear();
  Tensor y;
  EXPECT_EQ(nodes_made_by([&] { y = (x * constant).reshape({2, 1}).sum(); }), 3U);
  ASSERT_EQ(log.calls.size(), 3U);
  EXPECT_EQ(log.calls[0].op.id, OpId::mul);
  EXPECT_EQ(log.calls[1].op.id, OpId::reshape);
  EXPECT_EQ(log.calls[2].op.id, OpId::sum);

  expect_values(y.backward().at(x), {1, 2});
  EXPECT_EQ(log.count(OpId::mul), 2) << "the backward pass goes through the decorator too";
}

AUTODIFF_TEST(Decorator, AddsNoNodeWithoutATrackedInput) {
  const Tensor x = floats({1, 2});
  EXPECT_EQ(nodes_made_by([&] { EXPECT_FALSE(exp(x * x).sum().requires_grad()); }), 0U);
}

AUTODIFF_TEST(Decorator, AddsNoNodeFromFloatToIntOrBool) {
  const Tensor x = floats({1.5, -2, 0}).require_grad();
  const auto leave_the_floats = [&] {
    expect_values(x > 0, {true, false, false});
    expect_values(isnan(x), {false, false, false});
    expect_values(x.to_bool(), {true, true, false});
    expect_values(x.to_int(), {1, -2, 0});
    expect_values(x.argmax(0), {0});
    expect_values(x.argsort(), {1, 2, 0});
    EXPECT_FALSE((x > 0).to_float().requires_grad());
  };
  EXPECT_EQ(nodes_made_by(leave_the_floats), 0U);
}

AUTODIFF_TEST(Decorator, SavesMasksAndIndicesAsPlainData) {
  const Tensor x = floats({5, -6, 7}).require_grad();
  Tensor y;
  EXPECT_EQ(nodes_made_by([&] { y = where(x > 0, x, 0).gather(0, ints({2, 1, 2})); }), 2U);
  expect_values(y.sum().backward().at(x), {0, 0, 2});
}

AUTODIFF_TEST(Decorator, WrapsOnceAndUnwraps) {
  const Device hardware = device.hardware();
  EXPECT_EQ(autodiff(hardware), device);
  EXPECT_EQ(autodiff(device), device);
  EXPECT_EQ(device.inner(), hardware);
  EXPECT_TRUE(device.is_autodiff());
  EXPECT_FALSE(hardware.is_autodiff());
  EXPECT_EQ(device.name(), "autodiff(" + hardware.name() + ")");

  const Device logged = OpLog::over(hardware).device();
  EXPECT_FALSE(logged.is_autodiff());
  EXPECT_EQ(autodiff(logged).inner(), logged);
  EXPECT_EQ(autodiff(logged).hardware(), hardware);
}

AUTODIFF_TEST(Decorator, SharesStorageWithTheInnerDevice) {
  expect_moves_share_storage(floats({1, 2}));
  expect_moves_share_storage(ints({1, 2}));
  expect_moves_share_storage(bools({true, false}));
}

AUTODIFF_TEST(Decorator, OuterDeviceWinsAMixedOp) {
  const OnDevice plain{device.inner()};
  const Tensor x = floats({1, 2}).require_grad();
  const Tensor c = plain.floats({3, 4});
  EXPECT_EQ((c * x).device(), device);
  EXPECT_EQ((x * c).device(), device);
  EXPECT_EQ((c * c).device(), plain.device);
  EXPECT_EQ((plain.ints({1}) + ints({2})).device(), device);
  EXPECT_EQ(where(bools({true, false}), c, c).device(), device);
  expect_values((c * x).sum().backward().at(x), {3, 4});
}

AUTODIFF_TEST(Decorator, RefusesDifferentHardwareInOneOp) {
  if (device.is_cpu()) GTEST_SKIP() << "needs two kinds of hardware";
  const Tensor x = floats({1, 2}).require_grad();
  expect_error([&] { x + Tensor::from({1, 2}); }, {"add", "cpu", "cuda:0", "to_device"});
}

AUTODIFF_TEST(Decorator, MayAlsoSitOverAutodiff) {
  OpLog& log = OpLog::over(device);
  EXPECT_TRUE(log.device().is_autodiff());
  const Tensor x = OnDevice{log.device()}.floats({1, 2}).require_grad();
  const Tensor y = (x * x).sum();
  EXPECT_EQ(y.device(), log.device());
  EXPECT_EQ(log.count(OpId::mul), 1);
  expect_values(y.backward().at(x), {2, 4});
}

AUTODIFF_TEST(Decorator, MayChangeAnOp) {
  struct FloorForRound : Decorator {
    using Decorator::Decorator;
    Values run(const Op& op, std::span<const Value> inputs) override {
      return inner().run(op.id == OpId::round ? Op(OpId::floor) : op, inputs);
    }
  };
  const Tensor x = OnDevice{autodiff(Device(std::make_shared<FloorForRound>(device.inner())))}.floats({0.75, 1.75});
  const auto rounded = [](const Tensor& t) { return round(t); };
  expect_values(rounded(x), {0, 1});
  expect_values(compile(rounded)(x), {0, 1});
  expect_values(rounded(x.to_device(device)), {1, 2});
}

AUTODIFF_TEST(Decorator, SeesTheRecordingButNoReplay) {
  OpLog& log = OpLog::over(device.inner());
  const Tensor x = OnDevice{autodiff(log.device())}.floats({0, 1});
  const auto f = compile([](const Tensor& t) { return exp(t); }, {.recheck = Recheck::never});
  for (int call = 0; call < 3; ++call) EXPECT_EQ(f(x).device(), x.device());
  EXPECT_EQ(log.count(OpId::exp), 1);
}

TEST(Decorator, ThatOverridesNothingPassesAllOn) {
  struct Plain : Decorator {
    using Decorator::Decorator;
  };
  const Device plain(std::make_shared<Plain>(Device::cpu()));
  const Tensor x = Tensor::from({1, 2}, {.device = autodiff(plain)}).require_grad();
  EXPECT_EQ(plain.name(), "decorator(cpu)");
  expect_values((x * x).sum().backward().at(x), {2, 4});
}

TEST(Decorator, CannotPassOnWhatTheOpTableRefuses) {
  Backend& cpu = Device::cpu().backend();
  const Value inputs[] = {IntTensor::ones({2}).raw()};
  expect_error([&] { cpu.run(OpId::add, inputs); }, {"add", "takes 2 inputs, not 1"});
  expect_error([&] { cpu.run(OpId::exp, inputs); }, {"exp", "does not take i64"});
}

}  // namespace kindling::test
