"""Two halves of a step at once, each on half of the CPU's threads.

A small model's operations are so short that threads which share each one mostly wait for each other. Given half a
batch apiece, they meet once a step. torch releases the GIL while it computes, so Python threads will do.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

Item = TypeVar("Item")
Answer = TypeVar("Answer")


class StepThreads:
    """With no helper, it does all the work in one piece."""

    def __init__(self, helper: ThreadPoolExecutor | None = None) -> None:
        self._helper = helper
        self.count = 2 if helper else 1

    def map(self, work: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        """`items` are `count` at most."""
        elsewhere = [self._helper.submit(work, item) for item in items[1:]] if self._helper else []
        return [work(items[0]), *(future.result() for future in elsewhere)]


@contextmanager
def step_threads(device: torch.device) -> Iterator[StepThreads]:
    threads = torch.get_num_threads()
    if device.type != "cpu" or threads < 2:
        yield StepThreads()
        return
    torch.set_num_threads(threads // 2)
    try:
        with ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(threads // 2,)) as helper:
            yield StepThreads(helper)
    finally:
        torch.set_num_threads(threads)
