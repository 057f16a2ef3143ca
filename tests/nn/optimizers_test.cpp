#include <algorithm>
#include <cmath>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/detail/hardware.hpp"
#include "kindling/modes.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/optim/adagrad.hpp"
#include "kindling/optim/adam.hpp"
#include "kindling/optim/rmsprop.hpp"
#include "kindling/optim/sgd.hpp"
#include "support/backends.hpp"
#include "support/mlp.hpp"
#include "support/op_log.hpp"

namespace kindling::test {
namespace {

/// One weight and all that a plain optimizer remembers about it.
struct Weight {
  double value = 0;
  double first = 0;
  double second = 0;
  double velocity = 0;
  int steps = 0;
};

/// An optimizer beside PyTorch's rule for it, written for one weight.
struct Recipe {
  std::string name;
  std::function<std::unique_ptr<optim::Optimizer>(const optim::Groups&, const optim::LearningRate&)> make;
  std::function<void(Weight&, double gradient, double lr, double decay)> plain;
  double weight_decay;
};

Recipe sgd(const optim::SGDOptions& o) {
  const auto make = [o](const optim::Groups& groups, const optim::LearningRate& lr) {
    return std::make_unique<optim::SGD>(groups,
                                        optim::SGDOptions{lr, o.momentum, o.dampening, o.weight_decay, o.nesterov});
  };
  const auto plain = [o](Weight& w, double g, double lr, double decay) {
    g += decay * w.value;
    if (o.momentum != 0) {
      w.first = w.steps++ == 0 ? g : (o.momentum * w.first) + ((1 - o.dampening) * g);
      g = o.nesterov ? g + (o.momentum * w.first) : w.first;
    }
    w.value -= lr * g;
  };
  return {"SGD with momentum " + std::to_string(o.momentum), make, plain, o.weight_decay};
}

template <class Optimizer, class Options>
Recipe adam(const Options& o) {
  constexpr bool decoupled = std::is_same_v<Optimizer, optim::AdamW>;
  const auto make = [o](const optim::Groups& groups, const optim::LearningRate& lr) {
    return std::make_unique<Optimizer>(groups, Options{lr, o.betas, o.eps, o.weight_decay});
  };
  const auto plain = [o](Weight& w, double g, double lr, double decay) {
    if (decoupled) {
      w.value *= 1 - (lr * decay);
    } else {
      g += decay * w.value;
    }
    const auto [beta1, beta2] = o.betas;
    ++w.steps;
    w.first = (beta1 * w.first) + ((1 - beta1) * g);
    w.second = (beta2 * w.second) + ((1 - beta2) * g * g);
    const double spread = std::sqrt(w.second / (1 - std::pow(beta2, w.steps))) + o.eps;
    w.value -= lr * w.first / (1 - std::pow(beta1, w.steps)) / spread;
  };
  return {decoupled ? "AdamW" : "Adam", make, plain, o.weight_decay};
}

Recipe rmsprop(const optim::RMSpropOptions& o) {
  const auto make = [o](const optim::Groups& groups, const optim::LearningRate& lr) {
    return std::make_unique<optim::RMSprop>(
        groups, optim::RMSpropOptions{lr, o.alpha, o.eps, o.weight_decay, o.momentum, o.centered});
  };
  const auto plain = [o](Weight& w, double g, double lr, double decay) {
    g += decay * w.value;
    if (o.centered) w.first = (o.alpha * w.first) + ((1 - o.alpha) * g);
    w.second = (o.alpha * w.second) + ((1 - o.alpha) * g * g);
    w.velocity = (o.momentum * w.velocity) + (g / (std::sqrt(w.second - (w.first * w.first)) + o.eps));
    w.value -= lr * w.velocity;
  };
  return {"RMSprop", make, plain, o.weight_decay};
}

Recipe adagrad(const optim::AdagradOptions& o) {
  const auto make = [o](const optim::Groups& groups, const optim::LearningRate& lr) {
    return std::make_unique<optim::Adagrad>(
        groups, optim::AdagradOptions{lr, o.lr_decay, o.weight_decay, o.initial_accumulator_value, o.eps});
  };
  const auto plain = [o](Weight& w, double g, double lr, double decay) {
    g += decay * w.value;
    w.second += g * g;
    w.value -= lr / (1 + (o.lr_decay * w.steps++)) * g / (std::sqrt(o.initial_accumulator_value + w.second) + o.eps);
  };
  return {"Adagrad", make, plain, o.weight_decay};
}

std::vector<Recipe> one_of_each() {
  return {sgd({.momentum = 0.9, .dampening = 0.25, .weight_decay = 0.1}),
          adam<optim::Adam>(optim::AdamOptions{.betas = {0.8, 0.9}, .eps = 1e-2, .weight_decay = 0.1}),
          adam<optim::AdamW>(optim::AdamWOptions{}),
          rmsprop({.alpha = 0.8, .eps = 0.1, .weight_decay = 0.1, .momentum = 0.5, .centered = true}),
          adagrad({.lr_decay = 0.2, .weight_decay = 0.1, .initial_accumulator_value = 0.5, .eps = 1e-2})};
}

/// What a run puts the optimizer through.
struct Trial {
  std::vector<Shape> shapes = {{3, 5}, {}, {7}};
  std::vector<DType> dtypes = {DType::f32};  ///< given to the parameters in turn
  bool groups = false;                       ///< odd parameters get a third of the rate and another decay
  bool gaps = false;                         ///< each parameter misses every third step
  bool schedule = false;
  bool decompose = false;
  Tolerance tolerance = {1e-5, 1e-6};
};

void expect_plain_run(Device device, const Recipe& recipe, const Trial& trial, bool compiled) {
  SCOPED_TRACE(recipe.name + (compiled ? ", compiled" : ", eager"));
  std::vector<Parameter> parameters;
  std::vector<std::vector<Weight>> weights(trial.shapes.size());
  std::vector<optim::Group> groups{{}};
  if (trial.groups) groups.push_back({.lr_scale = 1.0 / 3, .weight_decay = 0.5});
  for (std::size_t i = 0; i < trial.shapes.size(); ++i) {
    parameters.emplace_back(Tensor::randn(trial.shapes[i], {trial.dtypes[i % trial.dtypes.size()], device}));
    groups[i % groups.size()].params.push_back(parameters[i]);
    for (const double value : parameters[i].to_vector<double>()) weights[i].push_back({value});
  }
  const auto falling = [](const IntTensor& step) { return 0.1 / (step.to_float(DType::f64) + 1); };
  const auto optimizer = recipe.make(groups, trial.schedule ? optim::LearningRate(falling) : 0.1);
  std::function step = [&](const Gradients& gradients) {
    const detail::ModeGuard guard(&detail::Modes::decompose, trial.decompose);
    optimizer->step(gradients);
  };
  if (compiled) step = compile(step);

  for (std::size_t n = 0; n < 6; ++n) {
    double lr = trial.schedule ? 0.1 / static_cast<double>(n + 1) : 0.1;
    if (n == 4) optimizer->set_lr(0.07);
    if (n >= 4) lr = 0.07;
    EXPECT_NEAR(optimizer->lr(), lr, 1e-15);

    Gradients gradients;
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      if (trial.gaps && (i + n) % 3 == 0) continue;
      const Tensor gradient = randn_like(parameters[i]);
      gradients.set(parameters[i], gradient);
      const optim::Group& group = groups[i % groups.size()];
      const std::vector<double> g = gradient.to_vector<double>();
      for (std::size_t e = 0; e < g.size(); ++e) {
        recipe.plain(weights[i][e], g[e], lr * group.lr_scale, group.weight_decay.value_or(recipe.weight_decay));
      }
    }
    step(gradients);
  }
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    std::vector<double> expected(weights[i].size());
    std::ranges::transform(weights[i], expected.begin(), &Weight::value);
    expect_values(parameters[i], expected, trial.tolerance);
    EXPECT_EQ(parameters[i].dtype(), trial.dtypes[i % trial.dtypes.size()]);
  }
}

