// A workload is a module with a `loss` and a static `batch` to call it on, and a row in the table at the end.

#include <memory>
#include <tuple>
#include <vector>

#include "kindling/kindling.hpp"
#include "mlp.hpp"
#include "workloads.hpp"

namespace kindling::bench {
namespace {

constexpr int vocabulary = 65;

auto texts(const Shape& shape, const TensorOptions& on) {
  return std::tuple{IntTensor::randint(vocabulary, shape, on), IntTensor::randint(vocabulary, shape, on)};
}

Tensor token_loss(const Tensor& logits, const IntTensor& y) {
  return nn::cross_entropy(logits.flatten(0, 1), y.flatten());
}

struct Tiny : nn::Module {
  explicit Tiny(Scale s) : first(2, s.width(64)), second(s.width(64), s.width(64)), head(s.width(64), 1) {}

  Tensor loss(const Tensor& x, const Tensor& y) const { return nn::mse_loss(head(tanh(second(tanh(first(x))))), y); }
  static auto batch(Scale s, const TensorOptions& on) {
    return std::tuple{Tensor::randn({s.batch(32), 2}, on), Tensor::randn({s.batch(32), 1}, on)};
  }

  nn::Linear first, second, head;
  KINDLING_FIELDS(first, second, head)
};

struct Cnn : nn::Module {
  explicit Cnn(Scale s)
      : layers{nn::Conv2d{1, s.width(32), 3, {.padding = 1}},
               nn::ReLU{},
               nn::MaxPool2d{2},
               nn::Conv2d{s.width(32), s.width(64), 3, {.padding = 1}},
               nn::ReLU{},
               nn::MaxPool2d{2},
               nn::Flatten{},
               nn::Linear{49 * s.width(64), s.width(128)},
               nn::ReLU{},
               nn::Linear{s.width(128), classes}} {}

  Tensor loss(const Tensor& x, const IntTensor& y) const { return nn::cross_entropy(layers(x), y); }
  static auto batch(Scale s, const TensorOptions& on) { return labelled({s.batch(64), 1, 28, 28}, on); }

  nn::Sequential layers;
  KINDLING_FIELDS(layers)
};

/// A layer as a user writes it, from primitives only.
struct CustomBlock : nn::Module {
  explicit CustomBlock(Dim width) : gain(Tensor::ones({width})), alpha(Tensor::ones({width})), linear(width, width) {}

  Tensor operator()(const Tensor& x) const {
    Tensor h = linear(x * rsqrt((x * x).mean(-1, true) + 1e-6) * gain);
    const Tensor s = sin(alpha * h);
    h = h + s * s / alpha;
    return x + where((h > -1) & (h < 1), h, 0.1 * h) * sigmoid(h);
  }

  Parameter gain, alpha;
  nn::Linear linear;
  KINDLING_FIELDS(gain, alpha, linear)
};

struct Custom : nn::Module {
  explicit Custom(Scale s) {
    for (int i = 0; i < 4; ++i) layers.append(CustomBlock(s.width(64)));
    layers.append(nn::Linear(s.width(64), classes));
  }

  Tensor loss(const Tensor& x, const IntTensor& y) const { return nn::cross_entropy(layers(x), y); }
  static auto batch(Scale s, const TensorOptions& on) { return labelled({s.batch(1024), s.width(64)}, on); }

  nn::Sequential layers;
  KINDLING_FIELDS(layers)
};

struct Lstm : nn::Module {
  explicit Lstm(Scale s)
      : embed(vocabulary, s.width(64)),
        lstm(s.width(64), s.width(128), {.batch_first = true}),
        head(s.width(128), vocabulary) {}

  Tensor loss(const IntTensor& x, const IntTensor& y) const { return token_loss(head(std::get<0>(lstm(embed(x)))), y); }
  static auto batch(Scale s, const TensorOptions& on) { return texts({s.batch(32), 64}, on); }

  nn::Embedding embed;
  nn::LSTM lstm;
  nn::Linear head;
  KINDLING_FIELDS(embed, lstm, head)
};

struct GptBlock : nn::Module {
  GptBlock(Dim width, int heads)
      : heads(heads),
        norm1(Axes{width}),
        norm2(Axes{width}),
        qkv(width, 3 * width),
        out(width, width),
        up(width, 4 * width),
        down(4 * width, width) {}

  Tensor operator()(Tensor x) const {
    std::vector<Tensor> parts = qkv(norm1(x)).split(x.size(2), -1);
    for (Tensor& part : parts) part = part.reshape({x.size(0), x.size(1), heads, -1}).transpose(1, 2);
    const Tensor attended = nn::scaled_dot_product_attention(parts[0], parts[1], parts[2], {.is_causal = true});
    x += out(attended.transpose(1, 2).reshape(x.shape()));
    return x + down(gelu(up(norm2(x)), {.approximate = Approximate::tanh}));
  }

  int heads;
  nn::LayerNorm norm1, norm2;
  nn::Linear qkv, out, up, down;
  KINDLING_FIELDS(norm1, norm2, qkv, out, up, down)
};

struct GptSizes {
  int batch, tokens, layers, heads, head_width;
  DType precision;
};

template <GptSizes Sizes>
struct Gpt : nn::Module {
  explicit Gpt(Scale s) : width(Sizes.heads * s.width(Sizes.head_width)) {
    for (int i = 0; i < Sizes.layers; ++i) blocks.append(GptBlock(width, Sizes.heads));
  }

  Tensor loss(const IntTensor& x, const IntTensor& y) const {
    const Autocast guard(Sizes.precision);
    return token_loss(head(norm(blocks(embed(x) + position))), y);
  }
  static auto batch(Scale s, const TensorOptions& on) { return texts({s.batch(Sizes.batch), Sizes.tokens}, on); }

  std::int64_t width;
  nn::Embedding embed{vocabulary, width};
  Parameter position{0.02 * Tensor::randn({Sizes.tokens, width})};
  nn::Sequential blocks;
  nn::LayerNorm norm{width};
  nn::Linear head{width, vocabulary};
  KINDLING_FIELDS(embed, position, blocks, norm, head)
};

template <class Model, class Input, class Target>
Run start_training(const std::vector<std::tuple<Input, Target>>& batches, Device device, Scale scale, Mode mode) {
  const auto model = std::make_shared<Model>(scale);
  model->to(device);
  const auto optimizer =
      std::make_shared<optim::AdamW>(model->parameters(), optim::AdamWOptions{.lr = 1e-3, .weight_decay = 0.01});
  const auto step = [model, optimizer](const Input& x, const Target& y) {
    Tensor loss = model->loss(x, y);
    optimizer->step(loss.backward());
    return loss;
  };
  return run_of(step, batches, mode);
}

template <class Model>
Start training(Device device, Scale scale) {
  std::vector<decltype(Model::batch({}, {}))> batches(batch_count);
  for (auto& batch : batches) batch = Model::batch(scale, {.device = device});
  return [=](Mode mode) { return start_training<Model>(batches, device, scale, mode); };
}

constexpr Workload table[] = {
    {"tiny", training<Tiny>},
    {"mlp", training<Mlp>},
    {"cnn", training<Cnn>},
    {"custom", training<Custom>},
    {"lstm", training<Lstm>},
    {"gpt", training<Gpt<GptSizes{12, 64, 4, 4, 32, DType::f32}>>},
    {"gpt10m", training<Gpt<GptSizes{64, 256, 6, 6, 64, DType::bf16}>>, true},
};

}  // namespace

std::span<const Workload> training_workloads() { return table; }

}  // namespace kindling::bench
