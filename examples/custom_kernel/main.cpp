// A layer with kernels of its own (snake.cpp, snake_cuda.cu), checked against plain ops, trained under `compile`, saved
// and reloaded: on the CPU, and then on the GPU if there is one.

#include <filesystem>
#include <iostream>
#include <kindling/kindling.hpp>
#include <string_view>
#include <vector>

#include "snake.hpp"

using namespace kindling;

namespace {

struct Model : nn::Module {
  nn::Linear hidden{1, 32};
  Snake activation{32};
  nn::Linear head{32, 1};

  Tensor operator()(const Tensor& x) const { return head(activation(hidden(x))); }

  KINDLING_FIELDS(hidden, activation, head)
};

bool report(std::string_view claim, bool holds) {
  std::cout << (holds ? "  ok:     " : "  FAILED: ") << claim << '\n';
  return holds;
}

bool kernels_match_plain_ops(Device device) {
  const auto plain = [](const Tensor& x, const Tensor& alpha) { return x + square(sin(alpha * x)) / alpha; };
  const std::vector inputs{Tensor::randn({7, 301}, {.device = device}).transpose(),
                           Tensor::rand({7}, {.device = device}) + 0.5};
  const Tensor v = randn_like(inputs[0]);
  const Vjp ours = vjp(snake, inputs, v);
  const Vjp expected = vjp(plain, inputs, v);
  const CloseOptions close{.rtol = 1e-4, .atol = 1e-4};
  return allclose(ours.output, expected.output, close) && allclose(ours.gradients[0], expected.gradients[0], close) &&
         allclose(ours.gradients[1], expected.gradients[1], close);
}

bool check(Device hardware) {
  std::cout << "on " << hardware << '\n';
  manual_seed(1);
  const Device device = autodiff(hardware);
  bool ok = report("both kernels match plain ops", kernels_match_plain_ops(device));

  Model model;
  model.to(device);
  optim::Adam optimizer(model.parameters(), {.lr = 1e-2});
  const auto step = compile([&](const Tensor& x, const Tensor& y) {
    Tensor loss = nn::mse_loss(model(x), y);
    optimizer.step(loss.backward());
    return loss;
  });
  const Tensor x = Tensor::linspace(-3, 3, 100, {.device = device}).unsqueeze(1);
  const Tensor y = sin(3 * x) + x / 2;
  Tensor loss;
  for (int i = 0; i < 1500; ++i) {
    if (i == 1000) optimizer.set_lr(1e-3);
    loss = step(x, y);
  }
  std::cout << "  loss:   " << loss.item() << '\n';
  ok &= report("training brings the loss under 0.01", loss.item() < 0.01);

  save("custom_kernel.safetensors", model);
  Model reloaded;
  reloaded.to(device);
  load("custom_kernel.safetensors", reloaded);
  std::filesystem::remove("custom_kernel.safetensors");
  return report("the reloaded model gives the same outputs", equal(reloaded(x), model(x))) && ok;
}

bool run(Device hardware) {
  const bool on_the_cpu = check(Device::cpu());
  return (hardware.is_cpu() || check(hardware)) && on_the_cpu;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 1 && (argc != 3 || std::string_view(argv[1]) != "--device")) {
    std::cerr << "usage: " << argv[0] << " [--device cpu|cuda|cuda:N|best]\n";
    return 2;
  }
  return run(Device::parse(argc == 3 ? argv[2] : "best")) ? 0 : 1;
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
