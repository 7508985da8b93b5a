"""What `Trainer` runs: the batches of each step, and a module that turns one into a loss."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import GPT2Model

from .forward import hidden_states
from .halves import Halves
from .loss import summed_nll
from .plan import Plan
from .ranks import process_count, rank
from .rows import IGNORED, batch


class Objective(torch.nn.Module):
    """The output layer is tied to the embeddings, so `body` holds every weight of the model."""

    def __init__(self, body: GPT2Model, dtype: torch.dtype, dropout: float, halves: Halves) -> None:
        super().__init__()
        self.body, self.compute_dtype, self.dropout, self._halves = body, dtype, dropout, halves
        self._weights = list(body.parameters())

    def forward(self, inputs: Tensor, targets: Tensor, weight: float) -> dict[str, Tensor]:
        if self._halves.count == 1:
            return {"loss": self._nll(inputs, targets, None) * weight}

        def work(half: tuple[Tensor, Tensor, torch.Generator]) -> list[Tensor]:
            nll = self._nll(*half)
            return [nll.detach(), *torch.autograd.grad(nll, self._weights)]

        # Each half drops values by a generator of its own, so that it does not matter which draws first.
        generators = (torch.Generator().manual_seed(seed) for seed in torch.randint(2**62, (2,)).tolist())
        total, *others = self._halves.map(work, list(zip(inputs.chunk(2), targets.chunk(2), generators, strict=False)))
        for other in others:
            torch._foreach_add_(total, other)
        nll: Tensor = _KnownGradients.apply(total[0], total[1:], *self._weights)  # type: ignore[no-untyped-call]
        return {"loss": nll * weight}

    def _nll(self, inputs: Tensor, targets: Tensor, generator: torch.Generator | None) -> Tensor:
        hidden = hidden_states(self.body, inputs, self.compute_dtype, self.dropout, generator)
        return summed_nll(hidden, self.body.wte.weight, targets.flatten())


class _KnownGradients(torch.autograd.Function):
    """Hands gradients that are already computed to the backward pass that `Trainer` starts."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, gradients: list[Tensor], *weights: Tensor) -> Tensor:
        ctx.gradients = gradients
        return value.clone()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None  # with no other owner, autograd keeps them uncopied
        torch._foreach_mul_(gradients, scale)
        return None, None, *gradients


@dataclass(frozen=True)
class Batches:
    """This rank's share of every step from `first_step` on. To `Trainer`, the whole run is one epoch."""

    plan: Plan
    first_step: int = 0

    def __len__(self) -> int:
        return self.plan.steps * self.plan.settings.train.accumulation

    def __iter__(self) -> Iterator[dict[str, Tensor | float]]:
        train = self.plan.settings.train
        parts = train.accumulation * process_count()
        for step in range(self.first_step, self.plan.steps):
            inputs, targets = batch(self.plan.rows, step * train.batch_rows, train.batch_rows)
            trained = targets != IGNORED
            length = np.flatnonzero(trained.any(axis=0))[-1] + 1
            # Trainer averages over the parts, however many targets each has. This makes it a mean over targets.
            weight = parts / int(trained.sum())
            for part in range(rank(), parts, process_count()):
                yield {
                    "inputs": torch.from_numpy(inputs[part::parts, :length]),
                    "targets": torch.from_numpy(targets[part::parts, :length]),
                    "weight": weight,
                }
