"""Train a plan through `Trainer`, from the start or from its last whole checkpoint."""

import copy
import itertools
import statistics
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import torch
from transformers import GPT2LMHeadModel, PrinterCallback, Trainer, TrainingArguments
from transformers.utils.logging import disable_progress_bar

from ...configs.errors import Interrupted, UserError
from ..progress import listener
from ..storage import writing_to
from .batches import Batches
from .checkpoints import Checkpoints
from .checks import Checker
from .halves import halves_for
from .hardware import Hardware, find_hardware, keep_freed_memory
from .model import embed_by_neighbours, new_model
from .monitor import Monitor
from .objective import Objective
from .optimizer import MuonWithAdamW, learning_rate_factor
from .plan import Plan
from .ranks import process_count, rank


class _Trainer(Trainer):
    def get_train_dataloader(self) -> Any:
        return self.train_dataset  # already batched, shuffled and shared out

    def _prepare_inputs(self, inputs: Any) -> Any:
        return inputs  # the objective moves them, without waiting for the GPU

    def floating_point_ops(self, inputs: Any) -> int:
        return 0  # the plan counts them


@contextmanager
def _parts(network: GPT2LMHeadModel, plan: Plan, hardware: Hardware) -> Iterator[tuple[Objective, MuonWithAdamW]]:
    keep_freed_memory()
    body, train = network.to(hardware.device).transformer, plan.settings.train
    with halves_for(hardware.device) as halves:
        objective = Objective(body, hardware.dtype, train.dropout or 0.0, halves)
        optimizer = MuonWithAdamW(body, train, hardware.dtype, halves)
        # With one device there is nothing to gain from handing each backward pass to another thread.
        with closing(objective.replayed), closing(optimizer.replayed), torch.autograd.set_multithreading_enabled(False):
            yield objective, optimizer


def time_step(draft: Plan, base: GPT2LMHeadModel | None, carefully: bool = False) -> float:
    """Seconds for one step, from a few on a model that is thrown away. One too large for memory is refused."""
    plan, train = draft.with_steps(draft.settings.train.steps or 1000), draft.settings.train
    hardware = find_hardware(train)
    needed = plan.size.training_bytes(-(-train.batch_rows // (train.accumulation * process_count())))
    if needed > hardware.memory_bytes:
        raise UserError(
            f"Training {plan.size.parameters:,} parameters at this batch needs over {needed / 1e9:,.1f} GB, and this "
            f"process may use {hardware.memory_bytes / 1e9:,.1f} GB. Shrink the model, or raise train.accumulation."
        )
    network = copy.deepcopy(base) if base else new_model(plan.settings.model, plan.material.tokenizer, 0)
    parts = itertools.cycle(Batches(plan))
    moments = [time.perf_counter()]
    with _parts(network, plan, hardware) as (objective, optimizer):
        # A budget in time rests on this figure, so it gets a longer look than an estimate does.
        while len(moments) < 3 or moments[-1] - moments[1] < (1.5 if carefully or train.minutes else 0.15):
            for _ in range(train.accumulation):
                loss = objective(**next(parts))["loss"]
                loss.backward()
            torch.nn.utils.clip_grad_norm_(objective.parameters(), 1.0)
            optimizer.step()
            objective.zero_grad()
            loss.item()  # waits for the device
            moments.append(time.perf_counter())
    return statistics.median(later - earlier for earlier, later in itertools.pairwise(moments[1:]))


def train(plan: Plan, base: GPT2LMHeadModel | None, checkpoints: Checkpoints) -> dict[str, Any]:
    """Return the progress at the last step. Raises `Interrupted`, after saving, on Ctrl-C or SIGTERM."""
    settings, hardware, progress = plan.settings.train, find_hardware(plan.settings.train), checkpoints.latest()
    if progress["step"] == plan.steps:
        return progress
    network = copy.deepcopy(base) if base else new_model(plan.settings.model, plan.material.tokenizer, settings.seed)
    if not base and not progress["step"]:
        embed_by_neighbours(network, plan.material.stream.ids)
    arguments = TrainingArguments(
        output_dir=str(checkpoints.folder),
        max_steps=plan.steps,
        gradient_accumulation_steps=settings.accumulation,
        use_cpu=hardware.device.type == "cpu",
        seed=settings.seed,
        logging_steps=10,
        logging_nan_inf_filter=False,  # which would log a broken run's loss as 0
        save_strategy="no",  # the monitor decides
        ignore_data_skip=True,  # the batches start at the right step by themselves
        disable_tqdm=True,
        report_to=settings.report_to,
        ddp_find_unused_parameters=False,
    )
    arguments._n_gpu = min(arguments.n_gpu, 1)  # more GPUs take a launcher, never DataParallel
    disable_progress_bar()  # one for each model saved
    checker = Checker(network, plan, hardware.dtype, checkpoints) if rank() == 0 else None
    resume = str(checkpoints.resumable(progress["step"])) if progress["step"] else None
    with (
        _parts(network, plan, hardware) as (objective, optimizer),
        listener().task("Training", plan.steps, progress["step"]) as advance,
    ):
        schedule = torch.optim.lr_scheduler.LambdaLR(optimizer, partial(learning_rate_factor, steps=plan.steps))
        monitor = Monitor(plan, checkpoints, progress, checker, advance)
        batches: Any = Batches(plan, progress["step"])
        try:
            trainer = _Trainer(
                objective, arguments, train_dataset=batches, callbacks=[monitor], optimizers=(optimizer, schedule)
            )
        except RuntimeError as error:
            if settings.report_to == "none":
                raise
            raise UserError(f"train.report_to is {settings.report_to}: {error}") from error
        trainer.remove_callback(PrinterCallback)
        torch.manual_seed(settings.seed + rank())  # each rank drops different values
        with monitor.stopping_on_signals(), writing_to(checkpoints.folder):
            trainer.train(resume_from_checkpoint=resume)
    if progress["step"] < plan.steps or monitor.signalled:
        raise Interrupted(
            f"Stopped and saved at step {progress['step']:,} of {plan.steps:,}. The same command resumes."
        )
    return progress
