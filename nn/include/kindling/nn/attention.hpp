#pragma once

// In every mask here, true may attend. A query that may attend to nothing gives 0.

#include <cstdint>
#include <optional>

#include "kindling/nn/linear.hpp"

namespace kindling::nn {

struct AttentionOptions {
  std::optional<BoolTensor> allowed = std::nullopt;  ///< broadcasts to […, queries, keys]
  double dropout_p = 0;
  bool is_causal = false;                      ///< query `i` sees keys 0 to `i`, of those that are allowed
  std::optional<double> scale = std::nullopt;  ///< by default 1/√features
  bool enable_gqa = false;                     ///< neighbouring heads of the queries share one of the keys and values
};

/// `softmax(scale · q kᵀ) v` for `q` […, queries, features], `k` […, keys, features] and `v` […, keys, width]. The
/// leading axes broadcast.
Tensor scaled_dot_product_attention(const Tensor& q, const Tensor& k, const Tensor& v,
                                    const AttentionOptions& options = {});

/// What each query of a multi-head attention may see. All three apply together.
struct AttentionMasks {
  std::optional<BoolTensor> key_allowed = std::nullopt;  ///< [n, keys]: false for padding
  /// [queries, keys], [n · heads, queries, keys], or of rank 4 and broadcasting to [n, heads, queries, keys].
  std::optional<BoolTensor> allowed = std::nullopt;
  bool is_causal = false;
};

/// A weight and a bias, as `linear` or `layer_norm` takes them.
struct WeightAndBias {
  Tensor weight = {};
  std::optional<Tensor> bias = std::nullopt;
};

/// The four projections of `multi_head_attention`.
struct MultiheadWeights {
  WeightAndBias query = {}, key = {}, value = {}, output = {};
};

struct MultiheadCallOptions {
  double dropout_p = 0;
  bool batch_first = false;
};

/// Projects its three inputs, attends with each of `num_heads` slices of the features, and projects the joined results.
/// They are [tokens, n, features], or [n, tokens, features] if `batch_first`, or [tokens, features].
Tensor multi_head_attention(const Tensor& query, const Tensor& key, const Tensor& value, Dim num_heads,
                            const MultiheadWeights& weights, const AttentionMasks& masks = {},
                            const MultiheadCallOptions& options = {});

struct MultiheadAttentionOptions {
  double dropout = 0;
  bool bias = true;
  std::optional<Dim> kdim = std::nullopt;  ///< the features of the keys, by default `embed_dim`
  std::optional<Dim> vdim = std::nullopt;
  bool batch_first = false;
};

/// `multi_head_attention` as a layer. The input projections start as by `xavier_uniform_`, and the biases at 0.
class MultiheadAttention : public Module {
 public:
  MultiheadAttention(Dim embed_dim, Dim num_heads, const MultiheadAttentionOptions& options = {});

  Tensor operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                    const AttentionMasks& masks = {}) const;
  /// How much each query attends to each key, before dropout: [n, heads, queries, keys].
  Tensor attention_weights(const Tensor& query, const Tensor& key, const AttentionMasks& masks = {}) const;
  /// The present values of the parameters, as the function takes them.
  MultiheadWeights weights() const;

  /// The three input projections, one above the other; or if their inputs differ in width, apart.
  OptionalCell<Parameter> in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight;
  OptionalCell<Parameter> in_proj_bias;
  Linear out_proj;
  KINDLING_FIELDS(in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight, in_proj_bias, out_proj)

 private:
  std::int64_t heads_;
  MultiheadCallOptions options_;
};

}  // namespace kindling::nn
