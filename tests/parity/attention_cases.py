from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention
from trial import Trial, case, differentiate, randn


def allowed(*shape: int) -> Tensor:
    """A mask in which everything may see the first key, since PyTorch's layers give NaN where nothing is allowed."""
    mask = torch.rand(shape) < 0.6
    mask[..., 0] = True
    return mask


def future(tokens: int) -> Tensor:
    return torch.ones(tokens, tokens, dtype=torch.bool).triu(1)


def called_as(layer: nn.Module, call: Callable[..., Any]) -> nn.Module:
    """The layer with biases that are not 0, and with `call(forward, *inputs)` as its forward."""
    for parameter in layer.parameters():
        if parameter.dim() == 1:
            nn.init.normal_(parameter)
    layer.forward = partial(call, layer.forward)
    return layer


@case
def attention() -> Trial:
    return differentiate(scaled_dot_product_attention, randn(2, 3, 5, 4), randn(2, 3, 7, 4), randn(2, 3, 7, 6))


@case
def attention_causal_and_scaled() -> Trial:
    attend = partial(scaled_dot_product_attention, is_causal=True, scale=0.3)
    return differentiate(attend, randn(70, 4), randn(75, 4), randn(75, 3))


@case
def attention_masked_and_broadcast() -> Trial:
    inputs = randn(2, 2, 3, 5, 4), randn(2, 1, 7, 4), randn(2, 1, 7, 6)
    return differentiate(scaled_dot_product_attention, *inputs, torch.rand(3, 5, 7) < 0.25)


@case
def attention_with_grouped_queries() -> Trial:
    attend = partial(scaled_dot_product_attention, enable_gqa=True)
    return differentiate(attend, randn(2, 6, 5, 4), randn(2, 2, 7, 4), randn(2, 2, 7, 4))


@case
def multihead_attention() -> Trial:
    layer = called_as(nn.MultiheadAttention(12, 3), lambda f, q, k, v: f(q, k, v, average_attn_weights=False))
    return differentiate(layer, randn(5, 2, 12), randn(7, 2, 12), randn(7, 2, 12))


@case
def multihead_attention_with_every_option() -> Trial:
    layer = called_as(
        nn.MultiheadAttention(12, 3, bias=False, kdim=4, vdim=6, batch_first=True),
        lambda f, q, k, v, keys, pairs: f(q, k, v, key_padding_mask=~keys, attn_mask=~pairs)[0],
    )
    return differentiate(layer, randn(2, 5, 12), randn(2, 7, 4), randn(2, 7, 6), allowed(2, 7), allowed(6, 5, 7))


@case
def multihead_attention_unbatched_and_causal() -> Trial:
    layer = called_as(nn.MultiheadAttention(8, 2), lambda f, x, keys: f(x, x, x, ~keys, attn_mask=future(5))[0])
    return differentiate(layer, randn(5, 8), allowed(5))


@case
def transformer_encoder_layer() -> Trial:
    layer = called_as(nn.TransformerEncoderLayer(12, 3, 20, 0), lambda f, x, pairs: f(x, ~pairs))
    return differentiate(layer, randn(5, 2, 12), allowed(5, 5))


@case
def transformer_encoder_layer_with_every_option() -> Trial:
    layer = nn.TransformerEncoderLayer(12, 3, 20, 0, "gelu", 0.1, True, True, False)
    return differentiate(
        called_as(layer, lambda f, x, keys: f(x, src_key_padding_mask=~keys)), randn(2, 5, 12), allowed(2, 5)
    )


@case
def transformer_decoder_layer() -> Trial:
    layer = called_as(nn.TransformerDecoderLayer(12, 3, 20, 0), lambda f, x, memory: f(x, memory, future(5)))
    return differentiate(layer, randn(5, 2, 12), randn(7, 2, 12))


@case
def transformer_decoder_layer_with_every_option() -> Trial:
    layer = called_as(
        nn.TransformerDecoderLayer(12, 3, 20, 0, torch.tanh, 0.1, True, True, False),
        lambda f, x, memory, keys: f(x, memory, memory_key_padding_mask=~keys),
    )
    return differentiate(layer, randn(2, 5, 12), randn(2, 7, 12), allowed(2, 7))
