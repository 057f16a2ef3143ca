// A classifier whose weights and activations are all +1 or -1. It trains in floats, with a straight-through estimator,
// and then predicts with packed bits alone: xor, and count the ones.

#include <cmath>
#include <cstdint>
#include <iostream>
#include <kindling/kindling.hpp>
#include <string_view>
#include <utility>

using namespace kindling;

namespace {

constexpr int features = 200;
constexpr int classes = 10;

Tensor plus_or_minus_one(const BoolTensor& bits) { return where(bits, 1.0, -1.0); }

/// The sign has no useful gradient, so this passes on the one it gets, wherever `x` is within ±1.
Tensor binarize(const Tensor& x) {
  const BoolTensor near_zero = abs(x) <= 1;
  return custom_gradient(plus_or_minus_one(x >= 0), {x},
                         [near_zero](const Tensor& g) { return std::vector{where(near_zero, g, 0)}; });
}

/// A linear layer that uses only the signs of its weights.
struct BinaryLinear : nn::Module {
  BinaryLinear(int inputs, int outputs) : weight(Tensor::randn({outputs, inputs}) * 0.1) {}

  Tensor operator()(const Tensor& x) const { return nn::linear(x, binarize(weight)) / std::sqrt(weight.size(1)); }

  Parameter weight;
  KINDLING_FIELDS(weight)
};

struct Classifier : nn::Module {
  BinaryLinear hidden{features, 128};
  BinaryLinear head{128, classes};

  Tensor operator()(const BoolTensor& bits) const { return head(binarize(hidden(plus_or_minus_one(bits)))); }

  KINDLING_FIELDS(hidden, head)
};

/// A trained `BinaryLinear` at one bit for each weight.
struct PackedLinear {
  explicit PackedLinear(const BinaryLinear& layer)
      : inputs(layer.weight.size(1)), words(pack_bits(layer.weight >= 0)) {}

  /// The dot product of two vectors of ±1 is their length, less twice the number of places where they differ.
  /// `hamming_distance` gives the same counts in one op.
  IntTensor operator()(const BoolTensor& bits) const {
    return inputs - 2 * count_ones(pack_bits(bits).unsqueeze(1) ^ words).sum(-1);
  }

  std::int64_t inputs;
  IntTensor words;
};

/// Noisy copies of each class's pattern, with their labels.
std::pair<BoolTensor, IntTensor> sample(const BoolTensor& patterns, int count) {
  const TensorOptions there{.device = patterns.device()};
  const IntTensor labels = IntTensor::randint(0, classes, {count}, there);
  return {patterns.index_select(0, labels) ^ BoolTensor::bernoulli({count, features}, 0.3, there), labels};
}

bool run(Device hardware) {
  manual_seed(1);
  const Device device = autodiff(hardware);
  const BoolTensor patterns = BoolTensor::rand({classes, features}, {.device = device});
  Classifier model;
  model.to(device);
  optim::Adam optimizer(model.parameters(), {.lr = 3e-3});

  const auto step = compile([&](const BoolTensor& bits, const IntTensor& labels) {
    Tensor loss = nn::cross_entropy(model(bits), labels);
    optimizer.step(loss.backward());
    // A weight beyond ±1 would get no gradient, and never come back.
    for (const Parameter& weight : model.parameters()) weight.assign(clamp(weight, -1, 1));
    return loss;
  });
  for (int i = 1; i <= 500; ++i) {
    const auto [bits, labels] = sample(patterns, 128);
    const Tensor loss = step(bits, labels);
    if (i % 100 == 0) std::cout << "step " << i << ": loss " << loss.item() << '\n';
  }

  const NoGrad no_grad;
  const auto [bits, labels] = sample(patterns, 2000);
  const PackedLinear hidden(model.hidden);
  const PackedLinear head(model.head);
  const IntTensor from_bits = head(hidden(bits) >= 0).argmax(1);
  const IntTensor from_floats = model(bits).argmax(1);

  const std::int64_t disagreements = (from_bits != from_floats).sum().item();
  const double accuracy = (from_bits == labels).to_float().mean().item();
  std::cout << "accuracy on " << hardware << ": " << accuracy << " (it must be over 0.95)\n"
            << "packed bits and floats disagree on " << disagreements << " of " << labels.numel() << " samples\n";
  return accuracy > 0.95 && disagreements == 0;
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
