"""The device and precision for the hardware at hand."""

import ctypes
import os
import platform
from dataclasses import dataclass

import psutil
import torch

from ...configs.schema import TrainSettings
from ..figures import counted

_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD = -1, -2, -3  # glibc's names


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype

    @property
    def memory_bytes(self) -> int:
        if self.device.type == "cuda":
            return int(torch.cuda.get_device_properties(self.device).total_memory)
        return int(psutil.virtual_memory().total)

    def __str__(self) -> str:
        name = counted(torch.get_num_threads(), "CPU thread") if self.device.type == "cpu" else self.device.type.upper()
        return f"{name}, {'bf16' if self.dtype == torch.bfloat16 else 'float32'}"


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def find_hardware(settings: TrainSettings) -> Hardware:
    device = best_device() if settings.device == "auto" else torch.device("cpu")
    bf16 = settings.precision == "bf16" or (settings.precision == "auto" and _has_native_bf16(device))
    return Hardware(device, torch.bfloat16 if bf16 else torch.float32)


def _has_native_bf16(device: torch.device) -> bool:
    """Emulated bf16 is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())


def keep_freed_memory() -> None:
    """Stop glibc from handing each large tensor back to the kernel, only to fault it in again on the next step."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 512 << 20)
        libc.mallopt(_M_TOP_PAD, 64 << 20)  # the size of a second thread's heaps, which the line above does not keep
