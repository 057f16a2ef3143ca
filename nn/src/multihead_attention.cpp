#include "kindling/detail/building_blocks.hpp"
#include "kindling/detail/geometry.hpp"
#include "kindling/nn/attention.hpp"
#include "kindling/nn/init.hpp"
#include "kindling/ops.hpp"
#include "src/settings.hpp"

namespace kindling::nn {
namespace {

constexpr const char* who = "multi_head_attention";

void check_heads(const char* name, std::int64_t features, std::int64_t heads) {
  if (heads < 1 || features < 1 || features % heads != 0) {
    detail::fail(name, "cannot split ", features, " features among ", heads, " heads");
  }
}

/// How one call's tensors turn into [n, heads, tokens, features] and back.
class Heads {
 public:
  Heads(const Tensor& query, const Tensor& key, std::int64_t count, bool batch_first)
      : count_(count), is_batched_(query.dim() == 3), token_axis_(is_batched_ && batch_first ? 1 : 0) {
    if ((query.dim() != 2 && !is_batched_) || key.dim() != query.dim() ||
        (is_batched_ && key.size(1 - token_axis_) != query.size(1 - token_axis_))) {
      detail::fail(who, "the query ", query.shape(), " and the key ", key.shape(), " must both be ",
                   batch_first ? "[n, tokens, features]" : "[tokens, n, features]", " with one n, or without it");
    }
    pairs_ = {is_batched_ ? query.size(1 - token_axis_) : 1, count, query.size(token_axis_), key.size(token_axis_)};
  }

  Tensor split(const char* role, const Tensor& x, const WeightAndBias& projection) const {
    if (projection.weight.dim() == 2 && x.size(-1) != projection.weight.size(1)) {
      detail::fail(who, "the ", role, " has shape ", x.shape(), ", and must have ", projection.weight.size(1),
                   " features");
    }
    const Tensor y = linear(is_batched_ ? x : x.unsqueeze(1), projection.weight, projection.bias);
    check_heads(who, y.size(2), count_);
    return y.reshape({y.size(0), y.size(1), count_, y.size(2) / count_}).permute({1 - token_axis_, 2, token_axis_, 3});
  }

  Tensor join(const Tensor& x) const {
    const Tensor y = x.permute(token_axis_ == 1 ? Axes{0, 2, 1, 3} : Axes{2, 0, 1, 3}).flatten(2, 3);
    return is_batched_ ? y : y.squeeze(1);
  }

  AttentionOptions options_for(const AttentionMasks& masks, double dropout_p) const {
    std::optional<BoolTensor> allowed = masks.allowed;
    if (allowed && allowed->dim() == 3) {
      need_shape("allowed", *allowed, {pairs_[0] * count_, pairs_[2], pairs_[3]});
      allowed = allowed->reshape(pairs_);
    }
    if (allowed && !detail::can_broadcast(allowed->shape(), pairs_))
      need_shape("allowed", *allowed, pairs_.between(2, 4));
    if (masks.key_allowed) {
      need_shape("key_allowed", *masks.key_allowed, is_batched_ ? Shape{pairs_[0], pairs_[3]} : Shape{pairs_[3]});
      const BoolTensor keys = masks.key_allowed->reshape({pairs_[0], 1, 1, pairs_[3]});
      allowed = allowed ? *allowed & keys : keys;
    }
    return {allowed, dropout_p, masks.is_causal};
  }

 private:
  static void need_shape(const char* name, const BoolTensor& mask, const Shape& shape) {
    if (mask.shape() != shape) detail::fail(who, name, " has shape ", mask.shape(), ", and must have ", shape);
  }

