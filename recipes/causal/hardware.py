"""The device and precision for the hardware at hand."""

import ctypes
import os
import platform
import warnings
from functools import cache
from typing import NamedTuple, get_args

import torch

from lmlab.configs.errors import UserError, first_line
from lmlab.configs.schema import Device, Settings, TrainSettings

from ..base.formatting import counted
from ..base.memory import memory_limit
from ..progress import listener

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # glibc's names


class Hardware(NamedTuple):
    device: torch.device
    dtype: torch.dtype

    @property
    def memory_bytes(self) -> int:
        if self.device.type == "cuda":
            return int(torch.cuda.get_device_properties(self.device).total_memory)
        return memory_limit()

    def __str__(self) -> str:
        name = counted(torch.get_num_threads(), "CPU thread") if self.device.type == "cpu" else self.device.type.upper()
        return f"{name}, {'bf16' if self.dtype == torch.bfloat16 else 'float32'}"


def find_device(name: str = "auto") -> torch.device:
    if name not in get_args(Device):
        raise UserError(f"No device is called {name}. Give one of {', '.join(get_args(Device))}.")
    present = {
        "cuda": name != "cpu" and torch.cuda.is_available(),
        "mps": torch.backends.mps.is_available(),
        "cpu": True,
    }
    kind = next(kind for kind in present if present[kind]) if name == "auto" else name
    if not present[kind]:
        raise UserError(f"torch finds no {kind} device here. Leave out --device.")
    return _working_gpu(is_required=name == "cuda") if kind == "cuda" else torch.device(kind)


@cache  # so that it is said once
def _working_gpu(is_required: bool) -> torch.device:
    """torch sees a card even where it was built without kernels for it."""
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.ones(1, device=device).add(1).item()
    except Exception as error:  # the kind depends on torch's build
        cause = f"torch {torch.__version__} cannot run on this GPU ({first_line(error)})"
        if is_required:
            raise UserError(f"{cause}. Install a build of torch for it, or leave out --device.") from error
        listener().note(f"Using the CPU: {cause}.")
        return torch.device("cpu")
    return device


def find_hardware(settings: TrainSettings) -> Hardware:
    device = find_device(settings.device)
    bf16 = settings.precision == "bf16" or (settings.precision == "auto" and _has_native_bf16(device))
    return Hardware(device, torch.bfloat16 if bf16 else torch.float32)


def for_device(settings: Settings) -> dict[str, object]:
    """A GPU replays the plain step as one graph, which a sample drawn on the CPU would hold up."""
    return {} if find_device(settings.train.device).type == "cpu" else {"train.softmax_tokens": 0}


def _has_native_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    is_in_use = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"  # it may be capped
    return is_in_use and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel, only to fault it in again on the next step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)
        libc.mallopt(_M_TOP_PAD, 64 << 20)  # the size of a second thread's heaps, which the line above does not keep
