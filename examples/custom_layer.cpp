// A layer written with existing ops. Its gradients, compiled plans and place in checkpoints need no further code.

#include <filesystem>
#include <iostream>
#include <kindling/kindling.hpp>
#include <string_view>
#include <utility>

using namespace kindling;

namespace {

/// Brings each feature to mean 0 and variance 1, then scales it. Training measures both on the batch, and keeps running
/// averages of them for evaluation.
class Standardize : public nn::Module {
 public:
  explicit Standardize(int features)
      : gain(Tensor::ones({features})), mean(Tensor::zeros({features})), variance(Tensor::ones({features})) {}

  Tensor operator()(const Tensor& x) const {
    if (!is_training()) return apply(x, mean.value(), variance.value());
    const Tensor batch_mean = x.mean(0);
    const Tensor batch_variance = x.var(0);
    mean.assign(lerp(mean.value(), batch_mean, 0.02));
    variance.assign(lerp(variance.value(), batch_variance, 0.02));
    return apply(x, batch_mean, batch_variance);
  }

  Parameter gain;          // trained and saved
  State<Tensor> mean;      // saved, but not trained
  State<Tensor> variance;  // likewise
  KINDLING_FIELDS(gain, mean, variance)

 private:
  Tensor apply(const Tensor& x, const Tensor& centre, const Tensor& spread) const {
    return (x - centre) * rsqrt(spread + 1e-5) * gain;
  }
};

struct Model : nn::Module {
  Standardize standardize{2};
  nn::Linear hidden{2, 32};
  nn::Linear head{32, 2};

  Tensor operator()(const Tensor& x) const { return head(relu(hidden(standardize(x)))); }

  KINDLING_FIELDS(standardize, hidden, head)
};

/// Points labelled by whether they lie in a circle, and measured in awkward units.
std::pair<Tensor, IntTensor> sample(int count, Device device) {
  const Tensor points = Tensor::randn({count, 2}, {.device = device});
  const Tensor units = Tensor::from({1000, 0.1}, {.device = device});
  return {points * units + 50, (square(points).sum(1) < 1.4).to_int()};
}

bool run(Device hardware) {
  manual_seed(1);
  const Device device = autodiff(hardware);
  Model model;
  model.to(device);
  optim::Adam optimizer(model.parameters(), {.lr = 1e-2});

  const auto step =
      compile([&](const Tensor& x, const IntTensor& y) { optimizer.step(nn::cross_entropy(model(x), y).backward()); });
  for (int i = 0; i < 1000; ++i) {
    const auto [x, y] = sample(256, device);
    step(x, y);
  }

  save("custom_layer.safetensors", model);
  Model reloaded;
  reloaded.to(device);
  load("custom_layer.safetensors", reloaded);
  std::filesystem::remove("custom_layer.safetensors");

  const NoGrad no_grad;
  model.eval();
  reloaded.eval();
  const auto [x, y] = sample(2000, device);
  const double accuracy = (model(x).argmax(1) == y).to_float().mean().item();
  const bool same = equal(reloaded(x), model(x));
  std::cout << "accuracy on " << hardware << ": " << accuracy << " (it must be over 0.95)\n"
            << "the reloaded model " << (same ? "agrees" : "differs") << '\n';
  return accuracy > 0.95 && same;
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
