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


def warmed_up(module: nn.Module, *shape: int) -> nn.Module:
    """With running statistics that are not the initial ones."""
    for _ in range(2):
        module(3 * randn(*shape) + 1)
    return with_random_weights(module)


@case
def batch_norm1d() -> Trial:
    return differentiate(warmed_up(nn.BatchNorm1d(5), 7, 5), randn(9, 5))


@case
def batch_norm1d_with_a_cumulative_average() -> Trial:
    return differentiate(warmed_up(nn.BatchNorm1d(5, 0.1, None, affine=False), 7, 5), randn(3, 5, 4))


@case
def batch_norm2d() -> Trial:
    return differentiate(warmed_up(nn.BatchNorm2d(3, momentum=0.3), 2, 3, 4, 5), randn(2, 3, 5, 7))


@case
def batch_norm2d_in_evaluation() -> Trial:
    return differentiate(warmed_up(nn.BatchNorm2d(3), 2, 3, 4, 5).eval(), randn(2, 3, 5, 7))


@case
def batch_norm2d_without_running_statistics() -> Trial:
    return differentiate(with_random_weights(nn.BatchNorm2d(3, track_running_stats=False)).eval(), randn(2, 3, 5, 7))


@case
def group_norm() -> Trial:
    return differentiate(with_random_weights(nn.GroupNorm(2, 6)), randn(3, 6, 5, 4))


@case
def group_norm_without_weights() -> Trial:
    return differentiate(nn.GroupNorm(3, 12, eps=0.1, affine=False), randn(5, 12))
