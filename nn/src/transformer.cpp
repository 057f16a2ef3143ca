#include "kindling/nn/transformer.hpp"

#include <string_view>

#include "kindling/detail/fail.hpp"
#include "kindling/nn/activations.hpp"
#include "kindling/nn/dropout.hpp"
#include "kindling/ops.hpp"

namespace kindling::nn {
namespace {

MultiheadAttention attention_for(Dim width, Dim heads, const TransformerLayerOptions& options) {
  return {width, heads, {.dropout = options.dropout, .bias = options.bias, .batch_first = options.batch_first}};
}

LayerNorm norm_for(Dim width, const TransformerLayerOptions& options) {
  return LayerNorm(Axes{width}, {.eps = options.layer_norm_eps, .bias = options.bias});
}

/// The steps of one call of a layer.
struct Parts {
  template <class F>
  Tensor residual(const Tensor& x, const LayerNorm& norm, const F& part) const {
    return options.norm_first ? x + dropped(part(norm(x))) : norm(x + dropped(part(x)));
  }

  Tensor feed_forward(const Tensor& x, const LayerNorm& norm, const Linear& up, const Linear& down) const {
    return residual(x, norm, [&](const Tensor& y) { return down(dropped(options.activation(up(y)))); });
  }

  Tensor dropped(const Tensor& x) const { return dropout(x, options.dropout, training); }

  const TransformerLayerOptions& options;
  bool training;
};

}  // namespace

ActivationFunction::ActivationFunction(const char* name) {
  if (std::string_view(name) == "relu") function_ = [](const Tensor& x) { return relu(x); };
  if (std::string_view(name) == "gelu") function_ = [](const Tensor& x) { return gelu(x); };
  if (!function_) detail::fail("activation", "got \"", name, R"(", and takes "relu", "gelu" or a function)");
}

TransformerEncoderLayer::TransformerEncoderLayer(Dim d_model, Dim nhead, const TransformerLayerOptions& options)
    : self_attn(attention_for(d_model, nhead, options)),
      linear1(d_model, options.dim_feedforward, {.bias = options.bias}),
      linear2(options.dim_feedforward, d_model, {.bias = options.bias}),
      norm1(norm_for(d_model, options)),
      norm2(norm_for(d_model, options)),
      options_(options) {}

Tensor TransformerEncoderLayer::operator()(const Tensor& x, const AttentionMasks& masks) const {
  const Parts parts{options_, is_training()};
  const Tensor attended = parts.residual(x, norm1, [&](const Tensor& y) { return self_attn(y, y, y, masks); });
  return parts.feed_forward(attended, norm2, linear1, linear2);
}

TransformerDecoderLayer::TransformerDecoderLayer(Dim d_model, Dim nhead, const TransformerLayerOptions& options)
    : self_attn(attention_for(d_model, nhead, options)),
      multihead_attn(attention_for(d_model, nhead, options)),
      linear1(d_model, options.dim_feedforward, {.bias = options.bias}),
      linear2(options.dim_feedforward, d_model, {.bias = options.bias}),
      norm1(norm_for(d_model, options)),
      norm2(norm_for(d_model, options)),
      norm3(norm_for(d_model, options)),
      options_(options) {}

Tensor TransformerDecoderLayer::operator()(const Tensor& x, const Tensor& memory, const AttentionMasks& masks,
                                           const AttentionMasks& memory_masks) const {
  const Parts parts{options_, is_training()};
  const Tensor attended = parts.residual(x, norm1, [&](const Tensor& y) { return self_attn(y, y, y, masks); });
  const Tensor informed =
      parts.residual(attended, norm2, [&](const Tensor& y) { return multihead_attn(y, memory, memory, memory_masks); });
  return parts.feed_forward(informed, norm3, linear1, linear2);
}

}  // namespace kindling::nn
