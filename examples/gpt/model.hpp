#pragma once

// A decoder-only transformer in the manner of GPT-2, with no biases and with its embedding tied to its output.

#include <cmath>
#include <kindling/kindling.hpp>
#include <vector>

namespace gpt {

using namespace kindling;

struct Sizes {
  int layers, heads, width, context;
  double dropout;
};

inline nn::Linear projection(Dim in, Dim out, double deviation) {
  nn::Linear layer(in, out, {.bias = false});
  layer.weight.assign(deviation * Tensor::randn({out, in}));
  return layer;
}

struct Block : nn::Module {
  explicit Block(const Sizes& given) : sizes(given) {}

  Tensor operator()(Tensor x) const {
    x += drop(out(attend(norm1(x))));
    return x + drop(down(gelu(up(norm2(x)))));
  }

  Tensor attend(const Tensor& x) const {
    const auto heads = [&](const nn::Linear& layer) {
      return layer(x).reshape({x.size(0), x.size(1), sizes.heads, -1}).transpose(1, 2);
    };
    const nn::AttentionOptions options{.dropout_p = is_training() ? sizes.dropout : 0, .is_causal = true};
    return nn::scaled_dot_product_attention(heads(query), heads(key), heads(value), options).transpose(1, 2).flatten(2);
  }

  Sizes sizes;
  /// What is added to the residual stream starts smaller, so that the stream's variance does not grow with depth.
  double residual = 0.02 / std::sqrt(2 * sizes.layers);
  nn::LayerNorm norm1{sizes.width, {.bias = false}};
  nn::Linear query = projection(sizes.width, sizes.width, 0.02);
  nn::Linear key = projection(sizes.width, sizes.width, 0.02);
  nn::Linear value = projection(sizes.width, sizes.width, 0.02);
  nn::Linear out = projection(sizes.width, sizes.width, residual);
  nn::LayerNorm norm2{sizes.width, {.bias = false}};
  nn::Linear up = projection(sizes.width, 4 * sizes.width, 0.02);
  nn::Linear down = projection(4 * sizes.width, sizes.width, residual);
  nn::Dropout drop{sizes.dropout};
  KINDLING_FIELDS(norm1, query, key, value, out, norm2, up, down, drop)
};

struct Model : nn::Module {
  Model(Dim vocabulary, const Sizes& sizes)
      : tokens(0.02 * Tensor::randn({vocabulary, sizes.width})),
        positions(0.02 * Tensor::randn({sizes.context, sizes.width})),
        drop(sizes.dropout),
        norm(sizes.width, {.bias = false}) {
    for (int i = 0; i < sizes.layers; ++i) blocks.emplace_back(sizes);
  }

  /// For each token of `text` [n, length], the logits of the next.
  Tensor operator()(const IntTensor& text) const {
    Tensor x = drop(nn::embedding(text, tokens) + positions.narrow(0, 0, text.size(1)));
    for (const Block& block : blocks) x = block(x);
    return nn::linear(norm(x), tokens);
  }

  Parameter tokens, positions;
  nn::Dropout drop;
  std::vector<Block> blocks;
  nn::LayerNorm norm;
  KINDLING_FIELDS(tokens, positions, drop, blocks, norm)
};

}  // namespace gpt
