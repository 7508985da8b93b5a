"""Train a plan through `Trainer`, from the start or from its last whole checkpoint."""

import copy
import math
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from transformers import GPT2LMHeadModel, PrinterCallback, Trainer, TrainerCallback, TrainingArguments
from transformers.utils.logging import disable_progress_bar

from lmlab.configs.errors import Interrupted, UserError
from lmlab.configs.load import changed, filled
from lmlab.configs.record import Record
from lmlab.configs.schema import Settings
from lmlab.configs.system import machine

from ..base.formatting import duration
from ..base.storage import cached_record, writing_to
from ..causal.hardware import Hardware, find_device, find_hardware, keep_freed_memory
from ..causal.model import load_to_continue
from ..corpus.tokenized import TokenizedCorpus
from ..gpt2.embeddings import SparseEmbeddings
from ..gpt2.matmul import onednn_is_faster
from ..gpt2.objective import Objective
from ..gpt2.start import embed_by_neighbours, new_model, predict_frequencies, shape_of
from ..gpt2.threads import step_threads
from ..progress import listener
from .batches import Batches
from .budget import plan_budget
from .checkpoints import Checkpoints, Progress
from .checks import Checker
from .monitor import Monitor, Stopwatch
from .optimizer import MuonWithAdamW, learning_rate_factor
from .plan import Plan
from .ranks import from_first_rank, process_count, rank
from .softmax import FEWEST_DRAWS

_TOKENS_FOR_A_THREAD = 256  # with fewer, a part of the batch is mostly Python, which threads take turns at


class _Speed(Record):
    seconds: float


class _Trainer(Trainer):
    def get_train_dataloader(self) -> Any:
        return self.train_dataset  # already batched, shuffled and shared out

    def floating_point_ops(self, inputs: Any) -> int:
        return 0  # the plan counts them

    def _get_grad_norm(self, model: Any, grad_norm: Any = None) -> Any:
        return grad_norm  # without this, a run that does not clip takes the norm only to log it


class _Arguments(TrainingArguments):
    @property
    def n_gpu(self) -> int:
        return min(int(super().n_gpu), 1)  # more GPUs take a launcher, never DataParallel


