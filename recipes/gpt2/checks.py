"""Looking at the model during training: validation loss at even intervals, and samples at snapshots."""

from collections.abc import Sequence
from typing import Any

import torch
from transformers import GPT2LMHeadModel

from ..sampling.inspection import Inspection, tell_sample
from ..scoring.quick import QUICK_CHECK_BYTES
from ..storage import atomic
from .causal import CausalModel
from .checkpoints import Checkpoints, kept_step
from .plan import Plan

Check = dict[str, Any]


def snapshot_steps(steps: int) -> list[int]:
    """0, 10, 50, 100, 500 and so on, and the last."""
    spaced = (lead * 10**power for power in range(1, 10) for lead in (1, 5))
    return [0, *(step for step in spaced if step < steps), steps]


def check_steps(plan: Plan) -> set[int]:
    """A short run gets fewer even checks, so that they never read more text than half of what it trains on."""
    corpus = plan.material.corpus
    read = min(corpus.bytes("validation"), QUICK_CHECK_BYTES["validation"]) if corpus.has("validation") else 1
    checks = min(plan.settings.train.checks, int(plan.steps * plan.bytes_per_step / 2 / read))
    return {*snapshot_steps(plan.steps), *(plan.steps * number // checks for number in range(checks))}


class Checker:
    def __init__(self, network: GPT2LMHeadModel, plan: Plan, dtype: torch.dtype, checkpoints: Checkpoints) -> None:
        self._plan, self._checkpoints = plan, checkpoints
        self._model = CausalModel(network, plan.material.tokenizer, dtype)
        self._inspection = Inspection(plan.material, plan.settings.sample)

    def check(self, step: int, seconds: float, loss: float | None, earlier: Sequence[Check]) -> Check:
        """Saves the model too, if this is a snapshot or the best so far."""
        plan, model = self._plan, self._model
        model.network.eval()
        check: Check = {
            "step": step,
            "seconds": seconds,
            "flops": step * plan.flops_per_step,
            "bytes": round(step * plan.bytes_per_step),
            "loss": loss,
            **self._inspection.validate(model),
        }
        if step in snapshot_steps(plan.steps):
            check |= self._inspection.sample(model, plan.settings.train.seed)
            tell_sample(check)
        if "samples" in check or (check["validation_nll"] is not None and kept_step([*earlier, check]) == step):
            with atomic(self._checkpoints.model(step)) as draft:
                model.network.save_pretrained(draft)
                model.tokenizer.save(draft, model.window)
        return check
