// The optimizers whose rule is not elementwise.

#include <cmath>
#include <stdexcept>

#include "kindling/checkpoint.hpp"
#include "kindling/compile.hpp"
#include "kindling/modes.hpp"
#include "kindling/ops.hpp"
#include "kindling/optim/lbfgs.hpp"
#include "kindling/optim/muon.hpp"
#include "support/backends.hpp"
#include "support/expect.hpp"
#include "support/files.hpp"

namespace kindling::test {
namespace {

/// What Muon's iteration makes of a singular value, as a share of the matrix's norm.
double after_newton_schulz(double s) {
  for (int i = 0; i < 5; ++i) s = (3.4445 * s) - (4.7750 * std::pow(s, 3)) + (2.0315 * std::pow(s, 5));
  return s;
}

/// A curved valley, whose lowest point is (1, 1).
struct Rosenbrock : nn::Module {
  explicit Rosenbrock(Device device) {
    to(device);
    to(DType::f64);
  }

  Tensor operator()() const { return square(1 - x) + 100 * square(y - x * x).sum(); }

  Parameter x = Tensor::full({}, -1.25);
  Parameter y = Tensor::ones({1, 1});
  KINDLING_FIELDS(x, y)
};

constexpr auto wolfe = optim::LineSearch::strong_wolfe;

}  // namespace

AUTODIFF_TEST(Muon, EvensOutTheSingularValues) {
  const Tensor gradient = floats({0, 3, 0, -4, 0, 0}, {2, 3});
  const Tensor even = floats({0, after_newton_schulz(0.6), 0, -after_newton_schulz(0.8), 0, 0}, {2, 3});
  for (const bool compiled : {false, true}) {
    const Parameter wide = Tensor::ones({2, 3}, on());
    const Parameter tall = Tensor::ones({3, 2}, on());
    optim::Muon optimizer({{.params = {wide}}, {.params = {tall}, .lr_scale = 2, .weight_decay = 0}},
                          {.lr = 0.5, .ns_dtype = DType::f32});
    std::function step = [&] { optimizer.step(((wide + tall.transpose()) * gradient).sum().backward()); };
    if (compiled) step = compile(step);
    step();
    expect_same(wide, 0.95 - 0.5 * even, {0, 1e-4});
    expect_same(tall, 1 - std::sqrt(1.5) * even.transpose(), {0, 1e-4});
  }
}

AUTODIFF_TEST(Muon, TakesANearlyOrthogonalStepInHalfPrecision) {
  const Parameter w = Tensor::zeros({4, 32}, on());
  optim::Muon({w}, {.lr = 1}).step((w * randn_like(w) * 1e-3).sum().backward());
  // The iteration leaves singular values between 0.68 and 1.2, and this matrix has their squares.
  expect_same(matmul(w, w.transpose()), Tensor::eye(4), {0, 0.55});
}

AUTODIFF_TEST(Muon, LeavesWeightsWithAZeroGradient) {
  const Parameter w = Tensor::ones({2, 1}, on());
  const Parameter empty = Tensor::ones({3, 0}, on());
  optim::Muon({w, empty}, {.weight_decay = 0}).step(((w * 0).sum() + empty.sum()).backward());
  expect_values(w, {1, 1}, exactly);
}

TEST(Muon, RefusesBadSettings) {
  const Parameter w = Tensor::ones({2, 2});
  expect_error([] { optim::Muon({Parameter(Tensor::ones({3})).named("bias")}); }, {"Muon", "bias", "[3]", "AdamW"});
  expect_error([&] { optim::Muon({w}, {.momentum = 2}); }, {"Muon", "momentum"});
  expect_error([&] { optim::Muon({w}, {.ns_coefficients = {1, NAN, 1}}); }, {"Muon", "ns_coefficients"});
  expect_error([&] { optim::Muon({w}, {.ns_steps = -1}); }, {"Muon", "ns_steps"});
  expect_error([&] { optim::Muon({w}, {.ns_dtype = DType::i32}); }, {"Muon", "i32"});
}

AUTODIFF_TEST(Lbfgs, FindsTheBottomOfAValley) {
  for (const optim::LineSearch search : {optim::LineSearch::none, wolfe}) {
    const Rosenbrock valley(device);
    optim::LBFGS optimizer(valley.parameters(), {.max_iter = 200, .history_size = 7, .line_search_fn = search});
    const NoGrad guard;
    expect_values(optimizer.step(std::ref(valley)), {36.703125});
    expect_values(valley.x, {1}, {0, 1e-3});
    expect_values(valley.y, {1}, {0, 1e-3});
  }
}

AUTODIFF_TEST(Lbfgs, FollowsAScheduleAndSkipsWhatHasNoGradient) {
  const Parameter w = floats({1});
  const Parameter unused = floats({5});
  const auto rising = [](const IntTensor& step) { return (step + 1).to_float() / 4; };
  optim::LBFGS optimizer({w, unused, w}, {.lr = rising, .max_iter = 1});
  optimizer.step([&] { return w * w; });  // a quarter of a step of length 1
  expect_values(w, {0.75});
  optimizer.step([&] { return w * w; });  // half of Newton's step
  expect_values(w, {0.375});
  expect_values(unused, {5});
}

AUTODIFF_TEST(Lbfgs, LengthensAStepThatIsFarTooShort) {
  // The first guess moves by 1. Tenfold steps go on until the slope has flattened by a tenth, which takes 100.
  const Parameter w = floats({0}, {}, DType::f64);
  optim::LBFGS({w}, {.max_iter = 1, .max_eval = 25, .line_search_fn = wolfe}).step([&] { return square(w - 500); });
  expect_values(w, {100});
}

AUTODIFF_TEST(Lbfgs, BacksAwayFromWhereTheLossIsUndefined) {
  const Parameter w = floats({0.5}, {}, DType::f64);
  optim::LBFGS({w}, {.lr = 10, .max_iter = 50, .line_search_fn = wolfe}).step([&] { return 4 * w - log(w); });
  expect_values(w, {0.25}, {0, 1e-4});
}

AUTODIFF_TEST(Lbfgs, ResumesFromACheckpointWithTheSameBits) {
  const Scratch scratch;
  const optim::LBFGSOptions options{.max_iter = 5, .history_size = 3, .line_search_fn = wolfe};
  const Rosenbrock first(device);
  optim::LBFGS optimizer(first.parameters(), options);
  optimizer.step(std::ref(first));
  save(scratch.path("run.safetensors"), {{"model", first}, {"optimizer", optimizer}});
  optimizer.step(std::ref(first));

  Rosenbrock second(Device::cpu());
  optim::LBFGS resumed(second.parameters(), options);
  load(scratch.path("run.safetensors"), {{"model", second}, {"optimizer", resumed}});
  second.to(device);
  resumed.step(std::ref(second));
  expect_same(second.x, first.x, exactly);
  expect_same(second.y, first.y, exactly);
}

AUTODIFF_TEST(Lbfgs, LeavesNoTrialPointBehindWhenTheClosureThrows) {
  const Rosenbrock valley(device);
  optim::LBFGS optimizer(valley.parameters(), {.line_search_fn = wolfe});
  int calls = 0;
  const auto failing = [&] { return ++calls == 2 ? throw std::runtime_error("no data") : valley(); };
  EXPECT_THROW(optimizer.step(failing), std::runtime_error);
  expect_values(valley.x, {-1.25}, exactly);
}

AUTODIFF_TEST(Lbfgs, RefusesMisuse) {
  const Parameter w = floats({1, 2});
  const Parameter other = floats({1});
  optim::LBFGS optimizer({w});
  expect_error([&] { compile([&] { optimizer.step([&] { return w.sum(); }); })(); }, {"LBFGS", "compile"});
  expect_error([&] { static_cast<optim::Optimizer&>(optimizer).step(w.sum().backward()); }, {"LBFGS", "closure"});
  expect_error([&] { optimizer.step([&] { return w * w; }); }, {"LBFGS", "[2]"});
  expect_error([&] { optimizer.step([&] { return other * other; }); }, {"LBFGS", "none of"});
  expect_error([&] { optimizer.step(nullptr); }, {"LBFGS", "closure"});
  expect_error([&] { optim::LBFGS({w}, {.max_iter = 0}); }, {"LBFGS", "max_iter"});
  expect_error([&] { optim::LBFGS({w}, {.history_size = 0}); }, {"LBFGS", "history_size"});
  expect_values(w, {1, 2}, exactly);
}

}  // namespace kindling::test
