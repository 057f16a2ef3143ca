// Trains a net with two convolutions on Fashion-MNIST, for which the data set's authors list 91.6%.
//
//     cnn FOLDER [DEVICE]

#include <cstdio>
#include <exception>
#include <kindling/kindling.hpp>
#include <string>
#include <tuple>

#include "demo/images.hpp"

using namespace kindling;

namespace {

constexpr int epochs = 10;
constexpr double published_accuracy = 91.6;

nn::Sequential make_model() {
  return nn::Sequential{
      [](const Tensor& pixels) { return pixels.reshape({-1, 1, 28, 28}); },
      nn::Sequential{nn::Conv2d{1, 32, 3, {.padding = 1}}, nn::MaxPool2d{2}, nn::ReLU{}},
      nn::Sequential{nn::Conv2d{32, 64, 3, {.padding = 1}}, nn::MaxPool2d{2}, nn::ReLU{}},
      nn::Flatten{},
      nn::Sequential{nn::Dropout{0.25}, nn::Linear{64 * 7 * 7, 128}, nn::ReLU{}},
      nn::Sequential{nn::Dropout{0.25}, nn::Linear{128, class_count}},
  };
}

void learn(nn::Sequential& model, const Images& images, Device device) {
  data::Loader loader(std::tuple{images.pixels, images.labels}, {.batch_size = 128, .shuffle = true, .device = device});
  optim::AdamW optimizer(model.parameters(), {.lr = optim::one_cycle_lr(3e-3, epochs * loader.size())});
  const auto loss = [&](const Tensor& x, const IntTensor& y) { return nn::cross_entropy(model(x), y); };
  train::fit(model, optimizer, loader, loss, {.epochs = epochs});
}

double accuracy(const nn::Sequential& model, const Images& images, Device device) {
  const NoGrad guard;
  train::Accuracy share;
  for (auto [x, y] : data::Loader(std::tuple{images.pixels, images.labels}, {.batch_size = 250, .device = device}))
    share.update(model(x), y);
  return 100 * share.compute().item();
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2 || argc > 3 || argv[1][0] == '-') {
    std::fputs("Usage: cnn FOLDER [DEVICE]\n\nFOLDER holds Fashion-MNIST's four IDX files.\n", stderr);
    return 2;
  }
  manual_seed(1);
  const Device device = autodiff(Device::parse(argc > 2 ? argv[2] : "best"));
  const auto [training, test] = read_data_set(argv[1]);
  nn::Sequential model = make_model();
  model.to(device);
  learn(model, training, device);

  model.eval();
  const double reached = accuracy(model, test, device);
  std::printf("test accuracy: %.2f%% (published for Fashion-MNIST: %.1f%%)\n", reached, published_accuracy);
} catch (const std::exception& error) {
  std::fprintf(stderr, "cnn: %s\n", error.what());
  return 1;
}