  std::int64_t count_;
  bool is_batched_;
  int token_axis_;
  Shape pairs_;
};

Parameter xavier_uniform(const Shape& shape) {
  detail::check_shape("MultiheadAttention", shape, DType::f32);
  Parameter weight(Tensor::zeros(shape));
  init::xavier_uniform_(weight);
  return weight;
}

Linear output_projection(std::int64_t features, std::int64_t heads, bool bias) {
  check_heads("MultiheadAttention", features, heads);
  Linear projection(features, features, {.bias = bias});
  if (projection.bias) projection.bias->assign(Tensor::zeros({features}));
  return projection;
}

}  // namespace

Tensor multi_head_attention(const Tensor& query, const Tensor& key, const Tensor& value, Dim num_heads,
                            const MultiheadWeights& weights, const AttentionMasks& masks,
                            const MultiheadCallOptions& options) {
  for (const Tensor* x : {&query, &key, &value}) detail::check_usable(who, x->raw());
  const Heads heads(query, key, num_heads, options.batch_first);
  if (value.dim() != key.dim() || detail::with_size(value.shape(), -1, key.size(-1)) != key.shape()) {
    detail::fail(who, "the key ", key.shape(), " and the value ", value.shape(), " may differ only in their features");
  }
  const Tensor q = heads.split("query", query, weights.query);
  const Tensor k = heads.split("key", key, weights.key);
  const Tensor v = heads.split("value", value, weights.value);
  const Tensor attended = scaled_dot_product_attention(q, k, v, heads.options_for(masks, options.dropout_p));
  return linear(heads.join(attended), weights.output.weight, weights.output.bias);
}

MultiheadAttention::MultiheadAttention(Dim embed_dim, Dim num_heads, const MultiheadAttentionOptions& options)
    : out_proj(output_projection(embed_dim, num_heads, options.bias)),
      heads_(num_heads),
      options_{fraction("MultiheadAttention", "dropout", options.dropout), options.batch_first} {
  const Dim kdim = options.kdim.value_or(embed_dim);
  const Dim vdim = options.vdim.value_or(embed_dim);
  if (kdim == embed_dim && vdim == embed_dim) {
    in_proj_weight = xavier_uniform({3 * embed_dim, embed_dim});
  } else {
    q_proj_weight = xavier_uniform({embed_dim, embed_dim});
    k_proj_weight = xavier_uniform({embed_dim, kdim});
    v_proj_weight = xavier_uniform({embed_dim, vdim});
  }
  if (options.bias) in_proj_bias.emplace(Tensor::zeros({3 * embed_dim}));
}

MultiheadWeights MultiheadAttention::weights() const {
  const auto projection = [&](int i, const std::optional<Parameter>& own) {
    const auto part_of = [&](const Tensor& all) { return all.narrow(0, i * all.size(0) / 3, all.size(0) / 3); };
    WeightAndBias result{own ? own->value() : part_of(in_proj_weight.value_or(Parameter()))};
    if (in_proj_bias) result.bias = part_of(*in_proj_bias);
    return result;
  };
  return {projection(0, q_proj_weight),
          projection(1, k_proj_weight),
          projection(2, v_proj_weight),
          {out_proj.weight, out_proj.bias}};
}

Tensor MultiheadAttention::operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                                      const AttentionMasks& masks) const {
  return multi_head_attention(query, key, value, heads_, weights(), masks,
                              {is_training() ? options_.dropout_p : 0, options_.batch_first});
}

// The weights are what attention makes of the rows of an identity matrix.
Tensor MultiheadAttention::attention_weights(const Tensor& query, const Tensor& key,
                                             const AttentionMasks& masks) const {
  const Heads heads(query, key, heads_, options_.batch_first);
  const MultiheadWeights all = weights();
  const Tensor k = heads.split("key", key, all.key);
  const Tensor identity = Tensor::eye(k.size(2), detail::options_like(k.raw()));
  const Tensor result =
      scaled_dot_product_attention(heads.split("query", query, all.query), k, identity, heads.options_for(masks, 0));
  return query.dim() == 3 ? result : result.squeeze(0);
}

}  // namespace kindling::nn
