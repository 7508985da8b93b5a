"""Looking at the model during training: validation loss at even intervals, and samples at snapshots."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from transformers import GPT2LMHeadModel

from ..progress import listener
from ..sampling.evidence import draw_samples, sample_prompt
from ..sampling.generate import prompt_for
from ..scoring.score import QuickCheck
from ..storage import atomic
from .causal import CausalModel
from .checkpoints import Checkpoints
from .plan import Plan

Check = dict[str, Any]


def snapshot_steps(steps: int) -> list[int]:
    """0, 10, 50, 100, 500 and so on, and the last."""
    spaced = (lead * 10**power for power in range(1, 10) for lead in (1, 5))
    return [0, *(step for step in spaced if step < steps), steps]


def check_steps(plan: Plan) -> set[int]:
    checks = plan.settings.train.checks
    return {*snapshot_steps(plan.steps), *(plan.steps * number // checks for number in range(checks))}


def kept_step(checks: Sequence[Check]) -> int:
    """The best on validation; with no validation text, the last."""
    return int(min(reversed(checks), key=lambda check: check["validation_nll"] or math.inf)["step"])


class Checker:
    def __init__(self, network: GPT2LMHeadModel, plan: Plan, dtype: torch.dtype, checkpoints: Checkpoints) -> None:
        material = plan.material
        self._plan, self._checkpoints = plan, checkpoints
        self._model = CausalModel(network, material.tokenizer, dtype)
        self._validation = QuickCheck.of(material, "validation") if material.corpus.has("validation") else None
        self._train = QuickCheck.of(material, "train")
        self._prompt = prompt_for(self._model, sample_prompt(material, plan.settings.sample.prompt))

    def check(self, step: int, seconds: float, loss: float | None, earlier: Sequence[Check]) -> Check:
        """Saves the model too, if this is a snapshot or the best so far."""
        plan, model = self._plan, self._model
        model.network.eval()
        nll, bits = self._validation.run(model) if self._validation else (None, None)
        check: Check = {
            "step": step,
            "seconds": seconds,
            "flops": step * plan.flops_per_step,
            "bytes": round(step * plan.bytes_per_step),
            "loss": loss,
            "validation_nll": nll,
            "validation_bits_per_byte": bits,
        }
        if step in snapshot_steps(plan.steps):
            samples = draw_samples(model, self._prompt, plan.settings.sample.characters, plan.settings.train.seed)
            check |= {"train_bits_per_byte": self._train.run(model)[1], "prompt": self._prompt, "samples": samples}
            heading = f"Step {step:,}" + (f", {bits:.3f} bits per byte" if bits else "")
            listener().sample(heading, self._prompt, samples[0])
        if "samples" in check or (nll is not None and kept_step([*earlier, check]) == step):
            with atomic(self._checkpoints.model(step)) as draft:
                model.network.save_pretrained(draft)
                model.tokenizer.save(draft)
        return check
