"""Set up `Trainer` for a plan, and run it."""

import importlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import Any

import torch
from transformers import PrinterCallback, Trainer, TrainerCallback, TrainingArguments
from transformers.utils.logging import disable_progress_bar

from lmlab.configs.errors import UserError

from ..base.storage import writing_to
from ..causal.hardware import Hardware, keep_freed_memory
from ..gpt2.embeddings import SparseEmbeddings
from ..gpt2.matmul import onednn_is_faster
from ..gpt2.objective import Objective
from ..gpt2.threads import StepThreads, step_threads
from .batches import Batches
from .checkpoints import Checkpoints
from .optimizer import MuonWithAdamW, learning_rate_factor
from .plan import Plan
from .ranks import rank
from .softmax import FEWEST_DRAWS
from .stock import StockObjective

_TOKENS_FOR_A_THREAD = 256  # with fewer, a part of the batch is mostly Python, which threads take turns at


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


def run_trainer(
    plan: Plan,
    hardware: Hardware,
    network: Any,
    callback: TrainerCallback,
    checkpoints: Checkpoints,
    done: int,
) -> None:
    """From step `done` to the plan's last, or until `callback` stops it."""
    settings = plan.settings.train
    arguments = _Arguments(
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
        run_name=checkpoints.folder.parent.name,
        max_grad_norm=0.0 if plan.shape.softmax_tokens else 1.0,  # with sparse embeddings it gains nothing
        ddp_find_unused_parameters=not plan.is_tuned,
        ddp_broadcast_buffers=False,  # every rank takes the same steps on them
    )
    disable_progress_bar()  # one for each model saved
    batches: Any = Batches(plan, done)
    with _parts(plan, hardware, network) as (objective, optimizer), writing_to(checkpoints.folder):
        factor = partial(learning_rate_factor, steps=plan.steps, before=settings.steps_before or 0)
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
        if settings.report_to == "wandb" and not rank():  # or the next run of this process would join this one
            importlib.import_module("wandb").finish()


@contextmanager
def _parts(plan: Plan, hardware: Hardware, network: Any) -> Iterator[tuple[Objective | StockObjective, MuonWithAdamW]]:
    keep_freed_memory()
    (device, dtype), train = hardware, plan.settings.train
    onednn_is_faster()  # decided before the threads part
    if not plan.is_tuned:
        stock = StockObjective(network.to(device), dtype, train.dropout or 0.0)
        with closing((optimizer := MuonWithAdamW(stock, train, dtype, StepThreads())).graphed):
            yield stock, optimizer
        return
    body, sparse = network.to(device).transformer, None
    if plan.shape.softmax_tokens:
        most = max(plan.shape.softmax_tokens, plan.tokens_per_step + 2 * plan.batch_rows + FEWEST_DRAWS)
        sparse = SparseEmbeddings(body.wte.weight, plan.data.tokenizer.pieces, min(most, plan.shape.vocabulary))
    parts = min(plan.tokens_per_step // _TOKENS_FOR_A_THREAD, plan.batch_rows)
    with step_threads(device, most=2 if train.dropout else max(parts, 2)) as threads:
        objective = Objective(body, dtype, train.dropout or 0.0, threads, sparse and sparse.to(device))
        optimizer = MuonWithAdamW(objective, train, dtype, threads)
        # With one device there is nothing to gain from handing each backward pass to another thread.
        with (
            closing(objective.graphed),
            closing(optimizer.graphed),
            torch.autograd.set_multithreading_enabled(False),
        ):
            yield objective, optimizer
