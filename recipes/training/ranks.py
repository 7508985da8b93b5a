"""The processes that `torchrun` or `accelerate launch` started. With no launcher, nothing here imports torch."""

import os
from typing import Any


def rank() -> int:
    return int(os.environ.get("RANK", 0))


def process_count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def from_first_rank(value: Any, device: str) -> Any:
    """Every rank calls this, and gets the first rank's `value`."""
    if process_count() == 1:
        return value
    from accelerate import PartialState
    from accelerate.utils import broadcast_object_list

    from ..causal.hardware import find_device

    PartialState(cpu=find_device(device).type != "cuda")
    return broadcast_object_list([value])[0]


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