@dataclass(frozen=True)
class Job:
    """A plan, and the model that it starts from if that is not a new one. Under a launcher, every rank runs it."""

    plan: Plan
    base: GPT2LMHeadModel | None = None

    @classmethod
    def planned(cls, asked: Settings, data: TokenizedCorpus, begun: Settings | None, base: Path | str | None) -> "Job":
        """A run that has `begun` keeps its own plan, however fast the machine is today."""
        network = load_to_continue(base, asked.train.device) if base else None
        settings = changed(begun, {"train.report_to": asked.train.report_to}) if begun else asked
        settings = changed(settings, shape_of(network)) if network else settings
        job = cls(
            plan_budget(
                filled(settings, for_device(settings)), data, lambda draft: cls(draft, network).seconds_per_step()
            ),
            network,
        )
        job._require_memory()
        return job

    @cached_property
    def hardware(self) -> Hardware:
        return find_hardware(self.plan.settings.train)

    def _require_memory(self) -> None:
        train, shape, limit = self.plan.settings.train, self.plan.shape, self.hardware.memory_bytes
        if (needed := shape.training_bytes(-(-self.plan.batch_rows // (train.accumulation * process_count())))) > limit:
            raise UserError(
                f"Training {shape.parameters:,} parameters at this batch needs over {needed / 1e9:,.1f} GB, and this "
                f"process may use {limit / 1e9:,.1f} GB. Shrink the model, or raise train.accumulation."
            )

    def seconds_per_step(self, carefully: bool = True) -> float:
        """Measured once on each machine, and remembered."""
        self._require_memory()
        train, shape = self.plan.settings.train, self.plan.shape
        work = train.model_dump(include={"batch_rows", "accumulation", "optimizer", "packing", "pairs"})
        key = [machine(), str(self.hardware), process_count(), asdict(shape), work, carefully]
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

    def train_unchecked(self, network: GPT2LMHeadModel, callback: TrainerCallback) -> None:
        """With no checks and no checkpoints."""
        with tempfile.TemporaryDirectory() as scratch:
            self._run(network, callback, Checkpoints(Path(scratch)), 0)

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
                self._run(network, monitor, checkpoints, progress.step)
        if progress.step < plan.steps or monitor.signalled:
            raise Interrupted(
                f"Stopped and saved at step {progress.step:,} of {plan.steps:,}. The same command resumes."
            )
        return progress

    def _announce(self, checkpoints: Checkpoints) -> None:
        plan, damaged, done = self.plan, checkpoints.restore(), checkpoints.latest().step
        if damaged:
            listener().note(f"Damaged or incomplete: {', '.join(damaged)}. Training goes back to step {done:,}.")
        listener().note(
            f"{plan}\nExpect about {duration(self.seconds() * (1 - done / plan.steps))} of training on {self.hardware}"
            + (f", resuming at step {done:,}." if done else ".")
        )

    def _tell_ranks(self, checkpoints: Checkpoints | None) -> None:
        if not rank():
            from_first_rank((self.plan.settings, checkpoints), self.plan.settings.train.device)

    def starting_network(self) -> GPT2LMHeadModel:
        network, stream = self._network(), self.plan.data.stream
        if not self.base:
            embed_by_neighbours(network, stream.ids)
            if self.plan.shape.softmax_tokens:
                predict_frequencies(network, stream.counts(self.plan.shape.vocabulary))
        return network

    def _network(self) -> GPT2LMHeadModel:
        if self.base:
            return copy.deepcopy(self.base)
        return new_model(self.plan.shape, self.plan.data.tokenizer, self.plan.settings.train.seed)

    def _run(self, network: GPT2LMHeadModel, callback: TrainerCallback, checkpoints: Checkpoints, done: int) -> None:
        settings = self.plan.settings.train
        arguments = _Arguments(
            output_dir=str(checkpoints.folder),
            max_steps=self.plan.steps,
            gradient_accumulation_steps=settings.accumulation,
            use_cpu=self.hardware.device.type == "cpu",
            seed=settings.seed,
            logging_steps=10,
            logging_nan_inf_filter=False,  # which would log a broken run's loss as 0
            save_strategy="no",  # the monitor decides
            ignore_data_skip=True,  # the batches start at the right step by themselves
            disable_tqdm=True,
            report_to=settings.report_to,
            max_grad_norm=0.0 if self.plan.shape.softmax_tokens else 1.0,  # with sparse embeddings it gains nothing
            ddp_find_unused_parameters=False,
            ddp_broadcast_buffers=False,  # every rank takes the same steps on them
        )
        disable_progress_bar()  # one for each model saved
        batches: Any = Batches(self.plan, done)
        with self._parts(network) as (objective, optimizer), writing_to(checkpoints.folder):
            factor = partial(learning_rate_factor, steps=self.plan.steps)
            optimizers = optimizer, torch.optim.lr_scheduler.LambdaLR(optimizer, factor)
            try:
                trainer = _Trainer(objective, arguments, None, batches, callbacks=[callback], optimizers=optimizers)
            except RuntimeError as error:
                if settings.report_to == "none":
                    raise
                raise UserError(f"train.report_to is {settings.report_to}: {error}") from error
            trainer.remove_callback(PrinterCallback)
            torch.manual_seed(settings.seed + rank())  # each rank drops different values
            trainer.train(resume_from_checkpoint=str(checkpoints.resumable(done)) if done else None)
            objective.update_body()

    @contextmanager
    def _parts(self, network: GPT2LMHeadModel) -> Iterator[tuple[Objective, MuonWithAdamW]]:
        keep_freed_memory()
        (device, dtype), train = self.hardware, self.plan.settings.train
        onednn_is_faster()  # decided before the threads part
        plan, body, sparse = self.plan, network.to(device).transformer, None
        if plan.shape.softmax_tokens:
            most = max(plan.shape.softmax_tokens, plan.tokens_per_step + 2 * plan.batch_rows + FEWEST_DRAWS)
            sparse = SparseEmbeddings(body.wte.weight, plan.data.tokenizer.pieces, min(most, plan.shape.vocabulary))
        parts = min(self.plan.tokens_per_step // _TOKENS_FOR_A_THREAD, self.plan.batch_rows)
        with step_threads(device, most=max(parts, 2)) as threads:
            objective = Objective(body, dtype, train.dropout or 0.0, threads, sparse and sparse.to(device))
            optimizer = MuonWithAdamW(objective, train, dtype, threads)
            # With one device there is nothing to gain from handing each backward pass to another thread.
            with (
                closing(objective.graphed),
                closing(optimizer.graphed),
                torch.autograd.set_multithreading_enabled(False),
            ):
                yield objective, optimizer


def for_device(settings: Settings) -> dict[str, object]:
    """A GPU replays the plain step as one graph, which a sample drawn on the CPU would hold up."""
    return {} if find_device(settings.train.device).type == "cpu" else {"train.softmax_tokens": 0}


def assist(load_data: Callable[[], TokenizedCorpus], base: Path | str | None, device: str) -> None:
    """What every rank but the first does: time some steps with it, and then train with it."""
    job = None
    while order := from_first_rank(None, device):
        settings, checkpoints = order
        job = job or Job(Plan(settings, load_data()), load_to_continue(base, device) if base else None)
        job = Job(replace(job.plan, settings=settings), job.base)
        if checkpoints:
            job.train(checkpoints)
            return
        job._time_steps(math.inf)  # until the first rank stops