void expect_plain(Device device, const Trial& trial, const std::vector<Recipe>& recipes = one_of_each()) {
  for (const Recipe& recipe : recipes) {
    for (const bool compiled : {false, true}) expect_plain_run(device, recipe, trial, compiled);
  }
}

bool has_kernel(const PlanSummary& plan, const char* op) {
  return std::ranges::any_of(plan.kernels, [&](const std::string& k) { return k.find(op) != std::string::npos; });
}

}  // namespace

AUTODIFF_TEST(Optimizers, FollowTheirRulesWithEveryOption) {
  expect_plain(device, {},
               {sgd({}), sgd({.weight_decay = 0.1}), sgd({.momentum = 0.9}),
                sgd({.momentum = 0.5, .weight_decay = 0.1, .nesterov = true}), adam<optim::Adam>(optim::AdamOptions{}),
                adam<optim::Adam>(optim::AdamOptions{.betas = {0, 0}}),
                adam<optim::AdamW>(optim::AdamWOptions{.betas = {0.5, 0.6}, .eps = 0.1, .weight_decay = 0.3}),
                rmsprop({}), adagrad({})});
}

AUTODIFF_TEST(Optimizers, HandleOddSizes) {
  expect_plain(device, {.shapes = {{1}, {0}, {17}, {3, 0, 2}, {255}, {4097}, {257, 259}, {2}}});
}

