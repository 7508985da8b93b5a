"""A network's training: time it, plan it, and run it from the start or from its last whole checkpoint."""

import copy
import math
import tempfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from transformers import TrainerCallback

from lmlab.configs.errors import Interrupted, UserError
from lmlab.configs.load import changed, filled
from lmlab.configs.record import Record
from lmlab.configs.schema import Settings
from lmlab.configs.system import machine

from ..base.formatting import duration
from ..base.storage import cached_record
from ..causal.edits import trains_as_tuned
from ..causal.hardware import Hardware, find_hardware, for_device
from ..causal.model import context_of, shape_of
from ..corpus.tokenized import TokenizedCorpus
from ..gpt2.start import embed_by_neighbours, mark_up, new_model, predict_frequencies
from ..progress import listener
from .budget import plan_budget
from .checkpoints import Checkpoints, Progress
from .checks import Checker
from .monitor import Monitor, Stopwatch
from .plan import Plan
from .ranks import Mailbox, process_count, rank, tell_ranks
from .sizing import context_from_bytes
from .trainer import run_trainer

_LONGEST_KEPT, _LONGEST_CONTINUED = 256, 1024  # tokens of context


class _Speed(Record):
    seconds: float


@dataclass(frozen=True)
class Job:
    """A plan, and the model that it starts from if that is not a new one. Under a launcher, every rank runs it."""

    plan: Plan
    base: Any = None

    @classmethod
    def planned(cls, asked: Settings, data: TokenizedCorpus, begun: Settings | None, base: Any) -> "Job":
        """A run that has `begun` keeps its own plan, however fast the machine is today."""
        settings = changed(begun, {"train.report_to": asked.train.report_to}) if begun else asked
        settings = _fitted_to(base, settings, data) if base else settings
        # Sparse steps adapt embeddings to another text less well than AdamW does, and harm those of GPT-2 itself.
        settings = filled(settings, for_device(settings) | ({"train.softmax_tokens": 0} if base else {}))
        job = cls(plan_budget(settings, data, lambda draft: cls(draft, base).seconds_per_step()), base)
        job._require_memory()
        return job

    @cached_property
    def hardware(self) -> Hardware:
        return find_hardware(self.plan.settings.train)

    def _require_memory(self) -> None:
        train, shape, limit = self.plan.settings.train, self.plan.shape, self.hardware.memory_bytes
        rows = -(-self.plan.batch_rows // (train.accumulation * process_count()))
        if (needed := shape.training_bytes(rows, whole_logits=not self.plan.is_tuned)) > limit:
            raise UserError(
                f"Training {shape.parameters:,} parameters at this batch needs over {needed / 1e9:,.1f} GB, and this "
                f"process may use {limit / 1e9:,.1f} GB. Shrink the model, or raise train.accumulation."
            )

    def seconds_per_step(self, carefully: bool = True) -> float:
        """Measured once on each machine, and remembered."""
        self._require_memory()
        train, shape = self.plan.settings.train, self.plan.shape
        work = train.model_dump(include={"batch_rows", "accumulation", "optimizer", "packing", "pairs"})
        key = [machine(), str(self.hardware), process_count(), asdict(shape), work, carefully, self.plan.is_tuned]
        return cached_record(_Speed, key, lambda: _Speed(seconds=self._time_steps(1.2 if carefully else 0.1))).seconds

    def seconds(self) -> float:
        """For all of the plan's steps."""
        return self.plan.steps * self.seconds_per_step(carefully=self.plan.steps > 300)

    def _time_steps(self, seconds: float) -> float:
        """On a model that is thrown away."""
        self._tell_ranks(None)
        plan = self.plan.with_steps(self.plan.settings.train.steps or 1000)
        endless = replace(plan, settings=changed(plan.settings, {"train.steps": 10**6, "train.report_to": "none"}))
        stopwatch = Stopwatch(seconds, self.hardware.device)
        Job(endless, self.base).train_unchecked(self._network(), stopwatch)
        return stopwatch.seconds_per_step

    def train_unchecked(self, network: Any, callback: TrainerCallback) -> None:
        """With no checks and no checkpoints."""
        with tempfile.TemporaryDirectory() as scratch:
            run_trainer(self.plan, self.hardware, network, callback, Checkpoints(Path(scratch)), 0)

    def train(self, checkpoints: Checkpoints) -> Progress:
        """Return the progress at the last step. Raises `Interrupted`, after saving, on Ctrl-C or SIGTERM."""
        if not rank():
            self._announce(checkpoints)
        self._tell_ranks(checkpoints)
        plan, progress = self.plan, checkpoints.latest()
        if progress.step == plan.steps:
            return progress
        network = self._network() if progress.step else self.starting_network()
        checker = None if rank() else Checker(network, plan, self.hardware.dtype, checkpoints)
        with listener().task("Training", plan.steps, progress.step) as advance:
            monitor = Monitor(plan, checkpoints, progress, checker, advance)
            with monitor.stopping_on_signals():
                run_trainer(self.plan, self.hardware, network, monitor, checkpoints, progress.step)
        if progress.step < plan.steps or monitor.signalled:
            raise Interrupted(
                f"Stopped and saved at step {progress.step:,} of {plan.steps:,}. The same command resumes."
            )
        return progress

    def _announce(self, checkpoints: Checkpoints) -> None:
        plan, damaged, done = self.plan, checkpoints.restore(), checkpoints.latest().step
        if damaged:
            listener().note(f"Damaged or incomplete: {', '.join(damaged)}. Training goes back to step {done:,}.")
        for note in plan.notes:
            listener().note(note.text)
        listener().note(
            f"{plan}\nExpect about {duration(self.seconds() * (1 - done / plan.steps))} of training on {self.hardware}"
            + (f", resuming at step {done:,}." if done else ".")
        )

    def _tell_ranks(self, checkpoints: Checkpoints | None) -> None:
        if not rank():
            tell_ranks((self.plan.settings, self.plan.data, checkpoints))

    def starting_network(self) -> Any:
        network, stream = self._network(), self.plan.data.stream
        if not self.base:
            embed_by_neighbours(network, stream.ids)
            if self.plan.shape.softmax_tokens:
                predict_frequencies(network, stream.counts(self.plan.shape.vocabulary))
        return network

    def _network(self) -> Any:
        plan = self.plan
        network = copy.deepcopy(self.base) or new_model(plan.shape, plan.data.tokenizer, plan.settings.train.seed)
        if not plan.is_tuned and not self.base:
            network.set_attn_implementation("eager")  # which is the one that people read and edit
        mark_up(
            network,
            plan.data.tokenizer,
            context_of(network) if plan.settings.train.init_from else plan.shape.context_tokens,
        )
        return network


def _fitted_to(network: Any, settings: Settings, data: TokenizedCorpus) -> Settings:
    """A given model's own context is kept only if it is short: a config's default may be many thousands of tokens."""
    longest, is_continued = context_of(network), settings.train.init_from
    context = context_from_bytes(settings, data) or settings.model.context_tokens
    if is_continued or (longest <= _LONGEST_KEPT and not context):
        context = min(longest, _LONGEST_CONTINUED)
    is_tuned = bool(is_continued) and not settings.model.fingerprint and trains_as_tuned(network)
    bounded = {"model.context_tokens": context and min(context, longest)}
    return changed(
        settings, shape_of(network, is_tuned) | bounded | ({} if is_continued else {"model.context_bytes": None})
    )


def assist(load_data: Callable[[], TokenizedCorpus], load_base: Callable[[TokenizedCorpus], Any]) -> None:
    """What every rank but the first does: time some steps with it, and then train with it."""
    job = None
    for settings, data, checkpoints in iter(Mailbox(0).receive, None):
        if not job:
            data = data if data.corpus.folder.is_dir() else load_data()  # another machine may have its own cache
            job = Job(Plan(settings, data), load_base(data))
        job = Job(replace(job.plan, settings=settings), job.base)
        if checkpoints:
            job.train(checkpoints)
            return
        job._time_steps(math.inf)  # until the first rank stops
