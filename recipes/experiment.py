"""The part of pretraining that needs torch: fix the plan, train it, and judge the model that is kept."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from transformers import GPT2LMHeadModel

from ..configs.errors import UserError
from ..configs.load import changed
from ..configs.schema import Settings
from .assess import assess, evidence, real_evidence
from .baselines import baselines
from .corpus.material import Material
from .deliver import deliver, stand_alone
from .figures import duration
from .gpt2.causal import is_plain_gpt2, load_causal
from .gpt2.checkpoints import Checkpoints, kept_step
from .gpt2.checks import snapshot_steps
from .gpt2.hardware import find_hardware
from .gpt2.plan import Plan, draft_plan
from .gpt2.ranks import from_first_rank
from .gpt2.training import time_step, train
from .load import existing_tokenizer, locate
from .progress import listener
from .runs import GPT2_SECTIONS, Run, command_line
from .scoring import metric


class Experiment:
    def __init__(self, run: Run, settings: Settings, material: Material) -> None:
        self._run, self._asked, self._material = run, settings, material
        self._checkpoints = Checkpoints(run.folder / "checkpoints")
        self._base = _base_model(settings)
        if self._base:
            config = self._base.config
            shape = {"layers": config.n_layer, "heads": config.n_head, "width": config.n_embd}
            shape["context_tokens"] = config.n_positions
            settings = changed(settings, {f"model.{key}": value for key, value in shape.items()})
        # A run that has begun keeps its steps, however fast the machine is today.
        begun = run.settings and changed(run.settings, {"train.report_to": settings.train.report_to})
        draft = draft_plan(begun or settings, material)
        self._seconds_per_step = time_step(draft, self._base)
        self.plan = draft.with_steps(draft.budget_steps(self._seconds_per_step))

    def train(self) -> dict[str, Any]:
        damaged = self._checkpoints.restore()
        plan, done = self.plan, self._checkpoints.latest()["step"]
        if damaged:
            listener().note(f"Damaged or incomplete: {', '.join(damaged)}. Training goes back to step {done:,}.")
        listener().note(
            f"{plan.size.parameters:,} parameters · {plan.steps:,} steps · {plan.steps * plan.tokens_per_step:,} tokens"
            f" · {plan.steps * plan.epochs_per_step:.2f} epochs\n"
            f"Expect about {duration((plan.steps - done) * self._seconds_per_step)} of training on "
            f"{find_hardware(plan.settings.train)}" + (f", resuming at step {done:,}." if done else ".")
        )
        from_first_rank((plan.settings, self._checkpoints), plan.settings.train.device)
        return train(plan, self._base, self._checkpoints)

    def conclude(self, name: str, progress: dict[str, Any]) -> None:
        plan, material, checks = self.plan, self._material, progress["checks"]
        settings, hardware, kept = plan.settings, find_hardware(plan.settings.train), kept_step(checks)
        # Reloaded from disk in float32, so that what is scored is what users get.
        model = load_causal(self._checkpoints.model(kept), hardware.device)
        result, scored = assess(model, material, settings, metric.compute)
        for check in checks:
            if "samples" in check:
                check["evidence"] = evidence(check["samples"], material)
        result |= baselines(material, scored) | {
            "name": name,
            "model": "gpt2",
            "tokenizer": settings.train.init_from or settings.tokenizer,
            "steps": plan.steps,
            "kept_step": kept,
            "validation_nll": next(check["validation_nll"] for check in checks if check["step"] == kept),
            "train_seconds": progress["seconds"],
            "tokens_seen": plan.steps * plan.tokens_per_step,
            "flops": plan.steps * plan.flops_per_step,
            "text_bytes": round(plan.steps * plan.bytes_per_step),
            "epochs": plan.steps * plan.epochs_per_step,
            "embedding_parameters": plan.size.embedding_parameters,
            "other_parameters": plan.size.other_parameters,
            "context_tokens": settings.model.context_tokens,
            "context_bytes": round(settings.model.context_tokens * material.bytes_per_token),
            "waste": plan.waste,
            "hardware": str(hardware),
            "checks": checks,
            "held_out_evidence": real_evidence(material, settings.sample.characters),
            "command": command_line("pretrain", self._asked, (*GPT2_SECTIONS, "tokenizer")),
            "hub_id": None,
        }
        result["notes"] += result["baseline_details"]["notes"]
        for step in snapshot_steps(plan.steps):
            if self._checkpoints.model(step).is_dir():
                stand_alone(self._checkpoints.model(step), self._run, result, material, step)
        deliver(self._run, result, scored, material, partial(shutil.copytree, self._checkpoints.model(kept)))
        self._checkpoints.prune(snapshot_steps(plan.steps))


def assist(plan: Plan, checkpoints: Checkpoints) -> None:
    """What every rank but the first does."""
    train(plan, _base_model(plan.settings), checkpoints)


def _base_model(settings: Settings) -> GPT2LMHeadModel | None:
    if not (name := settings.train.init_from):
        return None
    place = locate(name)
    is_neural = isinstance(place, str) or Path(place, "config.json").is_file()
    network = load_causal(place, find_hardware(settings.train).device).network if is_neural else None
    if not network or not is_plain_gpt2(network) or not network.config.tie_word_embeddings:
        raise UserError(f"--init-from takes a GPT-2, and {name} is not one.")
    # Documents are packed with only an end marker between them, so from here on that is what starts one too.
    marker = existing_tokenizer(name).end_id
    for config in (network.config, network.generation_config):
        config.bos_token_id = config.eos_token_id = config.pad_token_id = marker
    return network  # type: ignore[no-any-return]
