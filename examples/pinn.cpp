// A physics-informed net. It learns the motion of a damped spring from the differential equation alone,
//
//     u'' + 2 d u' + k u = 0,   u(0) = 1,   u'(0) = 0,
//
// so the loss holds second derivatives of the net, and training takes third ones. All of it is one compiled step.

#include <cmath>
#include <iostream>
#include <kindling/kindling.hpp>
#include <numbers>
#include <string_view>

using namespace kindling;

namespace {

constexpr double damping = 1;
constexpr double stiffness = 40;
constexpr int steps = 3000;

struct Motion : nn::Module {
  nn::Linear first{1, 32};
  nn::Linear second{32, 32};
  nn::Linear head{32, 1};

  /// The position at the times `t` [n, 1], from 0 to 1. Its form meets both initial conditions, whatever the weights.
  Tensor operator()(const Tensor& t) const {
    return 1 + square(tanh(4 * t)) * head(tanh(second(tanh(first(4 * t - 2)))));
  }

  KINDLING_FIELDS(first, second, head)
};

/// Each row of `u` depends on its own row of `t` alone, so the gradient of the sum holds every row's derivative.
Tensor derivative(const Tensor& u, const Tensor& t) { return grad(u.sum(), {t}, {.create_graph = true})[0]; }

Tensor exact_motion(const Tensor& t) {
  const double frequency = std::sqrt(stiffness - damping * damping);
  return exp(-damping * t) * (cos(frequency * t) + damping / frequency * sin(frequency * t));
}

Tensor cosine_decay(const IntTensor& step) { return 5e-3 * (1 + cos(step.to_float() * (std::numbers::pi / steps))); }

bool run(Device hardware) {
  manual_seed(1);
  const Device device = autodiff(hardware);
  Motion motion;
  motion.to(device);
  optim::Adam optimizer(motion.parameters(), {.lr = cosine_decay});

  const auto step = compile([&] {
    const Tensor t = Tensor::rand({128, 1}, {.device = device}).require_grad();  // new times on every call
    const Tensor u = motion(t);
    const Tensor velocity = derivative(u, t);
    const Tensor acceleration = derivative(velocity, t);
    Tensor loss = square(acceleration + 2 * damping * velocity + stiffness * u).mean();
    optimizer.step(loss.backward());
    return loss;
  });
  for (int i = 1; i <= steps; ++i) {
    const Tensor loss = step();
    if (i % 500 == 0) std::cout << "step " << i << ": loss " << loss.item() << '\n';
  }

  const NoGrad no_grad;
  const Tensor t = Tensor::linspace(0, 1, 1001, {.device = device}).unsqueeze(1);
  const double error = abs(motion(t) - exact_motion(t)).max().item();
  std::cout << "largest error on " << hardware << ": " << error << " (it must be under 0.01)\n";
  return error < 1e-2;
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