AUTODIFF_TEST(Optimizers, HandleHundredsOfTensors) {
  Trial trial;
  for (int i = 0; i < 210; ++i) trial.shapes.push_back({1 + (i % 7)});
  expect_plain(device, trial);
}

AUTODIFF_TEST(Optimizers, HonourGroups) { expect_plain(device, {.groups = true}); }

AUTODIFF_TEST(Optimizers, SkipParametersWithoutAGradient) { expect_plain(device, {.gaps = true}); }

AUTODIFF_TEST(Optimizers, FollowASchedule) { expect_plain(device, {.groups = true, .gaps = true, .schedule = true}); }

AUTODIFF_TEST(Optimizers, KeepDoublePrecision) {
  expect_plain(device, {.dtypes = {DType::f64}, .groups = true, .schedule = true, .tolerance = {1e-12, 1e-13}});
}

AUTODIFF_TEST(Optimizers, HandleMixedDtypes) { expect_plain(device, {.dtypes = {DType::f32, DType::f64}}); }

AUTODIFF_TEST(Optimizers, AgreeWithTheirDecomposition) { expect_plain(device, {.groups = true, .decompose = true}); }

AUTODIFF_TEST(Optimizers, TakeViewsAndLeaveEarlierReadsAlone) {
  const Tensor start = floats({1, 2, 3, 4}, {2, 2});
  const Parameter w = start.transpose();
  optim::Adam optimizer({w}, {.lr = 0.5});
  Gradients gradients;
  gradients.set(w, floats({1, -1}).expand({2, 2}));
  optimizer.step(gradients);
  const Tensor after_one = w;
  optimizer.step(gradients);
  expect_values(start, {1, 2, 3, 4});
  expect_values(after_one, {0.5, 3.5, 1.5, 4.5});
  expect_values(w, {0, 4, 1, 5}, {0, 1e-5});
}

AUTODIFF_TEST(Optimizers, MoveHalfPrecisionParameters) {
  for (const DType dtype : {DType::bf16, DType::f16}) {
    const Parameter w = floats({1, 1, 1}, {3}, dtype);
    optim::Adam optimizer({w}, {.lr = 0.25});
    optimizer.step((w * floats({1, -1, 0}, {3}, dtype)).sum().backward());
    expect_same(w, floats({0.75, 1.25, 1}, {3}, dtype), exactly);
  }
}

AUTODIFF_TEST(Optimizers, KeepASmallEpsInHalfPrecision) {
  const Parameter a = floats({1, 1}, {2}, DType::f16);
  const Parameter b = floats({1, 1}, {2}, DType::f16);
  const Gradients gradients = ((a + b) * floats({1e-4, 0}, {2}, DType::f16)).sum().backward();
  optim::RMSprop({a}, {.lr = 0.125, .alpha = 0.75}).step(gradients);
  optim::Adagrad({b}, {.lr = 0.25}).step(gradients);
  expect_values(a, {0.75, 1});
  expect_values(b, {0.75, 1});
}

AUTODIFF_TEST(Optimizers, StayFiniteUnderASteadyGradient) {
  const Parameter w = Tensor::zeros({64}, on());
  optim::RMSprop optimizer({w}, {.alpha = 0.6, .centered = true});
  const Gradients gradients = (w * randn_like(w)).sum().backward();
  for (int i = 0; i < 60; ++i) optimizer.step(gradients);
  EXPECT_TRUE(isfinite(w).all().item());
}

AUTODIFF_TEST(Optimizers, IgnoreOthersGradientsAndThrowIfNoneMatch) {
  const Parameter mine = floats({1});
  const Parameter other = floats({1});
  optim::SGD optimizer({mine}, {.lr = [](const IntTensor& step) { return step.to_float() + 1; }});
  expect_error([&] { optimizer.step((other * 2).backward()); }, {"SGD", "gradient"});
  expect_error([&] { optimizer.step({}); }, {"SGD", "gradient"});
  optimizer.step((mine * other * 2).backward({.create_graph = true}));
  expect_values(mine, {-1});
  expect_values(other, {1});
}

AUTODIFF_TEST(Optimizers, FollowAModelThatMovesLater) {
  const Batch batch(device, 8);
  Mlp moved_late(Device::cpu());
  const Mlp moved_first(device);
  copy_parameters(moved_first, moved_late);
  optim::AdamW made_early(moved_late.parameters());
  optim::AdamW made_late(moved_first.parameters());
  moved_late.to(device);
  const auto step = compile([&] { made_early.step(nn::cross_entropy(moved_late(batch.x), batch.y).backward()); });
  for (int i = 0; i < 3; ++i) {
    step();
    made_late.step(nn::cross_entropy(moved_first(batch.x), batch.y).backward());
  }
  expect_same_parameters(moved_late, moved_first);
}

