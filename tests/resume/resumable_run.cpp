// The program that resume_test.cpp kills. Its arguments are NAME=VALUE. It continues from the checkpoint `path` if that
// exists, and prints the number of each step that it takes.

#include <cstdint>
#include <filesystem>
#include <functional>
#include <iostream>
#include <map>
#include <string>

#include "kindling/kindling.hpp"

namespace kindling {
namespace {

using Settings = std::map<std::string, std::string>;

constexpr int vocabulary = 11;
constexpr int width = 16;
constexpr int samples = 37;  // five batches, the last of them short
constexpr int batch_size = 8;
constexpr int epochs = 3;

/// Its buffers feed the output, so that losing one changes the weights too.
struct RunningCenter : nn::Module {
  Tensor operator()(const Tensor& x) const {
    batches.assign(batches.value() + 1);
    center.assign(center.value() + (x.detach().mean(0) - center.value()) / batches.value().to_float());
    return x - center.value();
  }

  State<Tensor> center{Tensor::zeros({width})};
  State<IntTensor> batches{IntTensor::zeros({})};
  KINDLING_FIELDS(center, batches)
};

struct TiedModel : nn::Module {
  TiedModel() { head.weight.tie(embedding.weight); }

  Tensor operator()(const IntTensor& tokens) const {
    return head(dropout(tanh(hidden(centering(embedding(tokens).mean(1))))));
  }

  nn::Embedding embedding{vocabulary, width};
  RunningCenter centering;
  nn::Linear hidden{width, width};
  nn::Dropout dropout{0.25};
  nn::Linear head{width, vocabulary};
  KINDLING_FIELDS(embedding, centering, hidden, dropout, head)
};

/// Masks tokens at random, on the loader's threads, while the model draws its dropout on the main one.
struct MaskedTokens {
  std::int64_t size() const { return samples; }
  std::tuple<IntTensor, IntTensor> operator[](std::int64_t i) const {
    return {where(bernoulli_like(tokens[i], 0.3).to_bool(), 0, tokens[i]), labels[i]};
  }

  Generator generator{5};
  IntTensor tokens = IntTensor::randint(vocabulary, {samples, 4}, {}, generator);
  IntTensor labels = IntTensor::randint(vocabulary, {samples}, {}, generator);
};

template <class Loader>
void train(Loader loader, Device device, const Settings& settings) {
  TiedModel model;
  model.to(device);
  const auto schedule = optim::warmup_cosine({.peak = 0.05, .warmup_steps = 3, .total_steps = 20});
  optim::AdamW optimizer(model.parameters(), {.lr = schedule});
  const State<Tensor> total_loss(Tensor::zeros({}, {.device = device}));
  int epoch = 0;
  int steps = 0;
  const Checkpoint run = {{"model", model}, {"optimizer", optimizer}, {"loader", loader},  {"rng", default_generator()},
                          {"epoch", epoch}, {"steps", steps},         {"loss", total_loss}};

  std::function<void(const IntTensor&, const IntTensor&)> step = [&](const IntTensor& x, const IntTensor& y) {
    const Tensor loss = nn::cross_entropy(model(x), y);
    optimizer.step(loss.backward());
    total_loss.assign(total_loss.value() + loss);
  };
  if (settings.at("mode") == "compiled") step = compile(step);

  const std::string& path = settings.at("path");
  if (std::filesystem::exists(path)) {
    const auto unless_forgotten = [&](const std::string& name) { return name == settings.at("forget") ? "" : name; };
    load(path, run, {.strict = settings.at("forget").empty(), .rename = unless_forgotten});
  }
  for (; epoch < epochs && settings.at("job") == "train"; ++epoch) {
    for (auto [x, y] : loader) {
      step(x, y);
      std::cout << ++steps << std::endl;
      if (steps == std::stoi(settings.at("hang_at"))) std::cin.get();
      if (steps % std::stoi(settings.at("save_every")) == 0) save(path, run);
    }
  }
  save(path, run);
}

/// One step of Adam on one weight, with the gradient given.
void step_adam(Device device, const Settings& settings) {
  const Parameter w(Tensor::ones({1}, {.device = device}));
  optim::Adam optimizer({w.named("w")}, {.lr = 0.1, .eps = 1e-8});
  const Checkpoint run = {{"w", w}, {"optimizer", optimizer}};
  if (std::filesystem::exists(settings.at("path"))) load(settings.at("path"), run);

  std::function<void(const Tensor&)> step = [&](const Tensor& g) { optimizer.step((w * g).sum().backward()); };
  if (settings.at("mode") == "compiled") step = compile(step);
  step(Tensor::full({1}, std::stod(settings.at("gradient")), {.device = device}));
  save(settings.at("path"), run);
}

void run(const Settings& settings) {
  const Device device = autodiff(Device::parse(settings.at("device")));
  if (settings.at("job") == "adam") return step_adam(device, settings);

  manual_seed(std::stoul(settings.at("seed")));
  const MaskedTokens dataset;
  const data::LoaderOptions options{.batch_size = batch_size, .shuffle = true, .num_workers = 2, .device = device};
  if (settings.at("source") == "dataset") return train(data::Loader(dataset, options), device, settings);
  train(data::Loader(std::tuple{dataset.tokens, dataset.labels}, options), device, settings);
}

}  // namespace
}  // namespace kindling

int main(int argc, char** argv) try {
  // The job is train, adam, or resave, which only loads and saves.
  kindling::Settings settings = {{"job", "train"}, {"mode", "eager"},   {"source", "tensors"}, {"seed", "1"},
                                 {"hang_at", "0"}, {"save_every", "3"}, {"forget", ""}};
  for (int i = 1; i < argc; ++i) {
    const std::string argument = argv[i];
    settings[argument.substr(0, argument.find('='))] = argument.substr(argument.find('=') + 1);
  }
  kindling::run(settings);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
