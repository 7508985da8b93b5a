"""Which repo ids, revisions and file paths the hub accepts. None of them can reach outside its folder."""

import re
from collections.abc import Collection, Container, Iterable
from enum import StrEnum
from pathlib import Path

from lmlab.configs import system
from lmlab.configs.errors import UserError

NAMESPACE = "lab"
# In the order in which transformers looks for them.
WEIGHTS = ("model.safetensors", "model.safetensors.index.json", "pytorch_model.bin", "pytorch_model.bin.index.json")
COMMIT_ID = re.compile(r"[0-9a-f]{40}")
REF_PREFIXES = {"branches": "refs/heads/", "tags": "refs/tags/"}  # of git's full names
_PART = r"\w(?:[\w.-]{0,94}\w)?"
_REPO_ID = re.compile(rf"{_PART}/{_PART}", re.ASCII)
_REF = re.compile(rf"{_PART}(?:/{_PART}){{0,3}}", re.ASCII)
_FORBIDDEN_IN_PATHS = re.compile(r"[\\:\x00-\x1f\x7f\ud800-\udfff]")
_NOT_ON_WINDOWS = re.compile(r'(?i)[*?"<>|]|[. ](/|$)|(^|/)(con|prn|aux|nul|com[1-9]|lpt[1-9]) *([./]|$)')


class HubError(UserError):
    """`code` is the Hugging Face protocol's name for it."""

    def __init__(self, message: str, code: str = "BadRequest") -> None:
        super().__init__(message)
        self.code = code


def is_repo_id(name: str) -> bool:
    return bool(_REPO_ID.fullmatch(name)) and "--" not in name and ".." not in name


def check_ref(name: str) -> None:
    is_reserved = f"{name.lower()}/".startswith(("keep/", "refs/"))
    if not _REF.fullmatch(name) or ".." in name or COMMIT_ID.fullmatch(name) or is_reserved:
        raise HubError(f"{name!r} cannot name a tag or a branch. Use letters, digits, '.', '-' and '_'.")
    _check_for_windows(name)


def _check_for_windows(name: str) -> None:
    if system.IS_WINDOWS and _NOT_ON_WINDOWS.search(name):
        raise HubError(f"The hub would keep {name!r} in a file of that name, which Windows does not allow.")


def short_ref(kind: str, name: str, existing: Container[str]) -> str:
    """v1 for refs/tags/v1, unless a ref has that very name, which lmlab 0.2.0 allowed."""
    return name if name in existing else name.removeprefix(REF_PREFIXES[kind])


def check_path(path: str) -> None:
    parts = path.split("/")
    if (
        _FORBIDDEN_IN_PATHS.search(path)
        or len(path) > 500
        or any(p in ("", ".", "..") or len(p.encode()) > 255 for p in parts)
    ):
        raise HubError(f"{path!r} cannot name a file in a repo.")
    _check_for_windows(path)


def check_together(paths: Iterable[str]) -> None:
    """Files and refs become real files, perhaps on a disk that ignores letter case."""
    seen: dict[str, str] = {}
    for path in sorted(paths, key=len):
        parts = path.casefold().split("/")
        for length in range(1, len(parts) + 1):
            if other := seen.get("/".join(parts[:length])):
                raise HubError(f"{path} clashes with {other}.", "Conflict")
        seen[path.casefold()] = path


def repo_and_revision(name: str) -> tuple[str, str]:
    """Read REPO or REPO@REVISION."""
    repo_id, _, revision = name.partition("@")
    return repo_id, revision or "main"


class Content(StrEnum):
    COUNT_MODEL = "count model"
    CAUSAL_LM = "causal LM"
    TOKENIZER = "tokenizer"
    OTHER = "other"


# Any file of a model's marks a folder as one, or a model that had lost the others would pass as a tokenizer.
_MARKS = {
    Content.COUNT_MODEL: {"ngram.json", "stream.safetensors"},
    Content.CAUSAL_LM: {"config.json", "generation_config.json", *WEIGHTS},
    Content.TOKENIZER: {"tokenizer.json"},
}


def content_of(files: Collection[str] | Path) -> Content:
    """What a folder holds, or a revision with these files."""
    files = [path.name for path in files.glob("*")] if isinstance(files, Path) else files
    return next((content for content, marks in _MARKS.items() if not marks.isdisjoint(files)), Content.OTHER)
