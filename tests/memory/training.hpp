#pragma once

#include <functional>

#include "kindling/kindling.hpp"

namespace kindling::test {

/// Reaches every coarse kernel, and so every kind of workspace. Its input is [n, 1, 8, 8].
struct EveryLayer : nn::Module {
  Tensor operator()(const Tensor& images) const {
    const Tensor tokens = nn::max_pool2d(relu(batch_norm(convolution(images))), 2).flatten(2);
    const Tensor attended = layer_norm(tokens + attention(tokens, tokens, tokens));
    return head(std::get<0>(recurrence(attended)).mean({1}));
  }

  nn::Conv2d convolution{1, 4, 3, {.padding = 1}};
  nn::BatchNorm2d batch_norm{4};
  nn::MultiheadAttention attention{16, 2, {.batch_first = true}};
  nn::LayerNorm layer_norm{16};
  nn::LSTM recurrence{16, 8, {.batch_first = true}};
  nn::Linear head{8, 3};
  KINDLING_FIELDS(convolution, batch_norm, attention, layer_norm, recurrence, head)
};

struct OneLayer : nn::Module {
  Tensor operator()(const Tensor& images) const { return head(tanh(images.flatten(1))); }

  nn::Linear head{64, 3};
  KINDLING_FIELDS(head)
};

/// A model that learns one batch. Every one starts the same.
template <class Model>
struct Training {
  Training(Device device, bool compiled)
      : images((manual_seed(3), Tensor::randn({6, 1, 8, 8}, {.device = device}))),
        labels(IntTensor::from({0, 1, 2, 2, 1, 0}, {.device = device})),
        optimizer((model.to(device), model.parameters()), {.lr = 0.01}) {
    if (compiled) take_step = compile(take_step);
  }
  Training(const Training&) = delete;
  Training& operator=(const Training&) = delete;
  ~Training() = default;

  Tensor step() const { return take_step(images, labels); }

  Tensor images;
  IntTensor labels;
  Model model;
  optim::AdamW optimizer;
  std::function<Tensor(const Tensor&, const IntTensor&)> take_step = [this](const Tensor& x, const IntTensor& y) {
    const Tensor loss = nn::cross_entropy(model(x), y);
    optimizer.step(loss.backward());
    return loss.detach();
  };
};

}  // namespace kindling::test
