"""Running and timing `lmlab` in a scratch folder, with a cache and a hub of its own."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

Line = list[str]  # the work, the peer's figure, lmlab's, and what that comes to
LMLAB = (sys.executable, "-m", "lmlab.scripts")


@contextlib.contextmanager
def scratch() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ.update({f"LMLAB_{name.upper()}": str(Path(folder, name)) for name in ("cache", "data", "hub")})
        yield


def start(*arguments: object) -> "subprocess.Popen[str]":
    return subprocess.Popen([*LMLAB, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def wait_for(process: "subprocess.Popen[str]", words: str) -> bool:
    """Read the progress until a line has `words`. False if the process ends first."""
    return any(words in line for line in process.stderr or ())


@dataclass(frozen=True)
class Measured:
    seconds: float
    peak_bytes: int  # not counting mapped files
    result: Any


def measure(*arguments: object, until: str | None = None) -> Measured:
    """Run a command with --json to its end, or only `until` its progress has these words."""
    started, process, peak = time.perf_counter(), start(*arguments, "--json"), 0

    def watch() -> None:
        nonlocal peak
        with contextlib.suppress(psutil.NoSuchProcess):
            watched = psutil.Process(process.pid)
            while process.returncode is None:
                memory = watched.memory_info()
                peak = max(peak, memory.rss - getattr(memory, "shared", 0))
                time.sleep(0.05)

    threading.Thread(target=watch, daemon=True).start()
    if until and wait_for(process, until):
        seconds = time.perf_counter() - started
        process.kill()
        process.communicate()
        return Measured(seconds, peak, None)
    out, err = process.communicate()
    if process.returncode or until:
        raise RuntimeError(f"lmlab {' '.join(map(str, arguments))} failed:\n{err}")
    return Measured(time.perf_counter() - started, peak, json.loads(out))
