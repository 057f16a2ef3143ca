#pragma once

#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include "kindling/nn/attention.hpp"
#include "kindling/nn/norms.hpp"

namespace kindling::nn {

/// "relu", "gelu", or any function from tensor to tensor. The parameters of a module given here are not trained.
class ActivationFunction {
 public:
  ActivationFunction(const char* name) : ActivationFunction(std::string(name)) {}
  ActivationFunction(const std::string& name);
  template <class F>
    requires(!std::is_same_v<F, ActivationFunction> && std::is_invocable_r_v<Tensor, const F&, const Tensor&>)
  ActivationFunction(F function)
      : function_([shared = std::make_shared<F>(std::move(function))](const Tensor& x) { return (*shared)(x); }) {}
  /// A function such as `gelu`, with its default options.
  template <class Options>
  ActivationFunction(Tensor (*function)(const Tensor&, const Options&))
      : function_([function](const Tensor& x) { return function(x, {}); }) {}

  Tensor operator()(const Tensor& x) const { return function_(x); }

 private:
  std::function<Tensor(const Tensor&)> function_;
};

struct TransformerLayerOptions {
  Dim dim_feedforward = 2048;
  double dropout = 0.1;
  ActivationFunction activation = "relu";
  double layer_norm_eps = 1e-5;
  bool batch_first = false;
  bool norm_first = false;  ///< whether each part normalises its input, rather than the sum of that and its result
  bool bias = true;
};

/// An encoder layer has no `multihead_attn` and no `norm3`.
struct TransformerWeights {
  MultiheadWeights self_attn = {}, multihead_attn = {};
  WeightAndBias linear1 = {}, linear2 = {}, norm1 = {}, norm2 = {}, norm3 = {};
};

/// The two layers below, as functions. They drop out as `options` say, and take their sizes and biases from `weights`.
Tensor transformer_encoder_layer(const Tensor& x, Dim nhead, const TransformerWeights& weights,
                                 const AttentionMasks& masks = {}, const TransformerLayerOptions& options = {});
Tensor transformer_decoder_layer(const Tensor& x, const Tensor& memory, Dim nhead, const TransformerWeights& weights,
                                 const AttentionMasks& masks = {}, const AttentionMasks& memory_masks = {},
                                 const TransformerLayerOptions& options = {});

/// Self-attention and then a two-layer network, each with a residual connection and a norm.
class TransformerEncoderLayer : public Module {
 public:
  TransformerEncoderLayer(Dim d_model, Dim nhead, const TransformerLayerOptions& options = {});

  Tensor operator()(const Tensor& x, const AttentionMasks& masks = {}) const;
  TransformerWeights weights() const;

  MultiheadAttention self_attn;
  Linear linear1, linear2;
  LayerNorm norm1, norm2;
  KINDLING_FIELDS(self_attn, linear1, linear2, norm1, norm2)

 private:
  Dim heads_;
  TransformerLayerOptions options_;
};

/// The same, with attention to `memory` between the two.
class TransformerDecoderLayer : public Module {
 public:
  TransformerDecoderLayer(Dim d_model, Dim nhead, const TransformerLayerOptions& options = {});

  Tensor operator()(const Tensor& x, const Tensor& memory, const AttentionMasks& masks = {},
                    const AttentionMasks& memory_masks = {}) const;
  TransformerWeights weights() const;

  MultiheadAttention self_attn, multihead_attn;
  Linear linear1, linear2;
  LayerNorm norm1, norm2, norm3;
  KINDLING_FIELDS(self_attn, multihead_attn, linear1, linear2, norm1, norm2, norm3)

 private:
  Dim heads_;
  TransformerLayerOptions options_;
};

}  // namespace kindling::nn
