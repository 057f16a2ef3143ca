import dataclasses
import math
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
from torch import nn, optim
from training import Training
from trial import Trial, case, float64_case


def train(make: Callable[..., optim.Optimizer], **options: Any) -> Trial:
    run = Training()
    return run.train(make(run.model.parameters(), **options))


def train_muon(**options: Any) -> Trial:
    run = Training()
    return run.train(optim.Muon([run.model.hidden.weight, run.model.head.weight], **options))


def train_muon_unrounded(**options: Any) -> Trial:
    """PyTorch's Muon always iterates in bfloat16, whose rounding would hide a small mistake in the rule."""
    with mock.patch.object(torch.Tensor, "bfloat16", torch.Tensor.clone):
        return train_muon(**options)


def train_clipped(max_norm: float, norm_type: float) -> Trial:
    run = Training()

    def clip() -> torch.Tensor:
        return nn.utils.clip_grad_norm_(run.model.parameters(), max_norm, norm_type)

    trial = run.train(optim.SGD(run.model.parameters(), lr=0.2), adjust=clip)
    run.backward(run.x, run.y)
    trial.expected["norm"] = clip()
    return trial


@case
def sgd() -> Trial:
    return train(optim.SGD)


@case
def sgd_with_momentum() -> Trial:
    return train(optim.SGD, lr=0.1, momentum=0.8, dampening=0.3, weight_decay=0.05)


@case
def sgd_nesterov() -> Trial:
    return train(optim.SGD, lr=0.1, momentum=0.7, nesterov=True)


@case
def adam() -> Trial:
    return train(optim.Adam)


@case
def adam_with_every_option() -> Trial:
    return train(optim.Adam, lr=0.03, betas=(0.7, 0.9), eps=1e-3, weight_decay=0.1)


@case
def adamw() -> Trial:
    return train(optim.AdamW)


@case
def adamw_with_groups() -> Trial:
    run = Training()
    groups = [
        {"params": run.model.head.parameters()},
        {"params": run.model.hidden.parameters(), "lr": 0.03 * 0.25, "weight_decay": 0.6},
    ]
    return run.train(optim.AdamW(groups, lr=0.03, betas=(0.7, 0.9), eps=1e-3, weight_decay=0.1))


@case
def rmsprop() -> Trial:
    return train(optim.RMSprop)


@case
def rmsprop_with_every_option() -> Trial:
    return train(optim.RMSprop, lr=0.02, alpha=0.8, eps=1e-3, weight_decay=0.1, momentum=0.6, centered=True)


@case
def adagrad() -> Trial:
    return train(optim.Adagrad)


@case
def adagrad_with_every_option() -> Trial:
    return train(optim.Adagrad, lr=0.2, lr_decay=0.05, weight_decay=0.1, initial_accumulator_value=0.3, eps=1e-2)


@case
def muon() -> Trial:
    return dataclasses.replace(train_muon(), computed_in=torch.bfloat16)


@case
def muon_unrounded() -> Trial:
    return train_muon_unrounded()


@case
def muon_unrounded_with_every_option() -> Trial:
    return train_muon_unrounded(
        lr=0.05,
        weight_decay=0.3,
        momentum=0.8,
        nesterov=False,
        ns_coefficients=(2, -1.5, 0.5),
        eps=0.1,
        ns_steps=3,
        adjust_lr_fn="match_rms_adamw",
    )


@float64_case
def lbfgs() -> Trial:
    return train(optim.LBFGS, lr=0.3, max_iter=2, history_size=5)


@float64_case
def lbfgs_with_limits() -> Trial:
    return train(optim.LBFGS, lr=0.5, max_iter=6, max_eval=3, tolerance_grad=0.03, tolerance_change=1e-3)


@float64_case
def lbfgs_strong_wolfe() -> Trial:
    return train(optim.LBFGS, max_iter=2, max_eval=9, line_search_fn="strong_wolfe")


@float64_case
def lbfgs_strong_wolfe_from_short_steps() -> Trial:
    return train(optim.LBFGS, lr=1e-3, max_iter=1, max_eval=9, line_search_fn="strong_wolfe")


@float64_case
def lbfgs_strong_wolfe_from_long_steps() -> Trial:
    return train(optim.LBFGS, lr=30, max_iter=1, max_eval=6, line_search_fn="strong_wolfe")


@case
def clip_grad_norm() -> Trial:
    return train_clipped(0.4, 2)


@case
def clip_grad_norm_of_another_order() -> Trial:
    return train_clipped(0.5, 1.5)


@case
def clip_grad_norm_of_infinite_order() -> Trial:
    return train_clipped(0.15, math.inf)


@case
def clip_grad_value() -> Trial:
    run = Training()
    optimizer = optim.SGD(run.model.parameters(), lr=0.2)
    return run.train(optimizer, adjust=lambda: nn.utils.clip_grad_value_(run.model.parameters(), 0.05))


@case
def ema() -> Trial:
    run = Training()
    average = optim.swa_utils.AveragedModel(run.model, multi_avg_fn=optim.swa_utils.get_ema_multi_avg_fn(0.8))
    optimizer = optim.SGD(run.model.parameters(), lr=0.2)
    trial = run.train(optimizer, after=lambda loss: average.update_parameters(run.model))
    trial.expected |= average.state_dict()
    return trial
