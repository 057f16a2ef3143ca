// `checkpoint`, which trades memory for a second forward pass.

#include "kindling/recompute.hpp"

#include <cstddef>
#include <functional>
#include <vector>

#include "kindling/autodiff.hpp"
#include "kindling/compile.hpp"
#include "kindling/custom_gradient.hpp"
#include "kindling/gradcheck.hpp"
#include "kindling/modes.hpp"
#include "support/backends.hpp"
#include "support/mlp.hpp"

namespace kindling::test {
namespace {

Tensor apply(bool recompute, const TensorFunction& f, const Tensor& x) {
  return recompute ? checkpoint(f, {x}) : f({x});
}

void expect_same_gradients(const Gradients& actual, const Gradients& expected, const nn::Module& model) {
  EXPECT_EQ(actual.size(), expected.size());
  for (const Parameter& p : model.parameters()) expect_same(actual.at(p), expected.at(p), {1e-4, 1e-6});
}

/// 36 narrow layers in 6 segments, so that activations far outweigh parameters.
struct DeepMlp : nn::Module {
  static constexpr int width = 16;
  static constexpr std::size_t segment = 6;

  explicit DeepMlp(Device device) {
    for (std::size_t i = 0; i < segment * segment; ++i) layers.emplace_back(width, width);
    to(device);
  }

  Gradients gradients(Tensor x, bool recompute) const {
    for (std::size_t first = 0; first < layers.size(); first += segment) {
      const auto run_segment = [this, first](Tensor h) {
        for (std::size_t i = first; i < first + segment; ++i) h = tanh(layers[i](h));
        return h;
      };
      x = apply(recompute, run_segment, x);
    }
    return x.mean().backward();
  }

