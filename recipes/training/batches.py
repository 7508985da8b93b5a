"""The batches that `Trainer` is given."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..base.model import IGNORED
from .plan import Plan
from .ranks import process_count, rank
from .rows import Table, batch


@dataclass(frozen=True)
class Batches:
    """This rank's share of every step from `first_step` on. To `Trainer`, the whole run is one epoch."""

    plan: Plan
    first_step: int = 0

    def __len__(self) -> int:
        return self.plan.steps * self.plan.settings.train.accumulation

    def __iter__(self) -> Iterator[dict[str, Table | float]]:
        train = self.plan.settings.train
        parts = train.accumulation * process_count()
        for step in range(self.first_step, self.plan.steps):
            inputs, targets = batch(self.plan.rows, step * train.batch_rows, train.batch_rows)
            trained = targets != IGNORED
            length = np.flatnonzero(trained.any(axis=0))[-1] + 1
            # Trainer averages over the parts, however many targets each has. This makes it a mean over targets.
            weight = parts / int(trained.sum())
            for part in range(rank(), parts, process_count()):
                rows = slice(part, None, parts)
                yield {"inputs": inputs[rows, :length], "targets": targets[rows, :length], "weight": weight}
