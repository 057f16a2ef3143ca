// An optimizer of your own, from tensor ops and cells. Groups, schedules, `compile` and checkpoints come with the base
// class: a compiled run that is saved halfway, and resumed by a new model and optimizer, ends with the same weights.

#include <filesystem>
#include <iostream>
#include <kindling/kindling.hpp>
#include <span>
#include <string_view>
#include <vector>

using namespace kindling;

namespace {

/// Lion moves every weight by the same amount, against the sign of its momentum.
class Lion : public optim::Optimizer {
 public:
  Lion(const optim::Groups& groups, const optim::LearningRate& lr, double weight_decay = 0)
      : Optimizer("Lion", groups, lr, weight_decay) {}

 private:
  void update(std::span<const Update> updates, const Tensor& lr) override {
    for (const Update& u : updates) {
      const State<Tensor>& momentum = momenta_[u.index];
      const Tensor direction = sign(lerp(u.gradient, momentum.value(), 0.9));
      u.parameter.assign(u.parameter - rate_for(u, lr) * (direction + u.weight_decay * u.parameter));
      momentum.assign(lerp(u.gradient, momentum.value(), 0.99));
    }
  }

  std::vector<State<Tensor>> momenta_ = add_state("exp_avg");
};

constexpr int total_steps = 400;
constexpr const char* path = "custom_optimizer.safetensors";

/// Fits a line for `steps` more steps, and returns its weights. It starts from the checkpoint if there is one.
Tensor fit(const Tensor& x, const Tensor& y, int steps) {
  manual_seed(1);
  nn::Linear line{3, 1};
  line.to(x.device());
  Lion optimizer(line.parameters(), optim::cosine_annealing_lr(0.05, total_steps));
  const Checkpoint run = {{"model", line}, {"optimizer", optimizer}};
  if (std::filesystem::exists(path)) load(path, run);

  const auto step = compile([&] { optimizer.step(nn::mse_loss(line(x), y).backward()); });
  for (int i = 0; i < steps; ++i) step();
  save(path, run);
  return line.weight;
}

bool run(Device hardware) {
  const Device device = autodiff(hardware);
  const Tensor truth = Tensor::from({2, -1, 0.5}, {1, 3}, {.device = device});
  const Tensor x = Tensor::randn({256, 3}, {.device = device});
  const Tensor y = nn::linear(x, truth);

  std::filesystem::remove(path);
  const Tensor straight = fit(x, y, total_steps);
  std::filesystem::remove(path);
  fit(x, y, total_steps / 2);
  const Tensor resumed = fit(x, y, total_steps / 2);
  std::filesystem::remove(path);

  std::cout << "true:    " << truth << "\nlearned: " << straight << "\nresumed: " << resumed << '\n';
  return allclose(straight, truth, {.atol = 1e-2}) && equal(resumed, straight);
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
