import torch
from torch import nn
from trial import Trial, case, differentiate


def at_kinks_and_beyond(activation: nn.Module) -> Trial:
    x = torch.cat([torch.tensor([0.0, -3, 3, -20, 20, 25]), 3 * torch.randn(42)])
    return differentiate(activation, x.reshape(2, 3, 8).requires_grad_())


@case
def relu() -> Trial:
    return at_kinks_and_beyond(nn.ReLU())


@case
def sigmoid() -> Trial:
    return at_kinks_and_beyond(nn.Sigmoid())


@case
def tanh() -> Trial:
    return at_kinks_and_beyond(nn.Tanh())


@case
def leaky_relu() -> Trial:
    return at_kinks_and_beyond(nn.LeakyReLU())


@case
def leaky_relu_with_a_slope() -> Trial:
    return at_kinks_and_beyond(nn.LeakyReLU(-1.5))


@case
def prelu() -> Trial:
    return at_kinks_and_beyond(nn.PReLU())


@case
def prelu_by_channel() -> Trial:
    layer = nn.PReLU(3)
    nn.init.normal_(layer.weight)
    return at_kinks_and_beyond(layer)


@case
def elu() -> Trial:
    return at_kinks_and_beyond(nn.ELU())


@case
def elu_with_alpha() -> Trial:
    return at_kinks_and_beyond(nn.ELU(0.3))


@case
def selu() -> Trial:
    return at_kinks_and_beyond(nn.SELU())


@case
def gelu() -> Trial:
    return at_kinks_and_beyond(nn.GELU())


@case
def gelu_tanh() -> Trial:
    return at_kinks_and_beyond(nn.GELU(approximate="tanh"))


@case
def silu() -> Trial:
    return at_kinks_and_beyond(nn.SiLU())


@case
def mish() -> Trial:
    return at_kinks_and_beyond(nn.Mish())


@case
def softplus() -> Trial:
    return at_kinks_and_beyond(nn.Softplus())


@case
def softplus_with_every_option() -> Trial:
    return at_kinks_and_beyond(nn.Softplus(beta=0.5, threshold=1.5))


@case
def hardswish() -> Trial:
    return at_kinks_and_beyond(nn.Hardswish())


@case
def glu() -> Trial:
    return at_kinks_and_beyond(nn.GLU())


@case
def glu_over_the_first_axis() -> Trial:
    return at_kinks_and_beyond(nn.GLU(0))
