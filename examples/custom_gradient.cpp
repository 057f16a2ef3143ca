// A layer with a gradient of its own. Its forward pass is an iterative solver; its backward pass is one formula, so
// nothing of the iterations is tracked or kept.

#include <filesystem>
#include <iostream>
#include <kindling/kindling.hpp>
#include <string_view>
#include <vector>

using namespace kindling;

namespace {

/// The `y` for which `y + a y³ = force`, by Newton's method.
Tensor solve(const Tensor& force, const Tensor& a) {
  const NoGrad no_grad;
  Tensor y = force;
  for (int i = 0; i < 12; ++i) y -= (y + a * y * y * y - force) / (1 + 3 * a * y * y);
  return y;
}

/// How far the forces [n, springs] stretch springs that stiffen by `a` [springs].
Tensor stretch(const Tensor& force, const Tensor& a) {
  const Tensor y = solve(force, a);
  // Differentiating the equation gives (1 + 3 a y²) dy = dforce - y³ da. The lambda outlives this call, so it captures
  // by value. It returns a gradient for each input, of that input's shape.
  const auto backward = [y, a](const Tensor& g) {
    const Tensor for_force = g / (1 + 3 * a * y * y);
    return std::vector{for_force, -(for_force * y * y * y).sum(0)};
  };
  return custom_gradient(y, {force, a}, backward, "stretch");
}

struct Springs : nn::Module {
  Parameter log_a = Tensor::zeros({3});

  Tensor operator()(const Tensor& force) const { return stretch(force, exp(log_a)); }

  KINDLING_FIELDS(log_a)
};

bool run(Device hardware) {
  manual_seed(1);
  const Device device = autodiff(hardware);
  const Tensor true_a = Tensor::from({0.25, 1.5, 4}, {.device = device});

  const GradcheckResult check = gradcheck(stretch, {Tensor::randn({4, 3}, {.device = device}), true_a});
  std::cout << check << '\n';

  Springs springs;
  springs.to(device);
  optim::Adam optimizer(springs.parameters(), {.lr = 0.05});
  const auto step = compile([&](const Tensor& force, const Tensor& measured) {
    optimizer.step(nn::mse_loss(springs(force), measured).backward());
  });
  for (int i = 0; i < 400; ++i) {
    const Tensor y = Tensor::rand({64, 3}, {.device = device}) * 2 - 1;
    step(y + true_a * y * y * y, y);
  }

  save("custom_gradient.json", springs);
  Springs reloaded;
  reloaded.to(device);
  load("custom_gradient.json", reloaded);
  std::filesystem::remove("custom_gradient.json");

  const Tensor learned_a = exp(reloaded.log_a);
  std::cout << "true:    " << true_a << "\nlearned: " << learned_a << '\n';
  return check.ok && allclose(learned_a, true_a, {.rtol = 1e-2});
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
