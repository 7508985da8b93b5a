"""What differs from machine to machine."""

import os
import platform
import re
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

IS_WINDOWS = sys.platform == "win32"


def shell_command(words: Sequence[str]) -> str:
    """To be pasted into sh, or on Windows into PowerShell. Unless a word is unusual, cmd takes that too."""
    if not IS_WINDOWS:
        return shlex.join(words)
    line = " ".join(word if re.fullmatch(r"[\w.:=/\\-]+", word) else _quoted(word) for word in words)
    return f"& {line}" if line[0] in "\"'" else line


def _command_name() -> str:
    """What to type to run lmlab here: `make` uses a virtual environment that is not on PATH."""
    if shutil.which("lmlab") or Path(sys.argv[0]).stem != "lmlab":
        return "lmlab"
    try:
        return os.path.relpath(sys.argv[0])
    except ValueError:  # on Windows, it may lie on another drive
        return sys.argv[0]


def lmlab_command(*words: str) -> str:
    return shell_command([_command_name(), *words])


def runnable(command: str) -> str:
    """A stored command, as it is to be typed here."""
    return lmlab_command() + command.removeprefix("lmlab")


def shell_export(name: str, value: str) -> str:
    return f"$env:{name} = {_quoted(value)}" if IS_WINDOWS else f"export {name}={shlex.quote(value)}"


def _quoted(word: str) -> str:
    """PowerShell takes curly quotes for straight ones, and expands $ and ` between double quotes."""
    if not re.search(r'["“”„$`]|\\$', word):
        return f'"{word}"'
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", word) + "'"


def machine() -> list[str]:
    """What a remembered timing holds for. Several machines may share one cache."""
    import importlib.metadata  # slow to import

    caps = (os.environ.get(name, "") for name in ("ATEN_CPU_CAPABILITY", "ONEDNN_MAX_CPU_ISA"))
    return [platform.node(), *caps, *map(importlib.metadata.version, ("torch", "lmlab"))]
