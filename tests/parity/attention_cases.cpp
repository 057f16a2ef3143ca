#include "kindling/nn/transformer.hpp"
#include "kindling/ops.hpp"
#include "trial.hpp"

namespace kindling::parity {

PARITY_CASE(attention) {
  differentiate([&] { return nn::scaled_dot_product_attention(floats(0), floats(1), floats(2)); });
}
PARITY_CASE(attention_causal_and_scaled) {
  differentiate([&] {
    return nn::scaled_dot_product_attention(floats(0), floats(1), floats(2), {.is_causal = true, .scale = 0.3});
  });
}
PARITY_CASE(attention_masked_and_broadcast) {
  differentiate(
      [&] { return nn::scaled_dot_product_attention(floats(0), floats(1), floats(2), {.allowed = bools(3)}); });
}
PARITY_CASE(attention_with_grouped_queries) {
  differentiate(
      [&] { return nn::scaled_dot_product_attention(floats(0), floats(1), floats(2), {.enable_gqa = true}); });
}

PARITY_CASE(multihead_attention) {
  nn::MultiheadAttention layer{12, 3};
  differentiate(layer, [&] {
    return std::vector{layer(floats(0), floats(1), floats(2)), layer.attention_weights(floats(0), floats(1))};
  });
}
PARITY_CASE(multihead_attention_with_every_option) {
  nn::MultiheadAttention layer{12, 3, {.bias = false, .kdim = 4, .vdim = 6, .batch_first = true}};
  differentiate(layer, [&] { return layer(floats(0), floats(1), floats(2), {bools(3), bools(4)}); });
}
PARITY_CASE(multihead_attention_unbatched_and_causal) {
  nn::MultiheadAttention layer{8, 2};
  differentiate(layer,
                [&] { return layer(floats(0), floats(0), floats(0), {.key_allowed = bools(1), .is_causal = true}); });
}

PARITY_CASE(transformer_encoder_layer) {
  nn::TransformerEncoderLayer layer{12, 3, {.dim_feedforward = 20, .dropout = 0}};
  differentiate(layer, [&] { return layer(floats(0), {.allowed = bools(1)}); });
}
PARITY_CASE(transformer_encoder_layer_with_every_option) {
  nn::TransformerEncoderLayer layer{12, 3, {20, 0, "gelu", 0.1, true, true, false}};
  differentiate(layer, [&] { return layer(floats(0), {.key_allowed = bools(1)}); });
}
PARITY_CASE(transformer_decoder_layer) {
  nn::TransformerDecoderLayer layer{12, 3, {.dim_feedforward = 20, .dropout = 0}};
  differentiate(layer, [&] { return layer(floats(0), floats(1), {.is_causal = true}); });
}
PARITY_CASE(transformer_decoder_layer_with_every_option) {
  nn::TransformerDecoderLayer layer{12, 3, {20, 0, [](const Tensor& x) { return tanh(x); }, 0.1, true, true, false}};
  differentiate(layer, [&] { return layer(floats(0), floats(1), {}, {.key_allowed = bools(2)}); });
}

}  // namespace kindling::parity