  std::vector<nn::Linear> layers;
  KINDLING_FIELDS(layers)
};

std::size_t peak_bytes_of(Device device, const std::function<void()>& action) {
  device.reset_peak_memory();
  const std::size_t before = device.memory_stats().bytes_in_use;
  action();
  return device.memory_stats().peak_bytes - before;
}

}  // namespace

AUTODIFF_TEST(Checkpoint, RunsAgainInBackwardAndGivesTheSameGradients) {
  const Tensor a = floats({1, 2}).require_grad();
  const Tensor b = floats({3}).require_grad();
  int runs = 0;
  const auto f = [&](const Tensor& u, const Tensor& v) {
    ++runs;
    return u * u * v;
  };
  const Tensor y = checkpoint(f, {a, b});
  expect_values(y, {3, 12});
  EXPECT_EQ(runs, 1);
  const Gradients gradients = (y * a).sum().backward();
  EXPECT_EQ(runs, 2);
  EXPECT_EQ(gradients.size(), 2U);
  expect_values(gradients.at(a), {9, 36});
  expect_values(gradients.at(b), {9});
}

AUTODIFF_TEST(Checkpoint, ReachesParametersCapturedByReference) {
  const Mlp model(device);
  const Tensor x = Batch(device, 5).x;
  ASSERT_FALSE(x.requires_grad());
  const auto loss = [&](bool recompute) { return square(apply(recompute, std::cref(model), x)).sum(); };
  const Gradients expected = loss(false).backward();
  expect_same_gradients(loss(true).backward(), expected, model);
  expect_same(grad(loss(true), {model.hidden.weight})[0], expected.at(model.hidden.weight));
}

AUTODIFF_TEST(Checkpoint, ReachesACapturedIntermediateOnce) {
  const Tensor x = floats({2}).require_grad();
  const Tensor h = x * x;
  int hook_calls = 0;
  h.register_hook([&](const Tensor& /*gradient*/) { ++hook_calls; });
  const Tensor y = checkpoint([&](const Tensor& t) { return t * h * x; }, {h}) + h;  // x^5 + x^2
  expect_values(y.backward().at(x), {84});
  EXPECT_EQ(hook_calls, 1);
}

AUTODIFF_TEST(Checkpoint, AppliesAParametersHookOnce) {
  const Parameter w = floats({2});
  w.register_hook([](const Tensor& g) { return g * 10; });
  expect_values(checkpoint([&](const Tensor& t) { return t * w * w; }, {floats({3})}).backward().at(w), {120});
}

AUTODIFF_TEST(Checkpoint, DrawsTheSameDropoutMasks) {
  const Generator own(5);
  const auto gradient_and_output = [&](const Tensor& ones) {
    const Tensor x = ones.require_grad();
    const Tensor y = checkpoint([&](const Tensor& t) { return nn::dropout(t) * rand_like(t, {}, own); }, {x});
    const Tensor later_draw = rand_like(x) + 1;
    return std::pair{(y * later_draw).sum().backward().at(x), (y * later_draw).detach()};
  };
  const auto compiled = compile(gradient_and_output);
  const Tensor ones = Tensor::ones({256}, on());
  for (int call = 0; call < 3; ++call) {
    for (const auto& [gradient, output] : {gradient_and_output(ones), compiled(ones)}) {
      expect_same(gradient, output);
      EXPECT_NEAR(gradient.count_nonzero().item<double>(), 128, 40);
    }
  }
}

AUTODIFF_TEST(Checkpoint, LeavesTheGeneratorWhereThePlainRunDoes) {
  const Mlp model(device, 0.5);
  const Tensor x = Batch(device, 9).x;
  const auto gradients = [&](bool recompute) { return apply(recompute, std::cref(model), x).sum().backward(); };
  const auto compiled = compile(gradients);
  manual_seed(3);
  const Gradients expected = gradients(false);
  const Generator::Position end = default_generator().position();

  manual_seed(3);
  expect_same_gradients(gradients(true), expected, model);
  EXPECT_EQ(default_generator().position(), end);
  manual_seed(3);
  expect_same_gradients(compiled(true), expected, model);
  EXPECT_EQ(default_generator().position(), end);
}

AUTODIFF_TEST(Checkpoint, SeesTheOldStateAndWritesItOnce) {
  const State<Tensor> scale = floats({2});
  const auto f = [&](const Tensor& t) {
    const Tensor before = scale.value();
    scale.assign(before + 1);
    return t * before * scale.value();
  };
  const auto gradient = [&](const Tensor& at) {
    const Tensor x = at.require_grad();
    return checkpoint(f, {x}).backward().at(x);
  };
  expect_values(gradient(floats({1})), {2 * 3});
  expect_values(scale.value(), {3});
  const auto compiled = compile(gradient);
  expect_values(compiled(floats({1})), {3 * 4});
  expect_values(compiled(floats({1})), {4 * 5});
  expect_values(scale.value(), {5});
}

AUTODIFF_TEST(Checkpoint, SeesTheParametersOfTheForwardPass) {
  const Mlp model(device, 0.5);
  const Tensor x = Batch(device, 9).x;
  manual_seed(3);
  const Gradients expected = model(x).sum().backward();
  manual_seed(3);
  const Tensor y = checkpoint(std::cref(model), {x}).sum();
  model.head.weight.assign(model.head.weight * 0);
  expect_same_gradients(y.backward(), expected, model);
}

AUTODIFF_TEST(Checkpoint, RefusesAFunctionThatDoesNotRepeatItself) {
  Mlp model(device, 0.5);
  const Tensor y = checkpoint(std::cref(model), {Batch(device, 9).x}).sum();
  model.eval();
  expect_error([&] { y.backward(); }, {"checkpoint", "repeat"});
}

AUTODIFF_TEST(Checkpoint, RefusesAsManyOpsThatDiffer) {
  const Tensor x = floats({1, 2}).require_grad();
  const Parameter w = floats({3});
  int n = 0;
  const std::vector<TensorFunction> functions{
      [&](const Tensor& t) { return n == 0 ? exp(t) : tanh(t); },
      [&](const Tensor& t) { return exp(t + n); },
      [&](const Tensor& t) { return exp(t[n]); },
      [&](const Tensor& t) {
        w.freeze(n == 1);
        return t * w;
      },
  };
  for (const TensorFunction& f : functions) {
    n = 0;
    const Tensor y = checkpoint(f, {x}).sum();
    n = 1;
    expect_error([&] { y.backward(); }, {"checkpoint", "repeat"});
  }
}

AUTODIFF_TEST(Checkpoint, AppliesAHookThatItsFunctionRegistersOnce) {
  const auto f = [](const Tensor& t) {
    t.register_hook([](const Tensor& g) { return g * 10; });
    return t * t;
  };
  const Tensor x = floats({3}).require_grad();
  const Tensor nested = floats({3}).require_grad();
  expect_values(checkpoint(f, {x}).backward().at(x), {60});
  const auto outer = [&](const Tensor& t) { return square(checkpoint(f, {t})); };
  expect_values(checkpoint(outer, {nested}).backward().at(nested), {1080});
}

AUTODIFF_TEST(Checkpoint, MayHoldACustomGradient) {
  const Tensor x = floats({1, 2}).require_grad();
  const auto f = [](const Tensor& t) {
    const Tensor h = t * t;
    return h * custom_gradient(round(h), {h}, [h](const Tensor& g) { return std::vector{g * h}; });
  };
  expect_same(checkpoint(f, {x}).sum().backward().at(x), f(x).sum().backward().at(x));
}

AUTODIFF_TEST(Checkpoint, NestsAndHasHigherDerivatives) {
  const auto inner = [](const Tensor& t) { return sin(t) * t; };
  const auto outer = [&](const Tensor& t) { return exp(checkpoint(inner, {t * 2})); };
  const auto f = [&](const Tensor& t) { return checkpoint(outer, {t}); };
  EXPECT_TRUE(gradcheck(f, {floats({0.3, -0.8})}));
  EXPECT_TRUE(gradgradcheck(f, {floats({0.3, -0.8})}));
}

AUTODIFF_TEST(Checkpoint, AllowsASecondPassOnlyIfRetained) {
  const Tensor x = Tensor::ones({32}, on()).require_grad();
  const Tensor y = checkpoint([](const Tensor& t) { return nn::dropout(t); }, {x});
  const Tensor total = y.sum();
  expect_same(total.backward({.retain_graph = true}).at(x), y);
  expect_same(total.backward().at(x), y);
  expect_error([&] { y.sum().backward(); }, {"retain_graph"});
}

AUTODIFF_TEST(Checkpoint, PassesThroughAnInputThatIsReturned) {
  const Tensor x = floats({1, 2}).require_grad();
  const Tensor unused = floats({1}).require_grad();
  const Tensor y = checkpoint([](const Tensor& a, const Tensor& /*b*/) { return a; }, {x, unused});
  const Gradients gradients = (y * 3).sum().backward();
  expect_values(gradients.at(x), {3, 3});
  EXPECT_FALSE(gradients.contains(unused));
}

BACKEND_TEST(Checkpoint, IsAPlainCallWhenNothingIsTracked) {
  const auto twice = [](const Tensor& t) { return t * 2; };
  const Tensor y = checkpoint(twice, {floats({1, 2})});
  expect_values(y, {2, 4});
  EXPECT_FALSE(y.requires_grad());
  const Parameter w = floats({1});
  const NoGrad guard;
  EXPECT_FALSE(checkpoint(twice, {w}).requires_grad());
}

AUTODIFF_TEST(Checkpoint, LeavesNoTraceWhenTheFunctionThrows) {
  const Tensor x = floats({1, 2}).require_grad();
  const State<Tensor> cell = floats({0});
  int failing_run = 1;
  int runs = 0;
  const auto f = [&](const Tensor& t) { return ++runs == failing_run ? t.reshape({3}) : t * t; };
  expect_error([&] { checkpoint(f, {x}); }, {"reshape"});
  failing_run = 3;
  expect_error([&] { checkpoint(f, {x}).sum().backward(); }, {"reshape"});

  cell.assign(floats({1}));
  expect_values(cell.value(), {1});
  expect_values((x * x).sum().backward().at(x), {2, 4});
}

AUTODIFF_TEST(Checkpoint, HalvesPeakMemory) {
  const DeepMlp model(device);
  const Tensor x = Tensor::randn({2048, DeepMlp::width}, on());
  Gradients expected = model.gradients(x, false);  // Whatever a device allocates on first use is not counted.
  Gradients actual;
  const std::size_t plain = peak_bytes_of(device, [&] { expected = model.gradients(x, false); });
  const std::size_t recomputed = peak_bytes_of(device, [&] { actual = model.gradients(x, true); });
  EXPECT_GE(plain, model.layers.size() * x.raw().bytes());
  EXPECT_LE(recomputed, plain / 2);
  expect_same_gradients(actual, expected, model);
}

AUTODIFF_TEST(Checkpoint, HalvesPeakMemoryWhenCompiled) {
  const DeepMlp model(device);
  const Tensor x = Tensor::randn({2048, DeepMlp::width}, on());
  const Gradients expected = model.gradients(x, false);
  const auto step = compile([&](const Tensor& rows, bool recompute) { return model.gradients(rows, recompute); });
  const std::size_t plain = peak_bytes_of(device, [&] { step(x, false); });
  const std::size_t plain_arena = step.plan().arena_bytes;
  const std::size_t recomputed = peak_bytes_of(device, [&] { step(x, true); });
  EXPECT_LE(recomputed, plain / 2);
  EXPECT_LE(step.plan().arena_bytes, plain_arena / 2);
  expect_same_gradients(step(x, true), expected, model);
}

}  // namespace kindling::test
