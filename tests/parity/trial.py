"""PyTorch's half of a parity case. Kindling's half has the same name, in the C++ file next to it.

@case
def linear() -> Trial:
    return differentiate(nn.Linear(5, 3), randn(4, 5))
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn


@dataclass
class Trial:
    """What Kindling is given, and what it must make of that."""

    given: dict[str, Tensor]
    expected: dict[str, Tensor]
    # Only for a case that computes in a narrower dtype than that of its results. It then gets that dtype's tolerance.
    computed_in: torch.dtype | None = None


@dataclass
class Case:
    name: str
    run: Callable[[], Trial]
    dtypes: Sequence[torch.dtype]


CASES: list[Case] = []


def case(run: Callable[[], Trial]) -> Callable[[], Trial]:
    """Adds a case, which is run with each of float32 and float64 as the default dtype."""
    CASES.append(Case(run.__name__, run, [torch.float32, torch.float64]))
    return run


def float64_case(run: Callable[[], Trial]) -> Callable[[], Trial]:
    """Adds a case that amplifies rounding errors too much to be compared in float32."""
    CASES.append(Case(run.__name__, run, [torch.float64]))
    return run


def randn(*shape: int) -> Tensor:
    """An input whose gradient is compared."""
    return torch.randn(shape, requires_grad=True)


def numbered(prefix: str, tensors: Iterable[Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{position}": tensor for position, tensor in enumerate(tensors)}


def state_of(module: nn.Module) -> dict[str, Tensor]:
    return {f"state.{name}": tensor.clone() for name, tensor in module.state_dict().items()}


def flattened(outputs: Any) -> list[Tensor]:
    return [outputs] if isinstance(outputs, Tensor) else [tensor for part in outputs for tensor in flattened(part)]


def differentiate(function: Callable[..., Any], *inputs: Tensor) -> Trial:
    """Calls a module or a function, which returns a tensor or nested tuples of them.

    It expects the outputs, the gradient of every parameter and of every input that requires one, and a module's state
    after the call. The outputs' own gradients are random, so that no error can cancel in a sum.
    """
    module = function if isinstance(function, nn.Module) else nn.Module()
    given = numbered("input", inputs) | state_of(module)
    outputs = flattened(function(*inputs))
    grad_outputs = [torch.randn(output.shape, dtype=output.dtype) for output in outputs]
    total = torch.stack([(output * weight).sum() for output, weight in zip(outputs, grad_outputs, strict=True)]).sum()

    leaves = numbered("input", inputs) | dict(module.named_parameters())
    tracked = {name: leaf for name, leaf in leaves.items() if leaf.requires_grad}
    found = torch.autograd.grad(total, list(tracked.values()), allow_unused=True) if tracked else []
    gradients = {f"grad.{name}": each for name, each in zip(tracked, found, strict=True) if each is not None}
    return Trial(
        given | numbered("grad_output", grad_outputs), numbered("output", outputs) | gradients | state_of(module)
    )
