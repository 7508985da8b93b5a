"""Splits that a corpus came in, known by the names that `datasets` knows them by."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from .folders import is_about_the_folder
from .readers.files import File

_EXACT_NAMES = {"train": "train", "test": "test"} | dict.fromkeys(("validation", "valid", "val", "dev"), "validation")
_SHARD = re.compile(r"-\d+-of-\d+\.")  # as in train-00000-of-00002.parquet

Parts = dict[str, list[File]]


@cache
def _patterns(in_folder_name: bool) -> dict[str, re.Pattern[str]]:
    from datasets import data_files
    from fsspec.utils import glob_translate

    globs = (
        data_files.DEFAULT_PATTERNS_SPLIT_IN_DIR_NAME
        if in_folder_name
        else data_files.DEFAULT_PATTERNS_SPLIT_IN_FILENAME
    )
    return {str(split): re.compile("|".join(map(glob_translate, some))) for split, some in globs.items()}


def _split_in(name: str, in_folder_name: bool) -> str | None:
    """None too for a name such as `train_test`."""
    found = [split for split, pattern in _patterns(in_folder_name).items() if pattern.match(f"{name.lower()}.")]
    return found[0] if len(found) == 1 else None


def split_called(name: str, rules: int) -> str | None:
    """Which of our splits a dataset's own is: `train` for `train_sft`."""
    return _EXACT_NAMES.get(name) or (_split_in(str(name), False) if rules > 1 else None)


def _by_exact_name(file: File) -> str | None:
    own = file.name.rpartition("/")[2]
    name = _SHARD.split(own)[0] if _SHARD.search(own) else file.name.partition("/")[0]
    return None if file.is_code else _EXACT_NAMES.get(name.partition(".")[0].lower())


def _by_file_name(file: File) -> str | None:
    return None if file.is_code else _split_in(file.name, False)  # train.py beside test.py is no split


def _sorted_by(files: Sequence[File], *ways: Callable[[File], str | None]) -> Parts | None:
    parts: Parts = {}
    for file in files:
        if split := next(filter(None, (way(file) for way in ways)), None):
            parts.setdefault(split, []).append(file)
    return parts if "train" in parts and len(parts) > 1 else None


def given_splits(files: Sequence[File], rules: int) -> Parts | None:
    exact = _sorted_by(files, _by_exact_name)
    texts = [file for file in files if not is_about_the_folder(file)]
    is_plain = exact and all(_by_exact_name(file) and "/" not in file.name for file in texts)
    if rules == 1 or len(files) < 2 or is_plain:  # which spares the import of `datasets`
        return exact
    trains_on_code = any(file.is_code and _split_in(file.name, True) == "train" for file in texts)

    def by_folder(file: File) -> str | None:
        return _split_in(file.name, True) if trains_on_code or not file.is_code else None

    parts = _sorted_by(texts, by_folder, _by_file_name) or _sorted_by(texts, _by_file_name, by_folder)
    if not parts or exact:
        return parts or exact
    # Among many notes, training.md and test-ideas.md are just two more.
    named = {file for some in parts.values() for file in some}
    beside = [file for file in texts if file not in named]
    is_most = len(beside) < len(named) or sum(f.size for f in beside) < sum(f.size for f in parts["train"])
    return parts if is_most else None
