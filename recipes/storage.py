"""Files and folders that appear whole or not at all, and the cache that is built from them."""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs
import xxhash
from filelock import FileLock

from ..configs.errors import UserError

_CACHE_LAYOUT = "v1"  # change it whenever the same input would be prepared differently


@contextmanager
def atomic(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a path to write a file or folder at. On success it reaches the disk, then takes the name `path`.

    The draft lies beside `path`, or in `scratch` on the same disk.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = _draft_for(path, scratch)
    try:
        yield draft
        flush(draft)
        if path.is_dir() and draft.is_dir():
            remove(path, scratch)
        draft.replace(path)
    finally:
        _delete(draft)


def _draft_for(path: Path, scratch: Path | None) -> Path:
    return (scratch or path.parent) / f".{uuid.uuid4().hex}.partial"


def flush(path: Path) -> None:
    for file in [path, *path.rglob("*")]:
        if file.is_file() and not file.is_symlink() and file.stat().st_nlink == 1:  # a link's bytes are there already
            with file.open("ab") as handle:
                os.fsync(handle.fileno())


def remove(path: Path, scratch: Path | None = None) -> None:
    """Rename first, so that a kill cannot leave half a folder under its name."""
    if path.exists():
        _delete(path.rename(_draft_for(path, scratch)))


def is_occupied(path: Path) -> bool:
    """Whether a folder written at `path` would replace anything."""
    return path.exists() and (path.is_file() or any(path.iterdir()))


def sweep(folder: Path) -> None:
    """Delete what killed writers left in `folder`. The caller holds its lock."""
    for draft in folder.glob(".*.partial"):
        _delete(draft)


def _delete(path: Path) -> None:
    def unlock(file: Path, error: BaseException) -> None:
        """Windows deletes no file that is read-only."""
        if not isinstance(error, PermissionError) or file.is_symlink() or not file.is_file():
            raise error
        file.chmod(file.stat().st_mode | 0o200)
        file.unlink()

    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, onerror=lambda _, name, failure: unlock(Path(name), failure[1]))
    else:
        try:
            path.unlink(missing_ok=True)
        except PermissionError as error:
            unlock(path, error)


def write_text(path: Path, text: str, scratch: Path | None = None) -> None:
    with atomic(path, scratch) as draft:
        draft.write_bytes(text.encode())


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    write_text(path, json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False) + "\n")


def read_json(path: Path, newest_format: int | None = None) -> Any:
    try:
        value = json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged: {error}.") from error
    if newest_format is not None and value.get("format", 0) > newest_format:
        raise UserError(f"{path} was written by a newer lmlab. Upgrade lmlab to open it.")
    return value


def digest(value: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(value, sort_keys=True).encode())


def cache_root() -> Path:
    return Path(os.environ.get("LMLAB_CACHE") or platformdirs.user_cache_dir("lmlab")).expanduser()


def data_root() -> Path:
    """For what must outlive the cache."""
    return Path(os.environ.get("LMLAB_DATA") or platformdirs.user_data_dir("lmlab")).expanduser()


def cache_folder(kind: str, name: str) -> Path:
    """It exists only once it is whole."""
    return cache_root() / _CACHE_LAYOUT / kind / name / "whole"


def cached(kind: str, key: Any, build: Callable[[Path], object]) -> Path:
    """Return the cache folder for `key`, which `build` fills the first time."""
    entry = cache_folder(kind, digest(key)).parent
    if not (entry / "whole").is_dir():
        entry.mkdir(parents=True, exist_ok=True)
        with FileLock(entry / "lock"):
            if not (entry / "whole").is_dir():
                sweep(entry)
                with atomic(entry / "whole") as draft:
                    draft.mkdir()
                    build(draft)
    return entry / "whole"
