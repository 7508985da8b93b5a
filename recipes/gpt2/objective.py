"""What `Trainer` runs: the batches of each step, and a module that turns one into a loss."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from transformers import GPT2Model

from .forward import hidden_states
from .loss import summed_nll
from .plan import Plan
from .ranks import process_count, rank
from .rows import IGNORED, batch


class Objective(torch.nn.Module):
    """The output layer is tied to the embeddings, so `body` holds every weight of the model."""

    def __init__(self, body: GPT2Model, dtype: torch.dtype, dropout: float) -> None:
        super().__init__()
        self.body, self.compute_dtype, self.dropout = body, dtype, dropout

    def forward(self, inputs: Tensor, targets: Tensor, weight: float) -> dict[str, Tensor]:
        hidden = hidden_states(self.body, inputs, self.compute_dtype, self.dropout)
        return {"loss": summed_nll(hidden, self.body.wte.weight, targets.flatten()) * weight}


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
