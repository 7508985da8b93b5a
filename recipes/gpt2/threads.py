"""Parts of a step side by side, each on its own share of the CPU's threads.

A small model's operations are so short that threads which share each one mostly wait for each other. Given a part of
the batch apiece, they meet once a step. torch releases the GIL while it computes, so Python threads will do.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

Answer = TypeVar("Answer")


class StepThreads:
    """With no helpers, it does all the work itself."""

    def __init__(self, count: int = 1, helpers: ThreadPoolExecutor | None = None) -> None:
        self.count, self._helpers = count, helpers

    def run(self, tasks: Sequence[Callable[[], Answer]]) -> list[Answer]:
        """Each thread, this one too, takes the next task when it is free."""
        waiting = enumerate(tasks)

        def work() -> dict[int, Answer]:
            return {place: task() for place, task in waiting}

        elsewhere = [self._helpers.submit(work) for _ in range(self.count - 1) if self._helpers]
        answers = work()
        for future in elsewhere:
            answers |= future.result()
        return [answers[place] for place in range(len(tasks))]


@contextmanager
def step_threads(device: torch.device, most: int) -> Iterator[StepThreads]:
    threads = torch.get_num_threads()
    count = min(threads, most) if device.type == "cpu" else 1

    def prepare(own_threads: int = threads // count, is_training: bool = True) -> None:
        torch.set_num_threads(own_threads)
        torch.set_flush_denormal(is_training)  # probabilities next to zero make a softmax several times slower

    prepare()
    try:
        with ThreadPoolExecutor(count, initializer=prepare) as helpers:
            yield StepThreads(count, helpers)
    finally:
        prepare(threads, is_training=False)
