// Trains a multilayer perceptron on Fashion-MNIST, saves it in both checkpoint formats, and tests what they load as.

#include <cstdint>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <kindling/kindling.hpp>
#include <stdexcept>
#include <string>
#include <tuple>

#include "images.hpp"
#include "options.hpp"
#include "progress_bar.hpp"

using namespace kindling;

namespace {

struct Classifier : nn::Module {
  nn::Linear first{pixel_count, 256};
  nn::Linear second{256, 128};
  nn::Linear head{128, class_count};

  Tensor operator()(const Tensor& x) const { return head(relu(second(relu(first(x))))); }

  KINDLING_FIELDS(first, second, head)
};

void learn(Classifier& model, const Images& images, int epochs, Device device) {
  data::Loader loader(std::tuple{images.pixels, images.labels}, {.batch_size = 128, .shuffle = true, .device = device});
  const std::int64_t batches = loader.size();
  const std::int64_t steps = epochs * batches;
  const auto schedule = optim::warmup_cosine({.peak = 2e-3, .warmup_steps = steps / 20, .total_steps = steps});
  optim::AdamW optimizer(model.parameters(), {.lr = schedule, .weight_decay = 0.05});

  const auto step = compile([&](const Tensor& x, const IntTensor& y) {
    const Tensor loss = nn::cross_entropy(model(x), y, {.label_smoothing = 0.1});
    optimizer.step(loss.backward());
    return loss.detach();
  });

  for (int epoch = 1; epoch <= epochs; ++epoch) {
    ProgressBar bar("epoch " + std::to_string(epoch) + "/" + std::to_string(epochs), batches);
    for (auto [x, y] : loader) bar.advance(step(x, y));
  }
}

DataSet choose_data(const Options& options) {
  const std::filesystem::path folder = options.data.value_or(fashion_mnist);
  if (!options.generated && (options.data || std::filesystem::exists(folder))) {
    std::printf("Reading the images in %s\n", folder.c_str());
    return read_data_set(folder);
  }
  if (!options.generated) std::printf("Fashion-MNIST is not in %s; --data names another folder\n", folder.c_str());
  std::puts("Using generated images, so the accuracy says nothing about Fashion-MNIST");
  return generate_data_set();
}

IntTensor predict(const Classifier& model, const Tensor& pixels) {
  const NoGrad guard;
  return model(pixels).argmax(1);
}

void run(const Options& options) {
  manual_seed(1);
  const Device device = autodiff(Device::parse(options.device));
  std::filesystem::create_directories(options.output);
  const auto [training, test] = choose_data(options);

  std::printf("Training on %s with %s images\n", device.hardware().name().c_str(),
              std::to_string(training.labels.numel()).c_str());
  Classifier model;
  model.to(device);
  learn(model, training, options.epochs, device);

  const Tensor pixels = test.pixels.to_device(device);
  const IntTensor predictions = predict(model, pixels);
  for (const char* name : {"demo.safetensors", "demo.json"}) {
    const std::filesystem::path path = options.output / name;
    save(path, model);

    Classifier reloaded;
    reloaded.to(device);
    load(path, reloaded);
    if (!equal(predict(reloaded, pixels), predictions)) {
      throw std::runtime_error("the model reloaded from " + path.string() + " makes other predictions");
    }
    std::printf("Saved %s; reloaded, it makes the same predictions\n", path.c_str());
  }

  const double accuracy = 100 * (predictions == test.labels.to_device(device)).to_float().mean().item();
  std::printf("Test accuracy: %.2f%% of %s images\n", accuracy, std::to_string(predictions.numel()).c_str());
  if (accuracy < options.min_accuracy) throw std::runtime_error("the accuracy is under --min-accuracy");
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const Options options = parse_options({argv + 1, argv + argc});
    if (options.help) {
      std::fputs(usage, stdout);
    } else {
      run(options);
    }
  } catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "demo: %s\n", error.what());
    return 1;
  }
}
