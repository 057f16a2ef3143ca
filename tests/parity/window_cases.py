from torch import nn
from trial import Trial, case, differentiate, randn


@case
def conv1d() -> Trial:
    return differentiate(nn.Conv1d(4, 6, 3, stride=2, padding=2, dilation=2, groups=2), randn(3, 4, 11))


@case
def conv1d_unbatched_and_circular() -> Trial:
    return differentiate(nn.Conv1d(2, 3, 4, padding=2, padding_mode="circular"), randn(2, 7))


@case
def conv2d() -> Trial:
    return differentiate(nn.Conv2d(3, 5, 3), randn(2, 3, 7, 6))


@case
def conv2d_with_every_option() -> Trial:
    return differentiate(nn.Conv2d(6, 9, (2, 3), (2, 1), (1, 2), (3, 2), 3, bias=False), randn(2, 6, 9, 8))


@case
def conv2d_same() -> Trial:
    return differentiate(nn.Conv2d(2, 3, (3, 5), padding="same", dilation=(2, 1)), randn(2, 2, 5, 6))


@case
def conv2d_same_reflected_and_even() -> Trial:
    return differentiate(nn.Conv2d(2, 3, (4, 2), padding="same", padding_mode="reflect"), randn(2, 5, 6))


@case
def conv_transpose1d() -> Trial:
    return differentiate(nn.ConvTranspose1d(4, 6, 3, 3, 2, 1, 2, dilation=2), randn(3, 4, 7))


@case
def conv_transpose2d() -> Trial:
    return differentiate(nn.ConvTranspose2d(3, 2, (2, 3), bias=False), randn(3, 4, 5))


@case
def conv_transpose2d_with_every_option() -> Trial:
    return differentiate(nn.ConvTranspose2d(4, 6, (3, 2), (2, 1), (3, 1), 1, 2, True, (1, 3)), randn(2, 4, 5, 4))


@case
def max_pool1d() -> Trial:
    return differentiate(nn.MaxPool1d(3, 2, 1, 2, ceil_mode=True), randn(2, 3, 12))


@case
def max_pool2d() -> Trial:
    return differentiate(nn.MaxPool2d(2), randn(3, 7, 6))


@case
def max_pool2d_with_every_option() -> Trial:
    return differentiate(nn.MaxPool2d((3, 2), (2, 3), 1, (2, 1), ceil_mode=True), randn(2, 3, 10, 8))


@case
def avg_pool1d() -> Trial:
    return differentiate(nn.AvgPool1d(3, 2, 1, ceil_mode=True), randn(2, 3, 10))


@case
def avg_pool2d() -> Trial:
    return differentiate(nn.AvgPool2d((2, 3)), randn(2, 3, 7, 8))


@case
def avg_pool2d_without_padding_counted() -> Trial:
    return differentiate(nn.AvgPool2d((3, 4), (2, 3), (1, 2), True, False), randn(2, 3, 8, 7))


@case
def avg_pool2d_with_a_divisor() -> Trial:
    return differentiate(nn.AvgPool2d(2, padding=1, divisor_override=3), randn(3, 5, 4))


@case
def adaptive_max_pool1d() -> Trial:
    return differentiate(nn.AdaptiveMaxPool1d(4), randn(2, 3, 11))


@case
def adaptive_max_pool2d() -> Trial:
    return differentiate(nn.AdaptiveMaxPool2d((3, 7)), randn(2, 3, 8, 5))


@case
def adaptive_avg_pool1d() -> Trial:
    return differentiate(nn.AdaptiveAvgPool1d(3), randn(2, 12))


@case
def adaptive_avg_pool2d() -> Trial:
    return differentiate(nn.AdaptiveAvgPool2d((5, 3)), randn(2, 3, 4, 11))


@case
def global_avg_pool2d() -> Trial:
    return differentiate(nn.AdaptiveAvgPool2d(1), randn(2, 3, 4, 5))
