from torch import nn
from trial import Trial, case, differentiate, randn


def with_random_weights(module: nn.Module) -> nn.Module:
    for parameter in module.parameters():
        nn.init.normal_(parameter)
    return module


@case
def softmax_over_a_middle_axis() -> Trial:
    return differentiate(nn.Softmax(1), randn(3, 7, 2))


@case
def log_softmax_of_long_rows() -> Trial:
    return differentiate(nn.LogSoftmax(-1), randn(3, 2100))


@case
def layer_norm() -> Trial:
    return differentiate(with_random_weights(nn.LayerNorm(37)), randn(5, 9, 37))


@case
def layer_norm_of_two_axes_without_bias() -> Trial:
    return differentiate(with_random_weights(nn.LayerNorm((3, 5), eps=0.1, bias=False)), randn(4, 3, 5))


@case
def layer_norm_without_weights() -> Trial:
    return differentiate(nn.LayerNorm(7, elementwise_affine=False), randn(4, 7))


@case
def rms_norm() -> Trial:
    return differentiate(with_random_weights(nn.RMSNorm(37)), randn(5, 9, 37))


@case
def rms_norm_of_two_axes() -> Trial:
    return differentiate(with_random_weights(nn.RMSNorm((3, 5), eps=0.1)), randn(4, 3, 5))
