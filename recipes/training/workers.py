"""Whole runs side by side: in processes on this machine's cores, or one for each rank of a launcher."""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cached_property, partial
from queue import SimpleQueue
from typing import Any, TypeVar

import psutil

from lmlab.configs.errors import Interrupted, UserError
from lmlab.configs.schema import Settings

from ..base.memory import memory_limit
from ..progress import TasksOnly, listener, listening
from .ranks import Mailbox, alone, process_count, rank

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Slot = Callable[[Callable[[], Any]], Any]  # runs a task elsewhere, and waits for its answer

_BYTES_FOR_A_WORKER = 1.5e9
_FLOPS_WORTH_A_WORKER = 1e12  # less is done before a new process has imported torch


def _watch(parent: int) -> None:
    """A worker is stopped by its parent alone, and does not outlive it."""

    def follow() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            while os.getppid() == parent and psutil.Process(parent).is_running():
                time.sleep(0.5)
        while True:  # training saves at the first signal, and a later one ends the process
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=follow, daemon=True).start()


class _Process:
    """A pool of one, so that when it is killed, no other run is."""

    def __init__(self, environment: dict[str, str]) -> None:
        # loky would take torch's own memory for a leak, and start a new process after every run.
        self._environment, self._is_stopped = environment | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}, False
        self._pool: Any = None
        self._pid = 0

    def __call__(self, task: Callable[[], Answer]) -> Answer:
        import loky

        for _ in range(2):  # the second time, its run resumes from its last checkpoint
            try:
                if not self._pool:
                    self._pool = loky.ProcessPoolExecutor(
                        1, initializer=_watch, initargs=(os.getpid(),), env=self._environment
                    )
                    self._pid = self._pool.submit(os.getpid).result()
                if self._is_stopped:
                    raise Interrupted
                answer: Answer = self._pool.submit(task).result()
                return answer
            except loky.BrokenProcessPool:
                self._pool = None
                if self._is_stopped:
                    raise Interrupted from None
        raise UserError("A worker was killed twice, perhaps for lack of memory. Add --workers 1 to go on.")

    def stop(self) -> None:
        self._is_stopped = True
        if self._pool and self._pid:
            with contextlib.suppress(OSError):
                os.kill(self._pid, signal.SIGTERM)

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=not self._is_stopped)  # a stopped one may still be saving


class Workers:
    """Use it in a `with` block. Processes start when they are first needed."""

    def __init__(self, asked: int | None, most: int, settings: Settings) -> None:
        """`most` is how many long runs there are to share."""
        if asked is not None and (asked < 1 or process_count() > 1):
            raise UserError("--workers is a number from 1. Under a launcher, each rank is a worker: leave it out.")
        if settings.model.fingerprint:  # another process would not have the edit
            if process_count() > 1 or (asked or 1) > 1:
                raise UserError("An edited GPT-2 is compared in one process. Leave out --workers and the launcher.")
            asked = 1
        self._asked, self._most, self._device = asked, most, settings.train.device
        self._ranks = [Mailbox(other) for other in range(1, process_count())]
        self._processes: list[_Process] = []
        self._exits = contextlib.ExitStack()

    def __enter__(self) -> "Workers":
        self._own_gpu = self._exits.enter_context(alone())
        return self

    def __exit__(self, *_: object) -> None:
        with self._exits:
            for process in self._processes:
                process.close()
            for mailbox in self._ranks:
                mailbox.send(None)

    @property
    def _cores(self) -> int:
        import loky

        return int(os.environ.get("OMP_NUM_THREADS") or loky.cpu_count(only_physical_cores=True))

    @cached_property
    def count(self) -> int:
        if self._ranks or self._asked:
            return self._asked or len(self._ranks) + 1
        from ..causal.hardware import find_device

        fitting = min(self._cores, self._most, int(memory_limit() // _BYTES_FOR_A_WORKER))
        return max(fitting, 1) if find_device(self._device).type == "cpu" else 1

    @cached_property
    def _slots(self) -> list[Slot]:
        threads = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(max(self._cores // self.count, 1)))
        self._processes = [_Process(self._own_gpu)] if self._ranks else [_Process(threads) for _ in range(self.count)]
        return [*self._processes, *(partial(_ask, mailbox) for mailbox in self._ranks)]

    def width(self, flops: float) -> int:
        """How many share so much work."""
        return self.count if self._ranks or self._asked or flops >= _FLOPS_WORTH_A_WORKER else 1

    def map(
        self,
        function: Callable[[Item], Answer],
        items: Sequence[Item],
        flops: float = _FLOPS_WORTH_A_WORKER,
        done: Callable[[Item, Answer], None] = lambda *_: None,
        tick: Callable[[], None] = lambda: None,
    ) -> list[Answer]:
        """They start in their order. `flops` is the size of the whole job, and `tick` is called about once a second."""
        if not items or self.width(flops) == 1:
            answers = []
            for item in items:
                with listening(TasksOnly(listener())):
                    answers.append(function(item))
                done(item, answers[-1])
            return answers
        free = SimpleQueue[Slot]()
        for slot in self._slots:
            free.put(slot)

        def run(item: Item) -> Answer:
            slot = free.get()
            try:
                answer: Answer = slot(partial(function, item))
                return answer
            finally:
                free.put(slot)

        with ThreadPoolExecutor(self.count) as threads:
            futures = {threads.submit(run, item): item for item in items}
            try:
                waiting = set(futures)
                while waiting:
                    finished, waiting = wait(waiting, 1, "FIRST_COMPLETED")
                    for future in finished:
                        done(futures[future], future.result())
                    tick()
            except BaseException as error:
                threads.shutdown(wait=False, cancel_futures=True)
                for process in self._processes:
                    process.stop()
                for mailbox in self._ranks:
                    mailbox.stop()
                if isinstance(error, KeyboardInterrupt):
                    raise Interrupted("Stopped and saved. The same command resumes.") from None
                raise
        return [future.result() for future in futures]


def _ask(mailbox: Mailbox, task: Callable[[], Answer]) -> Answer:
    mailbox.send(task)
    answer: Answer
    answer, error = mailbox.receive()
    if error:
        raise error
    return answer


def serve() -> bool:
    """Every rank but the first does the first one's tasks until there are no more, and returns True."""
    if not rank():
        return False
    mailbox = Mailbox(0)
    with alone() as own_gpu, contextlib.closing(_Process(own_gpu)) as process:
        for task in iter(mailbox.receive, None):
            try:
                mailbox.send((process(task), None))
            except Exception as error:
                mailbox.send((None, error))
            except KeyboardInterrupt:
                process.stop()
                raise
    return True
