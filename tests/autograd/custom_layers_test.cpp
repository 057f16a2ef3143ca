// One layer, x + sin(alpha x)^2 / alpha, written in each of the three ways: it trains, compiles, saves and loads.

#include <cmath>
#include <cstddef>
#include <string>
#include <vector>

#include "kindling/kindling.hpp"
#include "support/backends.hpp"
#include "support/files.hpp"
#include "support/mlp.hpp"

namespace kindling::test {
namespace {

using Snake = Tensor (*)(const Tensor& x, const Tensor& alpha);

Tensor from_ops(const Tensor& x, const Tensor& alpha) { return x + square(sin(alpha * x)) / alpha; }

Tensor with_custom_gradient(const Tensor& x, const Tensor& alpha) {
  const auto backward = [=](const Tensor& g) {
    const Tensor wave = sin(2 * alpha * x);
    return std::vector{g * (1 + wave), (g * (x * wave - square(sin(alpha * x)) / alpha) / alpha).sum(0)};
  };
  return custom_gradient(from_ops(x, alpha), {x, alpha}, backward, "snake");
}

void forward_kernel(const KernelArgs& k) {
  const auto x = k.input<float>(0);
  const auto alpha = k.input<float>(1);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const float a = alpha[i % alpha.size()];
    k.output<float>(0)[i] = x[i] + std::sin(a * x[i]) * std::sin(a * x[i]) / a;
  }
}

void backward_kernel(const KernelArgs& k) {
  const auto x = k.input<float>(0);
  const auto alpha = k.input<float>(1);
  const auto g = k.input<float>(2);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const float a = alpha[i % alpha.size()];
    const float wave = std::sin(2 * a * x[i]);
    k.output<float>(0)[i] = g[i] * (1 + wave);
    k.output<float>(1)[i] = g[i] * (x[i] * wave - std::sin(a * x[i]) * std::sin(a * x[i]) / a) / a;
  }
}

Tensor with_kernels(const Tensor& x, const Tensor& alpha) {
  using Specs = std::vector<TensorSpec>;
  static const CustomOp forward({"snake", [](const Specs& in) { return Specs{in[0]}; }, forward_kernel});
  static const CustomOp backward({"snake_backward", [](const Specs& in) { return Specs(2, in[0]); }, backward_kernel});
  return custom_gradient(forward(x, alpha), {x, alpha}, [=](const Tensor& g) {
    const auto [dx, dalpha] = backward.call<Tensor, Tensor>(x, alpha, g);
    return std::vector{dx, dalpha.sum(0)};
  });
}

struct SnakeLayer : nn::Module {
  explicit SnakeLayer(Snake snake) : snake(snake) {}

  Tensor operator()(const Tensor& x) const {
    if (is_training()) rows_seen.assign(rows_seen.value() + x.size(0));
    return snake(x, alpha);
  }

  Snake snake;
  Parameter alpha = Tensor::rand({5}) + 0.5;
  State<IntTensor> rows_seen = IntTensor::zeros({});
  KINDLING_FIELDS(alpha, rows_seen)
};

struct SnakeNet : nn::Module {
  SnakeNet(Snake snake, Device device) : activation(snake) { to(device); }

  Tensor operator()(const Tensor& x) const { return head(activation(hidden(x))); }

  nn::Linear hidden{6, 5};
  SnakeLayer activation;
  nn::Linear head{5, 3};
  KINDLING_FIELDS(hidden, activation, head)
};

/// Trains the layer under `compile` beside an eager one made of ops, then reloads it from both formats.
void expect_full_citizen(Snake snake, Device device) {
  SnakeNet model(snake, device);
  const SnakeNet reference(from_ops, device);
  copy_parameters(model, reference);
  const Tensor first_alpha = model.activation.alpha;
  optim::SGD optimizer(model.parameters(), {.lr = 0.1});
  optim::SGD reference_optimizer(reference.parameters(), {.lr = 0.1});
  const auto step =
      compile([&](const Tensor& x, const IntTensor& y) { optimizer.step(nn::cross_entropy(model(x), y).backward()); });
  for (int i = 0; i < 10; ++i) {
    const Batch batch(device, 7);
    step(batch.x, batch.y);
    reference_optimizer.step(nn::cross_entropy(reference(batch.x), batch.y).backward());
  }
  expect_same_parameters(model, reference, {1e-4, 1e-5});
  EXPECT_TRUE((model.activation.alpha != first_alpha).all().item());

  model.eval();
  const Tensor x = Batch(device, 4).x;
  const Scratch scratch;
  for (const std::string& path : {scratch.path("snake.safetensors"), scratch.path("snake.json")}) {
    SnakeNet fresh(snake, device);
    fresh.eval();
    const auto predict = compile(std::ref(fresh));
    EXPECT_FALSE(allclose(predict(x).detach(), model(x)));
    save(path, model);
    load(path, fresh);
    expect_same_parameters(fresh, model, exactly);
    expect_values(fresh.activation.rows_seen.value(), {70});
    expect_same(predict(x), model(x));
  }
}

}  // namespace

AUTODIFF_TEST(CustomLayer, FromExistingOps) { expect_full_citizen(from_ops, device); }

AUTODIFF_TEST(CustomLayer, WithACustomGradient) { expect_full_citizen(with_custom_gradient, device); }

TEST(CustomLayer, WithItsOwnKernels) { expect_full_citizen(with_kernels, autodiff(Device::cpu())); }

}  // namespace kindling::test
