"""The processes that `torchrun` or `accelerate launch` started. With no launcher, nothing here imports torch."""

import os
import pickle
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from typing import Any

_SET_BY_LAUNCHERS = ("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE", "TORCHELASTIC_", "ACCELERATE_")
_PIECE_BYTES = 1 << 22  # the store takes no more than 8 MB at once


def rank() -> int:
    return int(os.environ.get("RANK", 0))


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


@cache
def _store() -> Any:
    from torch.distributed.rendezvous import rendezvous

    return next(rendezvous("env://", timeout=timedelta(days=7)))[0]


class Mailbox:
    """Messages to and from one other rank, through the launcher's store. Unlike a collective, a wait has no limit."""

    def __init__(self, other: int) -> None:
        self._is_stopped = False
        start = f"lmlab/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}"  # the store outlives a restart
        self._store, self._out, self._in = _store(), f"{start}/{rank()}>{other}", f"{start}/{other}>{rank()}"

    def stop(self) -> None:
        """End another thread's wait."""
        self._is_stopped = True

    def send(self, value: object) -> None:
        data, key = pickle.dumps(value), f"{self._out}/{self._store.add(f'{self._out}/sent', 1)}"
        for start in range(0, len(data), _PIECE_BYTES):
            self._store.set(f"{key}/{start}", data[start : start + _PIECE_BYTES])
        self._store.set(key, str(len(data)))

    def receive(self) -> Any:
        key = f"{self._in}/{self._store.add(f'{self._in}/read', 1)}"
        while not self._store.check([key]):
            if self._is_stopped:
                raise KeyboardInterrupt
            time.sleep(0.05)
        pieces = [f"{key}/{start}" for start in range(0, int(self._store.get(key)), _PIECE_BYTES)]
        data = b"".join(map(self._store.get, pieces))
        for piece in pieces:
            self._store.delete_key(piece)
        return pickle.loads(data)


def tell_ranks(value: object) -> None:
    """From the first to all the others."""
    for other in range(1, process_count()):
        Mailbox(other).send(value)


@contextmanager
def alone() -> Iterator[dict[str, str]]:
    """Hide the launcher. Yields the environment that leaves a child process only this rank's GPU."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith(_SET_BY_LAUNCHERS)}
    place, visible = int(hidden.get("LOCAL_RANK", 0)), os.environ.get("CUDA_VISIBLE_DEVICES")
    try:
        yield {"CUDA_VISIBLE_DEVICES": str(place) if visible is None else "".join(visible.split(",")[place:][:1])}
    finally:
        os.environ.update(hidden)


def on_any_rank(*flags: bool) -> list[bool]:
    """Every rank calls this during training, and all get the same answer."""
    if process_count() == 1:
        return list(flags)
    import torch
    from accelerate import PartialState
    from accelerate.utils import reduce

    return [
        total > 0
        for total in reduce(torch.tensor(flags, dtype=torch.int32, device=PartialState().device), "sum").tolist()
    ]


def leave_launcher() -> None:
    """Every rank calls this after its last run. NCCL warns of a process that ends without it."""
    if "RANK" in os.environ:
        import torch.distributed

        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()
