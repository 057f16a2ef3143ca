from collections.abc import Callable
from typing import Any

from torch import optim
from torch.optim import lr_scheduler as schedulers
from training import Training
from trial import Trial, case


def train_with(make: Callable[..., schedulers.LRScheduler], *arguments: Any, **options: Any) -> Trial:
    run = Training()
    optimizer = optim.SGD(run.model.parameters(), lr=0.2)
    scheduler = make(optimizer, *arguments, **options)
    takes_loss = isinstance(scheduler, schedulers.ReduceLROnPlateau)
    return run.train(optimizer, after=scheduler.step if takes_loss else lambda loss: scheduler.step())


@case
def linear_lr() -> Trial:
    return train_with(schedulers.LinearLR)


@case
def linear_lr_with_every_option() -> Trial:
    return train_with(schedulers.LinearLR, start_factor=0.9, end_factor=0.2, total_iters=13)


@case
def step_lr() -> Trial:
    return train_with(schedulers.StepLR, 7)


@case
def step_lr_with_gamma() -> Trial:
    return train_with(schedulers.StepLR, 3, gamma=0.6)


@case
def exponential_lr() -> Trial:
    return train_with(schedulers.ExponentialLR, 0.9)


@case
def cosine_annealing_lr() -> Trial:
    return train_with(schedulers.CosineAnnealingLR, 13, eta_min=0.03)


@case
def one_cycle_lr() -> Trial:
    return train_with(schedulers.OneCycleLR, 0.2, 20, cycle_momentum=False)


@case
def one_cycle_lr_with_every_option() -> Trial:
    options = {"pct_start": 0.27, "anneal_strategy": "linear", "div_factor": 5, "final_div_factor": 7}
    return train_with(schedulers.OneCycleLR, 0.2, 21, cycle_momentum=False, three_phase=True, **options)


@case
def warmup_cosine() -> Trial:
    def make(optimizer: optim.Optimizer) -> schedulers.LRScheduler:
        rise = schedulers.LinearLR(optimizer, start_factor=1 / 5, total_iters=4)
        fall = schedulers.CosineAnnealingLR(optimizer, 15, eta_min=0.03)
        return schedulers.SequentialLR(optimizer, [rise, fall], [4])

    return train_with(make)


@case
def sequential_lr() -> Trial:
    def make(optimizer: optim.Optimizer) -> schedulers.LRScheduler:
        parts = [
            schedulers.LinearLR(optimizer),
            schedulers.ExponentialLR(optimizer, 0.9),
            schedulers.StepLR(optimizer, 3),
        ]
        return schedulers.SequentialLR(optimizer, parts, [4, 11])

    return train_with(make)


@case
def chained_lr() -> Trial:
    def make(optimizer: optim.Optimizer) -> schedulers.LRScheduler:
        return schedulers.ChainedScheduler([schedulers.LinearLR(optimizer), schedulers.ExponentialLR(optimizer, 0.9)])

    return train_with(make)


@case
def reduce_lr_on_plateau() -> Trial:
    return train_with(schedulers.ReduceLROnPlateau, patience=1)


@case
def reduce_lr_on_plateau_with_every_option() -> Trial:
    options = {"threshold": 0.05, "threshold_mode": "abs", "cooldown": 2, "min_lr": 0.04, "eps": 0.02}
    return train_with(schedulers.ReduceLROnPlateau, mode="max", factor=0.5, patience=1, **options)
