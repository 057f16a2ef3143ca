// Trains a character-level GPT with the settings that nanoGPT publishes for Shakespeare, and samples text from it.

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <fstream>
#include <iterator>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "model.hpp"

using namespace kindling;

namespace {

constexpr const char* usage = R"(Usage: gpt TEXT [small|10m] [DEVICE]

Trains on the first 90% of the file TEXT, and reports the loss over all the rest.
small (the default) takes minutes on a CPU. 10m has ten million parameters, trains in bf16, and needs a GPU.
)";

struct Recipe {
  gpt::Sizes sizes;
  int batch, steps;
  DType precision;
};

constexpr Recipe small{{.layers = 4, .heads = 4, .width = 128, .context = 64, .dropout = 0}, 12, 2000, DType::f32};
constexpr Recipe large{{.layers = 6, .heads = 6, .width = 384, .context = 256, .dropout = 0.2}, 64, 5000, DType::bf16};
constexpr int steps_between_reports = 250;

/// A file as the positions of its bytes in its own alphabet.
struct Text {
  Text(const std::string& path, Device device) {
    std::ifstream file(path, std::ios::binary);
    if (!file) throw std::runtime_error("cannot open " + path);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    const std::set<char> distinct(bytes.begin(), bytes.end());
    alphabet.assign(distinct.begin(), distinct.end());
    std::vector<std::int64_t> codes;
    for (const char byte : bytes) codes.push_back(static_cast<std::int64_t>(alphabet.find(byte)));
    const IntTensor all = IntTensor::from(std::move(codes)).to_device(device);
    training = all.index({Slice{.stop = all.numel() * 9 / 10}});
    validation = all.index({Slice{.start = training.numel()}});
  }

  std::string alphabet;
  IntTensor training, validation;
};

/// The loss of predicting each token of `passages` [n, length] but the first.
Tensor loss_of(const gpt::Model& model, const IntTensor& passages, nn::Reduction reduction) {
  const Tensor logits = model(passages.index({Slice{}, Slice{.stop = -1}}));
  return nn::cross_entropy(logits.flatten(0, 1), passages.index({Slice{}, Slice{.start = 1}}).flatten(),
                           {.reduction = reduction});
}

/// The mean loss over every token of `text` but the first, in passages of one context.
double validation_loss(gpt::Model& model, const IntTensor& text, const Recipe& recipe) {
  const NoGrad untracked;
  const Autocast precision(recipe.precision);
  model.eval();
  const int context = recipe.sizes.context;
  const IntTensor passages = text.unfold(0, context + 1, context);
  const IntTensor rest = text.index({NewAxis, Slice{.start = passages.size(0) * context}});
  Tensor total = loss_of(model, rest, nn::Reduction::sum);
  for (const IntTensor& batch : passages.split(64)) total += loss_of(model, batch, nn::Reduction::sum);
  model.train();
  return (total / (text.numel() - 1)).item();
}

optim::AdamW make_optimizer(const gpt::Model& model, int steps) {
  optim::Group matrices{.weight_decay = 0.1};
  optim::Group vectors{.weight_decay = 0};
  for (const Parameter& parameter : model.parameters())
    (parameter.dim() > 1 ? matrices : vectors).params.push_back(parameter);
  const auto rate = optim::warmup_cosine({.peak = 1e-3, .warmup_steps = 100, .total_steps = steps, .floor = 1e-4});
  return optim::AdamW({matrices, vectors}, {.lr = rate, .betas = {0.9, 0.99}});
}

/// Leaves the model as it was at its best validation loss.
void learn(gpt::Model& model, const Text& text, const Recipe& recipe) {
  optim::AdamW optimizer = make_optimizer(model, recipe.steps);
  const IntTensor passages = text.training.unfold(0, recipe.sizes.context + 1, 1);
  const auto step = compile([&] {
    const Autocast precision(recipe.precision);
    const IntTensor chosen = IntTensor::randint(0, passages.size(0), {recipe.batch}, {.device = passages.device()});
    const Tensor loss = loss_of(model, passages.index_select(0, chosen), nn::Reduction::mean);
    optimizer.step(optim::clip_grad_norm(loss.backward(), 1).gradients);
    return loss.detach();
  });

  double lowest = INFINITY;
  TensorDict best = model.state_dict();
  for (int done = 1; done <= recipe.steps; ++done) {
    const Tensor loss = step();
    if (done % steps_between_reports != 0) continue;
    const double validation = validation_loss(model, text.validation, recipe);
    std::printf("step %4d: training loss %.4f, validation loss %.4f\n", done, loss.item(), validation);
    std::fflush(stdout);
    if (validation < lowest) best = model.state_dict();
    lowest = std::min(lowest, validation);
  }
  model.load_state_dict(best);
  std::printf("best validation loss: %.4f\n", lowest);
}

std::string sample(const gpt::Model& model, const Text& text, int length) {
  constexpr double temperature = 0.8;
  const NoGrad untracked;
  IntTensor written = text.validation.narrow(0, 0, 1);
  while (written.numel() < length) {
    const Tensor logits = model(written.index({NewAxis, Slice{.start = -model.positions.size(0)}}))[0][-1];
    written = cat({written, multinomial(softmax(logits / temperature), 1)});
  }
  std::string characters;
  for (const std::int64_t code : written.to_vector()) characters += text.alphabet[code];
  return characters;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string_view size = argc > 2 ? argv[2] : "small";
  if (argc < 2 || argc > 4 || argv[1][0] == '-' || (size != "small" && size != "10m")) {
    std::fputs(usage, stderr);
    return 2;
  }
  manual_seed(1);
  const Recipe& recipe = size == "small" ? small : large;
  const Device device = autodiff(Device::parse(argc > 3 ? argv[3] : "best"));
  const Text text(argv[1], device);
  if (text.validation.numel() <= recipe.sizes.context) {
    throw std::runtime_error("the text must have more than " + std::to_string(10 * recipe.sizes.context) + " bytes");
  }
  gpt::Model model(text.alphabet.size(), recipe.sizes);
  model.to(device);
  learn(model, text, recipe);

  model.eval();
  std::printf("\n%s\n", sample(model, text, 400).c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "gpt: %s\n", error.what());
  return 1;
}
