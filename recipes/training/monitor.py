"""The `Trainer` callbacks that time a few steps, and that decide when to check, save and stop."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from transformers import TrainerCallback, TrainerControl, TrainerState

from lmlab.configs.errors import Diverged

from ..base.formatting import duration
from ..gpt2.objective import Objective
from ..progress import Advance
from .checkpoints import Checkpoints, Progress
from .checks import Checker, check_steps
from .plan import Plan
from .ranks import on_any_rank
from .stock import StockObjective

_SAVE_EVERY_SECONDS = 300  # at the least; every check saves too
_SETTLING_STEPS = 20


class Monitor(TrainerCallback):
    """Every rank has one, so that all stop and save at the same step. Only the first rank's has a `checker`."""

    def __init__(
        self, plan: Plan, checkpoints: Checkpoints, progress: Progress, checker: Checker | None, advance: Advance
    ) -> None:
        self._plan, self._checkpoints, self._checker, self._advance = plan, checkpoints, checker, advance
        self.progress = progress
        self._check_steps = check_steps(plan)
        self.signalled = False
        self._clock = self._saved_at = time.perf_counter()

    @contextmanager
    def stopping_on_signals(self) -> Iterator[None]:
        def remember(*_: Any) -> None:
            self.signalled = True

        signals = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
        before = {number: signal.signal(number, remember) for number in signals}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if state.global_step == 0 and 0 in self._check_steps:
            self._check(kwargs["model"], loss=None)
        self._clock = time.perf_counter()

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        stop, overdue = on_any_rank(self.signalled, time.perf_counter() - self._saved_at > _SAVE_EVERY_SECONDS)
        control.should_training_stop |= stop
        control.should_save = stop or overdue or state.global_step in self._check_steps
        control.should_log |= control.should_save

    def on_log(self, args: Any, state: TrainerState, control: TrainerControl, **kwargs: Any) -> None:
        if "loss" not in kwargs["logs"]:
            return
        progress, step, loss = self.progress, state.global_step, kwargs["logs"]["loss"]
        steps, seconds = step - progress.step, time.perf_counter() - self._clock
        progress.step, progress.seconds = step, progress.seconds + seconds
        uniform = math.log(self._plan.shape.vocabulary)
        if not loss < uniform * (1.25 if step > _SETTLING_STEPS else 4):
            raise Diverged(
                f"Training diverged: at step {step} the loss is {loss:.3g}, where an even guess costs {uniform:.3g}. "
                "Lower train.lr and train.embedding_lr."
            )
        if step in self._check_steps:
            self._check(kwargs["model"], loss)
        bits = progress.checks[-1].validation_bits_per_byte if progress.checks else None
        per_step = progress.seconds / step
        status = [
            f"loss {loss:.2f}",
            *([f"{bits:.3f} bits/byte"] if bits else []),
            f"{self._plan.tokens_per_step / per_step:,.0f} tokens/s",
            f"{duration((self._plan.steps - step) * per_step)} left",
        ]
        self._advance(steps, " · ".join(status))
        self._clock = time.perf_counter()

    def on_save(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        on_any_rank(True)  # waits until every rank has written its part
        if self._checker:
            self._checkpoints.seal(self.progress)
        self._clock = self._saved_at = time.perf_counter()

    def _check(self, objective: Objective | StockObjective, loss: float | None) -> None:
        if self._checker:
            objective.update_body()
            self._checker.check(self.progress, loss)


class Stopwatch(TrainerCallback):
    """Stops training once its steps, less the first, have taken `seconds`."""

    def __init__(self, seconds: float, device: torch.device) -> None:
        self._seconds, self._device = seconds, device
        self._moments: list[float] = []

    def on_step_end(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if self._device.type != "cpu":
            torch.accelerator.synchronize()
        self._moments.append(time.perf_counter())
        [control.should_training_stop] = on_any_rank(self._moments[-1] - self._moments[0] > self._seconds)

    @property
    def seconds_per_step(self) -> float:
        later = self._moments[(len(self._moments) - 1) // 3 :]  # memory and threads take some steps to settle
        return (later[-1] - later[0]) / (len(later) - 1)