TEST(Optimizers, NameTheirCellsAfterTheParameters) {
  const Mlp model(Device::cpu());
  const auto has = [](const optim::Optimizer& optimizer, const std::string& name) {
    return std::ranges::count(optimizer.named_states(), name, &NamedStates::value_type::first) == 1;
  };
  const optim::Adam named(model.parameters());
  for (const char* name : {"head.bias.exp_avg", "head.bias.exp_avg_sq", "hidden.weight.step"}) {
    EXPECT_TRUE(has(named, name)) << name;
  }
  EXPECT_TRUE(has(optim::SGD({model.head.weight, model.hidden.weight}, {.momentum = 0.9}), "1.momentum_buffer"));
}

TEST(Optimizers, RefuseBadSettings) {
  const Parameter w = Tensor::ones({1});
  expect_error([] { optim::SGD(std::vector<Parameter>{}); }, {"SGD", "parameter"});
  expect_error([&] { optim::AdamW({{.params = {w}}, {.params = {w}}}); }, {"AdamW", "parameter"});
  expect_error([&] { optim::SGD({w}, {.lr = -1}); }, {"SGD", "-1"});
  expect_error([&] { optim::SGD({w}, {.lr = NAN}); }, {"SGD"});
  expect_error([&] { optim::SGD({w}).set_lr(-1); }, {"-1"});
  expect_error([&] { optim::SGD({w}, {.momentum = -0.5}); }, {"SGD", "momentum"});
  expect_error([&] { optim::SGD({w}, {.nesterov = true}); }, {"SGD", "momentum"});
  expect_error([&] { optim::Adam({w}, {.betas = {0.9, 1}}); }, {"Adam", "beta"});
  expect_error([&] { optim::Adam({w}, {.eps = -1}); }, {"Adam", "eps"});
  expect_error([&] { optim::AdamW({w}, {.weight_decay = -1}); }, {"AdamW", "weight_decay"});
  expect_error([&] { optim::RMSprop({w}, {.alpha = 1.5}); }, {"RMSprop", "alpha", "1.5"});
  expect_error([&] { optim::RMSprop({w}, {.momentum = -1}); }, {"RMSprop", "momentum"});
  expect_error([&] { optim::Adagrad({w}, {.lr_decay = -1}); }, {"Adagrad", "lr_decay"});
  expect_error([&] { optim::Adagrad({w}, {.initial_accumulator_value = -1}); }, {"Adagrad", "initial_accumulator"});
  expect_error([&] { optim::Adam({{.params = {w}, .lr_scale = -1}}); }, {"Adam", "lr_scale"});
  expect_error([&] { optim::SGD({w}, {.lr = [](const IntTensor&) { return Tensor::ones({2}); }}).lr(); }, {"[2]"});
}

AUTODIFF_TEST(Training, InSinglePrecisionReachesTheCoarseKernels) {
  OpLog& log = OpLog::over(device.inner());
  const Mlp model(autodiff(log.device()));
  const Batch batch(autodiff(log.device()), 8);
  optim::AdamW optimizer(model.parameters());
  const auto step = [&] { optimizer.step(nn::cross_entropy(model(batch.x), batch.y).backward()); };
  step();
  EXPECT_EQ(log.count(OpId::linear), 2);
  EXPECT_EQ(log.count(OpId::cross_entropy), 1);
  EXPECT_EQ(log.count(OpId::adam), 1);
  EXPECT_EQ(log.count(OpId::exp) + log.count(OpId::sqrt), 0) << "a decomposition ran";
  for (const OpId op : {OpId::linear, OpId::cross_entropy, OpId::adam}) {
    EXPECT_TRUE(device.backend().hardware().has_kernel(op, DType::f32)) << name_of(op);
  }

  const auto compiled = compile(step);
  compiled();
  for (const char* op : {"linear", "cross_entropy", "adam"}) EXPECT_TRUE(has_kernel(compiled.plan(), op)) << op;
  const Decompose guard;
  compiled();
  for (const char* op : {"linear", "cross_entropy", "adam"}) EXPECT_FALSE(has_kernel(compiled.plan(), op)) << op;
}

AUTODIFF_TEST(Optimizer, ThatIsMovedKeepsItsMomentum) {
  const Parameter w = floats({0});
  optim::SGD first({w}, {.lr = 1, .momentum = 0.5});
  first.step((w * 1).backward());
  optim::SGD second = std::move(first);
  second.step((w * 1).backward());
  expect_values(w, {-2.5});
}

}  // namespace kindling::test
