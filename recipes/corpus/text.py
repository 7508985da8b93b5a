"""Bytes on disk become canonical text: LF line ends, NFC, no byte-order mark."""

import codecs
import gzip
import io
import unicodedata
import zlib
from collections.abc import Iterator
from pathlib import Path

import webencodings

from ...configs.errors import UserError

LONGEST_DOCUMENT = 100_000_000  # characters in one row or line; plain text of any length is cut into sections
_CHUNK_BYTES = 1 << 20


def canonical(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii():
        return text
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UserError(f"The text holds half a character (U+{ord(text[error.start]):04X}). Remove it.") from error
    return unicodedata.normalize("NFC", text)


def form(path: Path) -> str:
    """The extension that tells how to read a file: `.csv` for `Notes.CSV.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _raw_chunks(path: Path) -> Iterator[bytes]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                yield chunk
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UserError(f"{path} is not a whole gzip file: {error}.") from error


def _decoder(encoding: str, errors: str) -> webencodings.IncrementalDecoder:
    try:
        b"\0".decode(encoding, "ignore")  # refuses codecs that are no text encoding
        return webencodings.IncrementalDecoder(webencodings.Encoding(encoding, codecs.lookup(encoding)), errors)
    except LookupError as error:
        raise UserError(f"No encoding is called {encoding}. Examples: utf-8, cp1252, shift_jis.") from error


def is_binary(path: Path, encoding: str) -> bool:
    opening = _decoder(encoding, "replace").decode(next(_raw_chunks(path), b"")[:8192])
    nuls = opening.count("\0")  # a stray one, as some exports leave, does not make text binary
    return nuls > 1 + len(opening) // 100 or (nuls > 0 and "\ufffd" in opening) or opening.startswith("%PDF-")


def read_chunks(path: Path, encoding: str) -> Iterator[str]:
    """Decode by the byte-order mark if there is one, else by `encoding`."""
    decoder = _decoder(encoding, "strict")
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    position = 0
    try:
        for chunk in _raw_chunks(path):
            position += len(chunk)
            yield newlines.decode(decoder.decode(chunk))
        yield newlines.decode(decoder.decode(b"", final=True), final=True)
    except UnicodeDecodeError as error:
        raise UserError(
            f"{path} is not {error.encoding} text: byte {position - len(error.object) + error.start:,} cannot be "
            "decoded. Name its encoding with --encoding, such as cp1252 or shift_jis."
        ) from error


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    """Yield each line with its LF. Unlike `str.splitlines`, no other character ends a line."""
    pending = ""
    for chunk in read_chunks(path, encoding):
        first, *rest = chunk.split("\n")
        pending += first
        if len(pending) > LONGEST_DOCUMENT:
            raise UserError(f"{path} has a line of over {LONGEST_DOCUMENT:,} characters. Cut it into several.")
        for line in rest:
            yield pending + "\n"
            pending = line
    if pending:
        yield pending
