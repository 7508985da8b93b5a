"""The batches that `Trainer` is given."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..base.model import IGNORED
from .plan import Plan
from .ranks import process_count, rank
from .rows import batch
from .softmax import TokenSampler


@dataclass(frozen=True)
class Batches:
    """This rank's share of every step from `first_step` on. To `Trainer`, the whole run is one epoch."""

    plan: Plan
    first_step: int = 0

    def __len__(self) -> int:
        return self.plan.steps * self.plan.settings.train.accumulation

    def __iter__(self) -> Iterator[dict[str, object]]:
        plan, shape, train = self.plan, self.plan.shape, self.plan.settings.train
        parts = train.accumulation * process_count()
        sampler = None
        if shape.softmax_tokens:
            sampler = TokenSampler(plan.data.stream.counts(shape.vocabulary), shape.softmax_tokens, train.seed)
        before = train.steps_before or 0  # it goes on through the text from where its base stopped
        for step in range(before + self.first_step, before + plan.steps):
            inputs, targets = batch(plan.rows, step * plan.batch_rows, plan.batch_rows)
            trained = targets != IGNORED
            length = np.flatnonzero(trained.any(axis=0))[-1] + 1
            # Trainer averages over the parts, however many targets each has. This makes it a mean over targets.
            shared: dict[str, object] = {"weight": parts / int(trained.sum())}
            if sampler:
                inputs, targets, shared["tokens"], shared["bias"] = sampler.sample(step, inputs, targets)
            for part in range(rank(), parts, process_count()):
                rows = slice(part, None, parts)
                yield {"inputs": inputs[rows, :length], "targets": targets[rows, :length], **shared}
