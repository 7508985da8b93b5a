"""Folders, on disk or in a zip archive."""

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import IO, Any

from lmlab.configs.errors import UserError

from .readers.files import File


@dataclass(frozen=True)
class Folder:
    name: str  # within the corpus, and ending in / unless it is the top
    path: Path | None  # None inside an archive
    entries: Callable[[], dict[str, "File | Folder"]]  # by their own names
    size: Callable[[], int]


def disk_folder(path: Path, name: str = "") -> Folder:
    def entries() -> dict[str, File | Folder]:
        return {
            entry.name: disk_folder(entry, f"{name}{entry.name}/")
            if entry.is_dir()
            else File.at(entry, name + entry.name)
            for entry in path.iterdir()
            if entry.is_dir() or entry.is_file()
        }

    def size() -> int:
        total = 0
        for folder, _, files in os.walk(path):
            for file in files:
                with contextlib.suppress(OSError):
                    total += os.lstat(f"{folder}/{file}").st_size
        return total

    return Folder(name, path, entries, size)


@lru_cache(maxsize=8)  # each holds its file open
def _archive(file: File) -> Any:
    from fsspec.implementations.zip import ZipFileSystem

    try:
        return ZipFileSystem(file.open_stored())
    except Exception as error:  # zipfile raises several kinds
        raise UserError(f"{file} is not a whole zip file: {error}.") from error


def _open_member(file: File, member: str) -> IO[bytes]:
    opened: IO[bytes] = _archive(file).open(member)
    return opened


def zip_folder(file: File, name: str = "") -> Folder:
    sizes = {member: info["size"] for member, info in _archive(file).find("", detail=True).items()}

    def folder(prefix: str, members: list[str]) -> Folder:
        def entries() -> dict[str, File | Folder]:
            found: dict[str, File | Folder] = {}
            inner = defaultdict(list)
            for member in members:
                first, slash, _ = member.removeprefix(prefix).partition("/")
                if slash:
                    inner[first].append(member)
                else:
                    found[first] = File(
                        name + member, f"{file}/{member}", sizes[member], partial(_open_member, file, member)
                    )
            return found | {first: folder(f"{prefix}{first}/", some) for first, some in inner.items()}

        return Folder(name + prefix, None, entries, lambda: sum(sizes[member] for member in members))

    return folder("", list(sizes))
