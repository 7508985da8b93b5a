"""How much memory this process may use."""

import contextlib
from pathlib import Path

import psutil

_OWN_GROUPS, _ALL_GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def memory_limit() -> int:
    """In bytes: the least of what the machine has, and what its container and `ulimit` allow."""
    limits = [psutil.virtual_memory().total, *_container_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        limits += [psutil.Process().rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
    return int(min(limit for limit in limits if limit > 0))


def _container_limits() -> list[int]:
    """Of its control groups and those above them, in either version. A group with no limit says "max"."""
    lines = _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.is_file() else []
    limits = []
    for own in (Path(line.split(":", 2)[2].lstrip("/")) for line in lines):
        for group in (own, *own.parents):
            for file in (group / "memory.max", "memory" / group / "memory.limit_in_bytes"):
                with contextlib.suppress(OSError, ValueError):
                    limits.append(int((_ALL_GROUPS / file).read_text()))
    return limits
