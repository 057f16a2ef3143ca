import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from loss_cases import for_each_reduction
from torch import Tensor
from torch.nn import functional
from trial import Trial, case, differentiate, randn


def variants(loss: Callable[..., Tensor], inputs: list[Tensor], **options: Any) -> Trial:
    """The loss with its defaults, then with the options and each reduction. Tensor options follow the inputs."""

    def losses(*given: Tensor) -> list[Tensor]:
        return [loss(*given[: len(inputs)]), *for_each_reduction(loss, **options)(*given[: len(inputs)])]

    return differentiate(losses, *inputs, *(option for option in options.values() if isinstance(option, Tensor)))


def probabilities(*shape: int) -> Tensor:
    return (0.02 + 0.96 * torch.rand(shape)).requires_grad_()


def halves(*shape: int) -> Tensor:
    """Multiples of 0.5, whose differences fall on kinks."""
    return (torch.randint(-2, 3, shape) / 2).requires_grad_()


@case
def cross_entropy_with_soft_targets() -> Trial:
    targets = torch.randn(6, 5, 3).mul(3).softmax(1).requires_grad_()
    return variants(functional.cross_entropy, [randn(6, 5, 3), targets], weight=torch.rand(5), label_smoothing=0.2)


@case
def nll_loss() -> Trial:
    inputs = [randn(6, 5, 3), torch.randint(5, [6, 3])]
    return variants(functional.nll_loss, inputs, weight=torch.rand(5), ignore_index=2)


@case
def binary_cross_entropy() -> Trial:
    inputs = [probabilities(3, 7), probabilities(3, 7)]
    return variants(functional.binary_cross_entropy, inputs, weight=torch.rand(3, 1))


@case
def binary_cross_entropy_when_certain() -> Trial:
    certain = torch.tensor([0.0, 0, 1, 1], requires_grad=True)
    trial = differentiate(
        partial(functional.binary_cross_entropy, reduction="none"), certain, torch.tensor([0.0, 1] * 2)
    )
    trial.computed_in = torch.float32  # as PyTorch's bound of 1e-12 is
    return trial


@case
def binary_cross_entropy_with_logits() -> Trial:
    inputs = [halves(3, 7).detach().mul(9).requires_grad_(), probabilities(3, 7)]
    loss = functional.binary_cross_entropy_with_logits
    return variants(loss, inputs, weight=torch.rand(3, 1), pos_weight=3 * torch.rand(7))


@case
def l1_loss() -> Trial:
    return variants(functional.l1_loss, [halves(5, 7), halves(5, 7)])


@case
def huber_loss() -> Trial:
    return variants(functional.huber_loss, [halves(5, 7), halves(5, 7)], delta=0.5)


@case
def kl_div() -> Trial:
    def losses(x: Tensor, target: Tensor) -> list[Tensor]:
        return [functional.kl_div(x, target)] + [
            functional.kl_div(x, target, reduction=reduction, log_target=log_target)
            for log_target in (False, True)
            for reduction in ("batchmean", "sum", "none")
        ]

    with warnings.catch_warnings(action="ignore"):  # that the default reduction is not batchmean
        return differentiate(losses, randn(3, 7), probabilities(3, 7))


@case
def cosine_embedding_loss() -> Trial:
    inputs = [randn(12, 5), randn(12, 5), 2 * torch.randint(2, [12]) - 1]
    return variants(functional.cosine_embedding_loss, inputs, margin=-0.2)


@case
def triplet_margin_loss() -> Trial:
    inputs = [randn(12, 5), randn(12, 5), randn(12, 5)]
    return variants(functional.triplet_margin_loss, inputs, margin=0.3, p=3, eps=0.01, swap=True)


@case
def hinge_losses_at_their_kinks() -> Trial:
    def losses(a: Tensor, b: Tensor, c: Tensor, target: Tensor) -> list[Tensor]:
        return [functional.cosine_embedding_loss(a, b, target), functional.triplet_margin_loss(a, a, c, eps=0)]

    rows = (torch.tensor(row, requires_grad=True) for row in ([1.0, 0], [0.0, 2], [1.0, 1]))
    return differentiate(losses, *rows, torch.tensor(-1))
