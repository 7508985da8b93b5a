"""Which files of a folder are text, and whether they come already split."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from .documents import Counts
from .text import form, is_binary

SPLIT_NAMES = {"train": "train", "test": "test"} | dict.fromkeys(("validation", "valid", "val", "dev"), "validation")
_SHARD = re.compile(r"-\d+-of-\d+\.")  # as in train-00000-of-00002.parquet
# train.py beside test.py is no split, and a table among source code is seldom the corpus.
_CODE_FORM = re.compile(r"\.(c|cc|cpp|go|h|ipynb|java|jsx?|kt|lua|m|php|py|r|rb|rs|sh|swift|tsx?|ya?ml)")


def is_code(path: Path) -> bool:
    return bool(_CODE_FORM.fullmatch(form(path)))


def walk(root: Path, encoding: str, counts: Counts) -> list[Path]:
    files, visited = [], set()

    def fail(error: OSError) -> None:
        raise error

    for folder, subfolders, names in os.walk(root, onerror=fail, followlinks=True):
        real = Path(folder).resolve()
        if real in visited or (Path(folder) != root and (real / "lmlab.json").is_file()):
            subfolders.clear()  # a loop of links, or lmlab's own output
            continue
        visited.add(real)
        counts["hidden files and folders skipped"] += sum(name.startswith(".") for name in (*subfolders, *names))
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for path in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            if path.is_file() and (form(path) == ".parquet" or not is_binary(path, encoding)):
                files.append(path)
            else:
                counts["binary files skipped"] += 1
    return files


def given_splits(root: Path, files: Sequence[Path], counts: Counts) -> dict[str, list[Path]] | None:
    parts: dict[str, list[Path]] = {}
    for path in files:
        name = _SHARD.split(path.name)[0] if _SHARD.search(path.name) else path.relative_to(root).parts[0]
        split = SPLIT_NAMES.get(name.partition(".")[0].lower())
        if split and not is_code(path):
            parts.setdefault(split, []).append(path)
    if "train" not in parts or len(parts) < 2:
        return None
    counts["files beside the given splits left out"] = len(files) - sum(map(len, parts.values()))
    return parts
