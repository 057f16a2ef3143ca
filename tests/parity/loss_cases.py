from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from trial import Trial, case, differentiate, randn


def for_each_reduction(loss: Callable[..., Tensor], **options: Any) -> Callable[..., list[Tensor]]:
    return lambda *inputs: [loss(*inputs, reduction=reduction, **options) for reduction in ("mean", "sum", "none")]


@case
def cross_entropy() -> Trial:
    return differentiate(functional.cross_entropy, randn(13, 21), torch.randint(21, [13]))


@case
def cross_entropy_with_every_option() -> Trial:
    loss = for_each_reduction(functional.cross_entropy, ignore_index=2, label_smoothing=0.2)
    return differentiate(loss, randn(6, 5, 3), torch.randint(5, [6, 3]), torch.rand(5) + 0.5)


@case
def mse_loss() -> Trial:
    return differentiate(for_each_reduction(functional.mse_loss), randn(3, 7), randn(3, 7))
