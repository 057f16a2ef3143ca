// The Kindling half of the exchange of a model in interop_test.py: `kindling-interop WEIGHTS OUTPUT RUN`.
// It loads WEIGHTS, takes one training step, and saves the model as OUTPUT and the whole run as RUN.

#include <iostream>

#include "kindling/autodiff.hpp"
#include "kindling/checkpoint.hpp"
#include "kindling/nn/embedding.hpp"
#include "kindling/nn/linear.hpp"
#include "kindling/nn/losses.hpp"
#include "kindling/nn/norms.hpp"
#include "kindling/ops.hpp"
#include "kindling/optim/adam.hpp"

namespace kindling {
namespace {

/// Has a tie, a list of modules, and buffers of ints and bools.
struct Net : nn::Module {
  Net() {
    blocks.emplace_back(6, 9);
    blocks.emplace_back(9, 6);
    head.weight.tie(embedding.weight);
  }

  Tensor operator()() const {
    Tensor x = embedding(tokens.value());
    for (const nn::Linear& block : blocks) x = tanh(block(x));
    return head(where(keep.value(), norm(x), 0));
  }

  State<IntTensor> tokens{IntTensor::zeros({5})};
  State<BoolTensor> keep{BoolTensor::zeros({6})};
  nn::Embedding embedding{11, 6};
  std::vector<nn::Linear> blocks;
  nn::LayerNorm norm{6};
  nn::Linear head{6, 11};
  KINDLING_FIELDS(tokens, keep, embedding, blocks, norm, head)
};

void train(const std::string& weights, const std::string& output, const std::string& run) {
  Net model;
  model.to(autodiff(Device::best()));
  load(weights, model);
  optim::Adam optimizer(model.parameters(), {.lr = 0.1});
  optimizer.step(nn::cross_entropy(model(), model.tokens.value()).backward());
  save(output, model);
  save(run, {{"model", model}, {"optimizer", optimizer}, {"epoch", 3}, {"note", "naïve"}});
}

}  // namespace
}  // namespace kindling

int main(int argc, char** argv) {
  try {
    if (argc != 4) throw std::runtime_error("usage: kindling-interop WEIGHTS OUTPUT RUN");
    kindling::train(argv[1], argv[2], argv[3]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
