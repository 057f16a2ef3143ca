from collections import defaultdict
from collections.abc import Callable

import torch
from torch import Tensor, nn
from trial import Trial, numbered, state_of

STEPS = 20


class Training:
    """A small regression model, and a batch for each step. training.hpp has the same."""

    def __init__(self) -> None:
        self.model = nn.ModuleDict({"hidden": nn.Linear(5, 7), "head": nn.Linear(7, 3)})
        self.x = torch.randn(STEPS, 16, 5)
        self.y = torch.sin(self.x @ torch.randn(5, 3))

    def backward(self, x: Tensor, y: Tensor) -> Tensor:
        """Sets the gradients, and returns the loss."""
        self.model.zero_grad()
        loss = nn.functional.mse_loss(self.model.head(torch.tanh(self.model.hidden(x))), y)
        loss.backward()
        return loss.detach()

    def train(
        self,
        optimizer: torch.optim.Optimizer,
        adjust: Callable[[], object] = lambda: None,
        after: Callable[[float], object] = lambda loss: None,
    ) -> Trial:
        """Takes every step, with a call of `adjust` after each backward pass and of `after` after each step."""
        start = state_of(self.model)
        series: dict[str, list[Tensor]] = defaultdict(list)
        for x, y in zip(self.x, self.y, strict=True):

            def closure(x: Tensor = x, y: Tensor = y) -> Tensor:
                loss = self.backward(x, y)
                adjust()
                return loss

            series["lr"].append(torch.tensor(optimizer.param_groups[0]["lr"], dtype=torch.float64))
            series["loss"].append(optimizer.step(closure))
            after(series["loss"][-1].item())
            for name, weight in self.model.state_dict().items():
                series[f"moved.{name}"].append(weight - start[f"state.{name}"])
        expected = {name: torch.stack(values) for name, values in series.items()}
        return Trial(start | numbered("input", [self.x, self.y]), expected)
