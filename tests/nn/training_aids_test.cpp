// What goes round an optimizer: schedules, clipping, the weight average, and resuming all of them.

#include <gmock/gmock.h>

#include <cmath>
#include <functional>
#include <memory>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/checkpoint.hpp"
#include "kindling/compile.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/optim/adagrad.hpp"
#include "kindling/optim/adam.hpp"
#include "kindling/optim/clip.hpp"
#include "kindling/optim/ema.hpp"
#include "kindling/optim/muon.hpp"
#include "kindling/optim/plateau.hpp"
#include "kindling/optim/rmsprop.hpp"
#include "kindling/optim/schedules.hpp"
#include "kindling/optim/sgd.hpp"
#include "support/backends.hpp"
#include "support/files.hpp"
#include "support/mlp.hpp"
#include "support/op_log.hpp"

namespace kindling::test {
namespace {

using testing::HasSubstr;

void expect_rates(Device device, const optim::Schedule& schedule, const std::vector<double>& rates, Here here = {}) {
  for (const optim::Schedule& form : {schedule, optim::Schedule(compile(schedule))}) {
    std::vector<Tensor> computed(rates.size());
    for (std::size_t i = 0; i < rates.size(); ++i) computed[i] = form(IntTensor::full({}, i, {.device = device}));
    EXPECT_EQ(computed[0].device(), device);
    expect_values(stack(computed), rates, {1e-14, 1e-14}, here);
  }
}

/// The rate after each value of the metric, from a rate of 1.
std::vector<double> rates_after(const std::vector<double>& metrics, const optim::ReduceLROnPlateauOptions& options) {
  optim::SGD optimizer({Parameter(Tensor::ones({}))}, {.lr = 1});
  optim::ReduceLROnPlateau plateau(optimizer, options);
  std::vector<double> rates;
  for (const double metric : metrics) {
    plateau.step(metric);
    rates.push_back(optimizer.lr());
  }
  return rates;
}

struct EveryKindOfCell : nn::Module {
  EveryKindOfCell() { twin.tie(weight); }

  void set(int value) const {
    weight.assign(Tensor::full({}, value));
    mean.assign(Tensor::full({}, value));
    count.assign(IntTensor::full({}, value));
  }

  Parameter weight = Tensor::ones({});
  Parameter twin;
  State<Tensor> mean = Tensor::ones({});
  State<IntTensor> count = IntTensor::ones({});
  KINDLING_FIELDS(weight, twin, mean, count)
};

/// An optimizer as a user would write it.
class Lion : public optim::Optimizer {
 public:
  Lion(const optim::Groups& groups, const optim::LearningRate& lr) : Optimizer("Lion", groups, lr, 0) {}

 private:
  void update(std::span<const Update> updates, const Tensor& lr) override {
    for (const Update& u : updates) {
      const State<Tensor>& momentum = momenta_[u.index];
      u.parameter.assign(u.parameter - rate_for(u, lr) * sign(lerp(u.gradient, momentum.value(), 0.9)));
      momentum.assign(lerp(u.gradient, momentum.value(), 0.99));
    }
  }

