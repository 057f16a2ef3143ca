#include "kindling/nn/transformer.hpp"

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

WeightAndBias values_of(const Linear& layer) { return {layer.weight, layer.bias}; }
WeightAndBias values_of(const LayerNorm& norm) { return {norm.weight.value_or(Parameter()), norm.bias}; }

TransformerLayerOptions in_mode(TransformerLayerOptions options, bool training) {
  if (!training) options.dropout = 0;
  return options;
}

/// The steps of one call of a layer.
struct Parts {
  template <class F>
  Tensor residual(const Tensor& x, const WeightAndBias& norm, const F& part) const {
    const auto normed = [&](const Tensor& y) {
      return layer_norm(y, norm.weight.shape(), norm.weight, norm.bias, options.layer_norm_eps);
    };
    return options.norm_first ? x + dropped(part(normed(x))) : normed(x + dropped(part(x)));
  }

  /// To `memory`, or without one to `x` itself.
  Tensor attend(const Tensor& x, const Tensor* memory, const MultiheadWeights& attention, const WeightAndBias& norm,
                const AttentionMasks& masks) const {
    return residual(x, norm, [&](const Tensor& y) {
      const Tensor& source = memory ? *memory : y;
      return multi_head_attention(y, source, source, heads, attention, masks, {options.dropout, options.batch_first});
    });
  }

  Tensor feed_forward(const Tensor& x, const WeightAndBias& norm) const {
    return residual(x, norm, [&](const Tensor& y) {
      const Tensor hidden = options.activation(linear(y, weights.linear1.weight, weights.linear1.bias));
      return linear(dropped(hidden), weights.linear2.weight, weights.linear2.bias);
    });
  }

  Tensor dropped(const Tensor& x) const { return dropout(x, options.dropout); }

  Dim heads;
  const TransformerWeights& weights;
  const TransformerLayerOptions& options;
};

}  // namespace

ActivationFunction::ActivationFunction(const std::string& name) {
  if (name == "relu") function_ = [](const Tensor& x) { return relu(x); };
  if (name == "gelu") function_ = [](const Tensor& x) { return gelu(x); };
  if (!function_) detail::fail("activation", "got \"", name, R"(", and takes "relu", "gelu" or a function)");
}

Tensor transformer_encoder_layer(const Tensor& x, Dim nhead, const TransformerWeights& weights,
                                 const AttentionMasks& masks, const TransformerLayerOptions& options) {
  const Parts parts{nhead, weights, options};
  return parts.feed_forward(parts.attend(x, nullptr, weights.self_attn, weights.norm1, masks), weights.norm2);
}

Tensor transformer_decoder_layer(const Tensor& x, const Tensor& memory, Dim nhead, const TransformerWeights& weights,
                                 const AttentionMasks& masks, const AttentionMasks& memory_masks,
                                 const TransformerLayerOptions& options) {
  const Parts parts{nhead, weights, options};
  const Tensor attended = parts.attend(x, nullptr, weights.self_attn, weights.norm1, masks);
  const Tensor informed = parts.attend(attended, &memory, weights.multihead_attn, weights.norm2, memory_masks);
  return parts.feed_forward(informed, weights.norm3);
}

TransformerEncoderLayer::TransformerEncoderLayer(Dim d_model, Dim nhead, const TransformerLayerOptions& options)
    : self_attn(attention_for(d_model, nhead, options)),
      linear1(d_model, options.dim_feedforward, {.bias = options.bias}),
      linear2(options.dim_feedforward, d_model, {.bias = options.bias}),
      norm1(norm_for(d_model, options)),
      norm2(norm_for(d_model, options)),
      heads_(nhead),
      options_(options) {}

Tensor TransformerEncoderLayer::operator()(const Tensor& x, const AttentionMasks& masks) const {
  return transformer_encoder_layer(x, heads_, weights(), masks, in_mode(options_, is_training()));
}

TransformerWeights TransformerEncoderLayer::weights() const {
  return {self_attn.weights(), {}, values_of(linear1), values_of(linear2), values_of(norm1), values_of(norm2)};
}

TransformerDecoderLayer::TransformerDecoderLayer(Dim d_model, Dim nhead, const TransformerLayerOptions& options)
    : self_attn(attention_for(d_model, nhead, options)),
      multihead_attn(attention_for(d_model, nhead, options)),
      linear1(d_model, options.dim_feedforward, {.bias = options.bias}),
      linear2(options.dim_feedforward, d_model, {.bias = options.bias}),
      norm1(norm_for(d_model, options)),
      norm2(norm_for(d_model, options)),
      norm3(norm_for(d_model, options)),
      heads_(nhead),
      options_(options) {}

Tensor TransformerDecoderLayer::operator()(const Tensor& x, const Tensor& memory, const AttentionMasks& masks,
                                           const AttentionMasks& memory_masks) const {
  return transformer_decoder_layer(x, memory, heads_, weights(), masks, memory_masks, in_mode(options_, is_training()));
}

TransformerWeights TransformerDecoderLayer::weights() const {
  return {self_attn.weights(), multihead_attn.weights(), values_of(linear1), values_of(linear2),
          values_of(norm1),    values_of(norm2),         values_of(norm3)};
}

}  // namespace kindling::nn
