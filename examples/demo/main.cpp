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

using namespace kindling;

namespace {

struct Classifier : nn::Module {
  nn::Linear first{pixel_count, 256};
  nn::Linear second{256, 128};
  nn::Linear head{128, class_count};

  Tensor operator()(const Tensor& x) const { return head(relu(second(relu(first(x))))); }

  KINDLING_FIELDS(first, second, head)
};

/// Learns from eleven twelfths of the images, and validates on the rest. False if it was interrupted.
bool learn(Classifier& model, const Images& images, const Options& options, Device device) {
  const auto [training, held_out] = data::random_split(std::tuple{images.pixels, images.labels}, {11. / 12, 1. / 12});
  data::Loader loader(training, {.batch_size = 128, .shuffle = true, .device = device});
  data::Loader validation(held_out, {.batch_size = 1000, .device = device});
  const std::int64_t steps = options.epochs * loader.size();
  const auto schedule = optim::warmup_cosine({.peak = 2e-3, .warmup_steps = steps / 20, .total_steps = steps});
  optim::AdamW optimizer(model.parameters(), {.lr = schedule, .weight_decay = 0.05});

  train::Accuracy accuracy;
  const auto loss = [&](const Tensor& x, const IntTensor& y) {
    const Tensor scores = model(x);
    Tensor value = nn::cross_entropy(scores, y, {.label_smoothing = 0.1});
    accuracy.update(scores, y);
    return value;
  };
  const std::filesystem::path folder = options.output / "demo_run";
  if (!options.resume) std::filesystem::remove_all(folder);
  const train::FitResult result = train::fit(model, optimizer, loader, loss,
                                             {.epochs = options.epochs,
                                              .validation = &validation,
                                              .metrics = {accuracy},
                                              .folder = folder,
                                              .handle_interrupt = true});
  if (result.outcome == train::Outcome::interrupted) return false;
  std::printf("The learning curves are in %s\n", (folder / "curves.svg").c_str());
  return true;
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

  std::printf("Training and validating on %s with %s images\n", device.hardware().name().c_str(),
              std::to_string(training.labels.numel()).c_str());
  Classifier model;
  model.to(device);
  std::fputs(nn::summary(model).c_str(), stdout);
  if (!learn(model, training, options, device)) throw std::runtime_error("interrupted; --resume goes on from there");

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
