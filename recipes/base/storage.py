"""Files and folders that appear whole or not at all, and the cache that is built from them."""

import errno
import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import platformdirs
import xxhash
from filelock import FileLock

from lmlab.configs.errors import DiskFull, UserError
from lmlab.configs.record import Record

Cached = TypeVar("Cached", bound=Record)

_CACHE_LAYOUT = "v2"  # change it whenever the same input would be prepared differently
_CHECKED_BYTES = 1 << 22  # at the end of a cached file, where a write that was cut short shows
# Libraries wrap the system's error in their own, and numpy and torch drop its number.
_NO_ROOM = re.compile(
    r"No space left|not enough space|File too large|[Qq]uota exceeded"
    r"|requested and \d+ written|unexpected pos|failed writing"
)


@contextmanager
def writing_to(folder: Path) -> Iterator[None]:
    """Name the folder if its disk turns out to be full."""
    try:
        yield
    except Exception as error:
        if isinstance(error, DiskFull | UserError) or not _NO_ROOM.search(str(error)):
            raise
        folder = cache_root() if folder.is_relative_to(cache_root()) else folder
        message = f"There is no room left on the disk of {folder.absolute()}. Free some, and run the command again."
        raise DiskFull(errno.ENOSPC, message) from error


@contextmanager
def atomic(path: Path, scratch: Path | None = None) -> Iterator[Path]:
    """Yield a path to write a file or folder at. On success it reaches the disk, then takes the name `path`.

    The draft lies beside `path`, or in `scratch` on the same disk.
    """
    draft = _draft_for(path, scratch)
    try:
        with writing_to(path.parent):
            path.parent.mkdir(parents=True, exist_ok=True)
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
            if file != path:  # safetensors makes its files private, whatever the umask
                file.chmod(path.stat().st_mode & 0o666)


def checksum(path: Path, last_bytes: int | None = None) -> str | None:
    """The size and a hash of a file, or of its end. None if it is gone."""
    if not path.is_file():
        return None
    size, content = path.stat().st_size, xxhash.xxh3_64()
    with path.open("rb") as file:
        file.seek(max(size - (last_bytes or size), 0))
        while chunk := file.read(1 << 20):
            content.update(chunk)
    return f"{size}:{content.hexdigest()}"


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
        draft.write_bytes(text.encode(errors="backslashreplace"))  # a path need not be UTF-8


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


def cache_entry(kind: str, name: str) -> Path | None:
    """None unless it is whole: temp cleaners and full disks damage caches."""
    entry = cache_root() / _CACHE_LAYOUT / kind / name
    try:
        recorded = json.loads((entry / "checksums.json").read_bytes())
    except (OSError, ValueError):
        return None
    return entry / "whole" if recorded == _checksums(entry / "whole") else None


def _checksums(folder: Path) -> dict[str, str | None]:
    return {path.name: checksum(path, _CHECKED_BYTES) for path in folder.glob("[!.]*")}


def cached(kind: str, key: Any, build: Callable[[Path], object]) -> Path:
    """Return the cache folder for `key`, which `build` fills the first time, and again if it is damaged."""
    entry = cache_root() / _CACHE_LAYOUT / kind / digest(key)
    if not cache_entry(kind, entry.name):
        with writing_to(cache_root()):
            entry.mkdir(parents=True, exist_ok=True)
            with FileLock(entry / "lock"):
                if not cache_entry(kind, entry.name):
                    sweep(entry)
                    with atomic(entry / "whole") as draft:
                        draft.mkdir()
                        build(draft)
                    write_json(entry / "checksums.json", _checksums(entry / "whole"))
    return entry / "whole"


def cached_record(kind: type[Cached], key: object, compute: Callable[[], Cached]) -> Cached:
    folder = cached(kind.__name__.strip("_").lower(), key, lambda draft: write_json(draft / "record.json", compute()))
    return kind.of(read_json(folder / "record.json"))
