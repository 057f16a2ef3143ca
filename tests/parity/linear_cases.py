from torch import nn
from trial import Trial, case, differentiate, randn


@case
def linear() -> Trial:
    return differentiate(nn.Linear(37, 19), randn(11, 37))


@case
def linear_without_bias_over_two_batch_axes() -> Trial:
    return differentiate(nn.Linear(5, 3, bias=False), randn(4, 2, 5))


@case
def linear_function_of_a_vector() -> Trial:
    return differentiate(nn.functional.linear, randn(5), randn(3, 5), randn(3))


# The two libraries draw different masks, so these are the settings in which the mask is certain.
@case
def dropout_in_evaluation() -> Trial:
    return differentiate(nn.Dropout(0.3).eval(), randn(3, 5))


@case
def dropout_of_everything() -> Trial:
    return differentiate(nn.Dropout(1), randn(3, 5))