  std::vector<State<Tensor>> momenta_ = add_state("exp_avg");
};

using MakeOptimizer = std::function<std::unique_ptr<optim::Optimizer>(const optim::Groups&, const optim::Schedule&)>;

/// Takes steps `first` to `last` of a compiled run with everything in it, from the file unless `first` is 0, and saves.
void run_steps(Device device, const MakeOptimizer& make, const std::string& path, int first, int last) {
  manual_seed(first);
  const Mlp model(device);
  const auto optimizer = make({model.hidden.weight, model.head.weight}, optim::exponential_lr(0.05, 0.9));
  optim::EMA average(model, {.decay = 0.5});
  optim::ReduceLROnPlateau plateau(*optimizer, {.patience = 4, .cooldown = 2});
  const Checkpoint run = {{"model", model}, {"optimizer", *optimizer}, {"ema", average}, {"plateau", plateau}};
  if (first > 0) load(path, run);

  const auto step = compile([&](const Tensor& x, const IntTensor& y) {
    optimizer->step(optim::clip_grad_norm(nn::cross_entropy(model(x), y).backward(), 0.5).gradients);
    average.update();
  });
  for (int i = first; i < last; ++i) {
    const Batch batch(device, 8, Generator(i));
    step(batch.x, batch.y);
    plateau.step(i);
  }
  save(path, run);
}

}  // namespace

BACKEND_TEST(Schedules, GiveTheirRates) {
  expect_rates(device, optim::linear_lr(6, {.total_iters = 2}), {2, 4, 6, 6});
  expect_rates(device, optim::linear_lr(4, {.start_factor = 1, .end_factor = 0, .total_iters = 2}), {4, 2, 0, 0});
  expect_rates(device, optim::step_lr(3, 2), {3, 3, 0.3, 0.3, 0.03});
  expect_rates(device, optim::exponential_lr(8, 0.5), {8, 4, 2, 1});
  expect_rates(device, optim::cosine_annealing_lr(5, 3, {.eta_min = 1}), {5, 4, 2, 1, 2});
  expect_rates(device, optim::warmup_cosine({.peak = 6, .warmup_steps = 2, .total_steps = 5, .floor = 2}),
               {2, 4, 6, 5, 3, 2, 2});
  expect_rates(device, optim::warmup_cosine({.peak = 4, .total_steps = 2}), {4, 2, 0, 0});
}

BACKEND_TEST(Schedules, CycleOnce) {
  expect_rates(device, optim::one_cycle_lr(9, 6, {.pct_start = 0.5, .div_factor = 3, .final_div_factor = 3}),
               {3, 6, 9, 7, 3, 1, 1});
  expect_rates(device, optim::one_cycle_lr(8, 8, {0.375, optim::AnnealStrategy::linear, 2, 4, true}),
               {4, 6, 8, 6, 4, 3, 2, 1, 1});
  // Phases of no length.
  expect_rates(device, optim::one_cycle_lr(9, 4, {.pct_start = 0.25, .div_factor = 3, .final_div_factor = 3}),
               {9, 7, 3, 1, 1});
  expect_rates(device, optim::one_cycle_lr(9, 3, {.pct_start = 1, .div_factor = 3}), {3, 6, 9, 9});
}

BACKEND_TEST(Schedules, Combine) {
  const Tensor table = floats({7, 5, 3});
  const optim::Schedule listed = [&](const IntTensor& step) { return table.index_select(0, step.reshape({1})).sum(); };
  expect_rates(device, optim::sequential_lr({optim::exponential_lr(8, 0.5), optim::step_lr(3, 1), listed}, {2, 4}),
               {8, 4, 3, 0.3, 7, 5});
  expect_rates(device, optim::chained_lr({optim::exponential_lr(8, 0.5), listed}), {56, 20, 6});
}

TEST(Schedules, CostFewOps) {
  OpLog& log = OpLog::over(Device::cpu());
  const IntTensor step = IntTensor::zeros({}, {.device = log.device()});
  const auto ops_of = [&](const optim::Schedule& schedule) {
    log.calls.clear();
    schedule(step);
    return log.calls.size();
  };
  EXPECT_EQ(ops_of(optim::exponential_lr(1, 0.5)), 3);
  EXPECT_EQ(ops_of(optim::step_lr(1, 5)), 4);
  EXPECT_EQ(ops_of(optim::linear_lr(1)), 4);
  EXPECT_EQ(ops_of(optim::cosine_annealing_lr(1, 9)), 5);
  EXPECT_EQ(ops_of(optim::warmup_cosine({.peak = 1, .warmup_steps = 2, .total_steps = 9})), 10);
  EXPECT_EQ(ops_of(optim::one_cycle_lr(1, 9)), 14);
}

TEST(Schedules, RefuseBadSettings) {
  const optim::Schedule any = optim::linear_lr(1);
  expect_error([] { optim::linear_lr(-1); }, {"linear_lr", "-1"});
  expect_error([] { optim::linear_lr(1, {.total_iters = 0}); }, {"linear_lr", "total_iters"});
  expect_error([] { optim::step_lr(1, 0); }, {"step_lr", "step_size"});
  expect_error([] { optim::exponential_lr(1, NAN); }, {"exponential_lr", "gamma"});
  expect_error([] { optim::cosine_annealing_lr(1, 0); }, {"cosine_annealing_lr", "t_max"});
  expect_error([] { optim::one_cycle_lr(1, 1); }, {"one_cycle_lr", "total_steps"});
  expect_error([] { optim::one_cycle_lr(1, 9, {.pct_start = 30}); }, {"one_cycle_lr", "pct_start"});
  expect_error([] { optim::warmup_cosine({.total_steps = 5}); }, {"warmup_cosine", "peak"});
  expect_error([] { optim::warmup_cosine({.peak = 1, .warmup_steps = 5, .total_steps = 5}); }, {"total_steps"});
  expect_error([] { optim::warmup_cosine({.peak = 1, .total_steps = 5, .floor = 2}); }, {"floor"});
  expect_error([&] { optim::sequential_lr({any, any}, {}); }, {"sequential_lr", "milestones"});
  expect_error([&] { optim::sequential_lr({any, any, any}, {5, 3}); }, {"sequential_lr", "3 follows 5"});
  expect_error([] { optim::chained_lr({}); }, {"chained_lr", "no schedules"});
  expect_error([&] { optim::chained_lr({any, nullptr}); }, {"chained_lr", "empty"});
}

TEST(Plateau, LowersTheRateWhenPatienceRunsOut) {
  using Rates = std::vector<double>;
  EXPECT_EQ(rates_after({5, 5, 4, 4, NAN, 4, 4}, {.factor = 0.5, .patience = 1}), (Rates{1, 1, 1, 1, 0.5, 0.5, 0.25}));
  EXPECT_EQ(rates_after({1, 1, 1, 1, 1, 1}, {.factor = 0.5, .patience = 0, .cooldown = 1, .min_lr = 0.2}),
            (Rates{1, 0.5, 0.5, 0.25, 0.25, 0.2}));
  EXPECT_EQ(rates_after({-10, -12, -13}, {.factor = 0.5, .patience = 0, .threshold = 0.1}), (Rates{1, 1, 0.5}));
  EXPECT_EQ(rates_after({10, 10.5, 10.55}, {optim::PlateauMode::max, 0.5, 0, 0.1, optim::ThresholdMode::abs}),
            (Rates{1, 1, 0.5}));
  EXPECT_EQ(rates_after({1, 1, 1}, {.factor = 0.5, .patience = 0, .eps = 0.3}), (Rates{1, 0.5, 0.5}));
  expect_error([] { rates_after({}, {.factor = 1}); }, {"ReduceLROnPlateau", "factor"});
  expect_error([] { rates_after({}, {.patience = -1}); }, {"ReduceLROnPlateau", "patience"});
}

AUTODIFF_TEST(Clipping, ScalesAllGradientsByTheirJointNorm) {
  const Parameter a = floats({0, 0});
  const Parameter b = floats({0}, {}, DType::f16);
  const Parameter empty = Tensor::zeros({0}, on());
  // The square of 400 is too large for f16.
  const Gradients gradients = ((a * floats({300, 0})).sum() - 400 * b + empty.sum()).backward();
  const auto expect_clipped = [&](double max_norm, double order, double norm, double factor) {
    std::function clip = [&](const Gradients& all) {
      auto [clipped, total] = optim::clip_grad_norm(all, max_norm, order);
      return std::pair(clipped, total);
    };
    for (const auto& [clipped, total] : {clip(gradients), compile(clip)(gradients)}) {
      expect_values(total, {norm});
      expect_values(clipped.at(a), {300 * factor, 0});
      expect_same(clipped.at(b), floats({-400 * factor}, {}, DType::f16));
    }
  };
  expect_clipped(5, 2, 500, 0.01);
  expect_clipped(501, 2, 500, 1);
  expect_clipped(INFINITY, 2, 500, 1);
  expect_clipped(70, 1, 700, 0.1);
  expect_clipped(100, INFINITY, 400, 0.25);
  expect_values(optim::clip_grad_norm(gradients * 0, 1).gradients.at(a), {0, 0});
  expect_values(optim::clip_grad_norm({}, 1).norm, {0});
  expect_error([&] { return optim::clip_grad_norm(gradients, -1); }, {"clip_grad_norm", "max_norm"});
  expect_error([&] { return optim::clip_grad_norm(gradients, 1, 0); }, {"clip_grad_norm", "norm_type"});
}

AUTODIFF_TEST(Clipping, HappensInsideACompiledAdam) {
  const auto parameters_after = [&](bool is_compiled) {
    const Parameter a = floats({0, 0});
    const Parameter b = floats({0});
    optim::Adam adam({a, b}, {.lr = 1, .eps = 1});
    const auto step = [&](const Tensor& slopes) {
      const Tensor loss = (kindling::cat({a.value(), b.value()}) * slopes).sum();
      adam.step(optim::clip_grad_norm(loss.backward(), 5).gradients);
    };
    const auto compiled = compile(step);
    is_compiled ? compiled(floats({300, 0, -400})) : step(floats({300, 0, -400}));
    if (is_compiled) {
      const std::string plan = testing::PrintToString(compiled.plan());
      EXPECT_THAT(plan.substr(plan.find("sum_of_squares")),
                  testing::AllOf(HasSubstr("minimum"), testing::Not(HasSubstr("mul"))));
    }
    return kindling::cat({a.value(), b.value()});
  };
  expect_values(parameters_after(true), {-3.0 / (3 + 1), 0, 4.0 / (4 + 1)});
  expect_same(parameters_after(true), parameters_after(false), exactly);
}

AUTODIFF_TEST(Clipping, AndAdamReadBf16GradientsToTheSameBits) {
  const Tensor slopes = Tensor::randn({5003}, on(DType::bf16));
  const auto parameters_after = [&](bool is_compiled) {
    const Parameter narrow = Tensor::zeros({5003}, on());
    const Parameter wide = Tensor::zeros({77}, on());
    optim::Adam adam({narrow, wide}, {.lr = 1, .eps = 1});
    const auto step = [&](const Tensor& x) {
      const Tensor loss = (narrow.cast(DType::bf16) * x).sum().cast(DType::f32) + exp(wide).sum();
      adam.step(optim::clip_grad_norm(loss.backward(), 5).gradients);
    };
    const auto compiled = compile(step);
    is_compiled ? compiled(slopes) : step(slopes);
    if (is_compiled && compiled.plan().device != "cpu") {
      EXPECT_THAT(compiled.plan().kernels, testing::Contains(HasSubstr("cast")).Times(0));
    }
    return kindling::cat({narrow.value(), wide.value()});
  };
  expect_same(parameters_after(true), parameters_after(false), exactly);
}

AUTODIFF_TEST(Clipping, HasAGradientForEachOfManyTensors) {
  std::vector<Tensor> all(256);  // more than one launch takes
  for (Tensor& x : all) x = floats({3}).require_grad();
  const Gradients gradients = (square(kindling::cat(all)).sum() / 2).backward({.create_graph = true});
  const Tensor norm = optim::clip_grad_norm(gradients, 1).norm;
  expect_values(norm, {3 * 16});
  for (const Tensor& slope : grad(norm, all)) expect_values(slope, {1.0 / 16});
}

AUTODIFF_TEST(Clipping, FindsTheNormOfManyGradientsOfManySizes) {
  std::vector<Tensor> leaves;
  double squares = 0;
  Tensor loss = Tensor::zeros({}, on());
  for (int i = 0; i < 300; ++i) {
    const int size = 1 + i * i % 9001;
    loss += (leaves.emplace_back(Tensor::zeros({size}, on()).require_grad()) * (1 + i % 7)).sum();
    squares += size * (1 + i % 7) * (1 + i % 7);
  }
  const auto norm_of = [](const Gradients& all) { return optim::clip_grad_norm(all, 1).norm; };
  const Gradients gradients = loss.backward();
  const auto compiled = compile(norm_of);
  for (const Tensor& norm : {norm_of(gradients), compiled(gradients), compiled(gradients)})
    expect_values(norm, {std::sqrt(squares)}, {2e-7, 0});
}

AUTODIFF_TEST(Clipping, ClampsEachValue) {
  const Parameter w = floats({0, 0, 0});
  const Gradients gradients = (w * floats({3, -1, -5})).sum().backward();
  expect_values(optim::clip_grad_value(gradients, 2).at(w), {2, -1, -2});
  expect_error([&] { return optim::clip_grad_value(gradients, -2); }, {"clip_grad_value", "-2"});
}

BACKEND_TEST(Ema, AveragesParametersAndCopiesOtherState) {
  for (const bool compiled : {false, true}) {
    for (const bool use_buffers : {false, true}) {
      EveryKindOfCell model;
      optim::EMA average(model, {.decay = 0.75, .use_buffers = use_buffers});
      model.to(device);
      std::function update = [&] { average.update(); };
      if (compiled) update = compile(update);
      for (const int value : {8, 4, 3}) {
        model.set(value);
        update();
      }
      EveryKindOfCell averaged;
      averaged.load_state_dict(average.state_dict());
      expect_values(averaged.twin, {6});
      expect_values(averaged.mean.value(), {use_buffers ? 6.0 : 3.0});
      expect_values(averaged.count.value(), {3});
      expect_values(model.weight, {3});
    }
  }
  expect_error([] { optim::EMA(EveryKindOfCell(), {.decay = 1.5}); }, {"EMA", "decay"});
  expect_error([] { optim::EMA{nn::Dropout()}; }, {"EMA", "no parameters"});
}

TEST(Ema, CopiesAMask) {
  struct Masked : nn::Module {
    State<BoolTensor> mask = BoolTensor::zeros({2});
    KINDLING_FIELDS(mask)
  } model;
  optim::EMA average(model);
  model.mask.assign(BoolTensor::from({true, false}));
  average.update();
  expect_values(average.state_dict().get<BoolTensor>("mask"), {true, false});
}

BACKEND_TEST(Ema, LosesNoSmallStepOfHalfPrecisionWeights) {
  EveryKindOfCell model;
  model.to(device);
  model.to(DType::bf16);
  optim::EMA average(model);
  average.update();
  model.set(2);
  average.update();
  expect_values(average.state_dict().get("weight"), {1.001});
}

AUTODIFF_TEST(Optimizers, CanBeWrittenByUsers) {
  const Parameter w = floats({0});
  Lion optimizer({w}, optim::exponential_lr(1, 0.5));
  const auto step = compile([&](const Tensor& gradient) { optimizer.step((w * gradient).backward()); });
  for (const double gradient : {100, -1, -20}) step(floats({gradient}));  // the momentum outweighs only the -1
  expect_values(w, {-1 - 0.5 + 0.25});
}

AUTODIFF_TEST(Optimizers, ResumeWithTheSameBits) {
  const std::vector<MakeOptimizer> makers = {
      [](const optim::Groups& groups, const optim::Schedule& lr) { return std::make_unique<Lion>(groups, lr); },
      [](const optim::Groups& groups, const optim::Schedule& lr) {
        return std::make_unique<optim::RMSprop>(groups,
                                                optim::RMSpropOptions{.lr = lr, .momentum = 0.5, .centered = true});
      },
      [](const optim::Groups& groups, const optim::Schedule& lr) {
        return std::make_unique<optim::Adagrad>(groups, optim::AdagradOptions{.lr = lr, .lr_decay = 0.1});
      },
      [](const optim::Groups& groups, const optim::Schedule& lr) {
        return std::make_unique<optim::Muon>(groups, optim::MuonOptions{.lr = lr});
      }};
  const Scratch scratch;
  const std::string whole = scratch.path("whole.json");
  const std::string resumed = scratch.path("resumed.json");
  for (const MakeOptimizer& make : makers) {
    run_steps(device, make, whole, 0, 9);
    run_steps(device, make, resumed, 0, 3);
    run_steps(device, make, resumed, 3, 6);
    run_steps(device, make, resumed, 6, 9);
    EXPECT_EQ(contents_of(resumed), contents_of(whole));
  }
}

}  // namespace kindling::test
