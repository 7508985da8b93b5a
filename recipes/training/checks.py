"""Looking at the model during training: validation loss at even intervals, and samples at snapshots."""

from typing import Any

import torch

from ..base.storage import atomic
from ..causal.model import CausalModel
from ..sampling.inspection import Inspection, tell_sample
from ..scoring.quick import QUICK_CHECK_BYTES
from .checkpoints import Checkpoints, Progress
from .plan import Plan

_MOST_CHECKS = 10
_CHECKING_SHARE = 0.02  # of the FLOPs


def snapshot_steps(plan: Plan) -> list[int]:
    """0, 10, 50, 100, 500 and so on, and the last. A brief run has only that."""
    spaced = [0, *(lead * 10**power for power in range(1, 10) for lead in (1, 5))]
    return [*(step for step in spaced if step < plan.steps and plan.settings.train.checks != 0), plan.steps]


def check_steps(plan: Plan) -> set[int]:
    """A short run gets fewer even checks, so that they cost a small share of what it trains on."""
    read = min(plan.data.corpus.bytes(plan.data.corpus.held_out), QUICK_CHECK_BYTES["validation"])
    if (asked := plan.settings.train.checks) is not None:  # bounded so that checks read less than training does
        checks = min(asked, int(plan.steps * plan.bytes_per_step / 2 / read))
    else:
        checks = min(_MOST_CHECKS, int(_CHECKING_SHARE * plan.flops / plan.flops_to_score(read)))
    return {*snapshot_steps(plan), *(plan.steps * number // checks for number in range(checks))}


class Checker:
    def __init__(self, network: Any, plan: Plan, dtype: torch.dtype, checkpoints: Checkpoints) -> None:
        self._plan, self._checkpoints = plan, checkpoints
        self._model = CausalModel(network, plan.data.tokenizer, dtype, plan.is_tuned)
        self._inspection = Inspection(plan.data, plan.settings.sample)

    def check(self, progress: Progress, loss: float | None) -> None:
        """Add a check to `progress`. Saves the model too, if this is a snapshot or the best so far."""
        plan, model, step = self._plan, self._model, progress.step
        model.network.eval()
        seed = plan.settings.train.seed if step in snapshot_steps(plan) else None
        check = self._inspection.check(model, step, seed)
        check.seconds, check.loss = progress.seconds, loss
        check.flops, check.bytes = step * plan.flops_per_step, round(step * plan.bytes_per_step)
        progress.checks.append(check)
        tell_sample(check)
        if check.samples or progress.kept is check:
            with atomic(self._checkpoints.model(check)) as draft:
                model.network.save_pretrained(draft)
                model.tokenizer.save(draft, model.window, plan.data.chat)
