"""A file, on disk or in an archive, and the text in it."""

import codecs
import io
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

import webencodings

from lmlab.configs.errors import UserError

LONGEST_DOCUMENT = 100_000_000  # characters in one row or line; plain text of any length is cut into sections
OPENING_BYTES = 1 << 16
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".xz": "xz", ".zst": "zstd"}  # by fsspec's names
_CHUNK_BYTES = 1 << 20
_CODE_FORM = re.compile(r"\.(c|cc|cpp|go|h|ipynb|java|jsx?|kt|lua|m|php|py|r|rb|rs|sh|swift|tsx?|ya?ml)")


@dataclass(frozen=True, eq=False)
class File:
    name: str  # within the corpus, with / between folders
    shown: str  # in messages
    size: int  # as it is stored
    open_stored: Callable[[], IO[bytes]]

    @classmethod
    def at(cls, path: Path, name: str | None = None) -> "File":
        return cls(name or path.name, str(path), path.stat().st_size, lambda: path.open("rb"))

    def __str__(self) -> str:
        return self.shown

    @property
    def compression(self) -> str | None:
        return COMPRESSIONS.get(PurePosixPath(self.name).suffix.lower())

    @property
    def form(self) -> str:
        """The extension that tells how to read it: `.csv` for `Notes.CSV.gz`."""
        path = PurePosixPath(self.name.lower())
        return (path.with_suffix("") if self.compression else path).suffix

    @property
    def is_code(self) -> bool:
        return bool(_CODE_FORM.fullmatch(self.form))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        with self.open_stored() as stored:
            if not self.compression:
                yield stored
                return
            from fsspec.compression import compr

            with compr[self.compression](stored, mode="rb") as unpacked:
                yield unpacked

    def chunks(self, size: int) -> Iterator[bytes]:
        try:
            with self.open() as file:
                while chunk := file.read(size):
                    yield chunk
        except Exception as error:  # each format raises its own
            if isinstance(error, OSError) and error.errno:
                raise
            raise UserError(f"{self} is not a whole {self.compression or 'archived'} file: {error}.") from error


def _decoder(encoding: str, errors: str) -> webencodings.IncrementalDecoder:
    try:
        b"\0".decode(encoding, "ignore")  # refuses codecs that are no text encoding
        return webencodings.IncrementalDecoder(webencodings.Encoding(encoding, codecs.lookup(encoding)), errors)
    except LookupError as error:
        raise UserError(f"No encoding is called {encoding}. Examples: utf-8, cp1252, shift_jis.") from error


def read_opening(file: File, encoding: str) -> tuple[str, bool]:
    """The start of the text, which tells what kind of file this is, and whether that is all of it."""
    data = next(file.chunks(OPENING_BYTES), b"")
    is_all = len(data) < OPENING_BYTES
    text = _decoder(encoding, "replace").decode(data, final=is_all)
    return text.replace("\r\n", "\n").replace("\r", "\n"), is_all


def is_binary(file: File, opening: str) -> bool:
    opening = opening[:8192]
    nuls = opening.count("\0")  # a stray one, as some exports leave, does not make text binary
    found = nuls > 1 + len(opening) // 100 or (nuls > 0 and "\ufffd" in opening) or opening.startswith("%PDF-")
    return found and file.form != ".parquet"


def read_chunks(file: File, encoding: str) -> Iterator[str]:
    """Decode by the byte-order mark if there is one, else by `encoding`."""
    decoder = _decoder(encoding, "strict")
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    position = 0
    try:
        for chunk in file.chunks(_CHUNK_BYTES):
            position += len(chunk)
            yield newlines.decode(decoder.decode(chunk))
        yield newlines.decode(decoder.decode(b"", final=True), final=True)
    except UnicodeDecodeError as error:
        raise UserError(
            f"{file} is not {error.encoding} text: byte {position - len(error.object) + error.start:,} cannot be "
            "decoded. Name its encoding with --encoding, such as cp1252 or shift_jis."
        ) from error


def read_lines(file: File, encoding: str) -> Iterator[str]:
    """Yield each line with its LF. Unlike `str.splitlines`, no other character ends a line."""
    pending = ""
    for chunk in read_chunks(file, encoding):
        first, *rest = chunk.split("\n")
        pending += first
        if len(pending) > LONGEST_DOCUMENT:
            raise UserError(f"{file} has a line of over {LONGEST_DOCUMENT:,} characters. Cut it into several.")
        for line in rest:
            yield pending + "\n"
            pending = line
    if pending:
        yield pending
