"""Where one document ends and the next begins."""

import itertools
import math
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

LONGEST_PASSAGE = 16_000_000  # characters of plain text held at once; a longer passage is cut as it streams by
SECTIONS_PER_DOCUMENT = 200  # 5% of them is enough for an interval
STREAMED_SECTIONS = "sections cut from very long text"

_SEPARATOR = re.compile(r"^[ \t]*<\|endoftext\|>[ \t]*\n", re.MULTILINE)
_ENDS = [re.compile(end) for end in ("\n\n", "\n", r"\.(?= )|。", " ")]
_BLANK_LINES = re.compile(r"\n\s*\n")

Counts = Counter[str]  # what was skipped or cut on the way in, by description


class Document(NamedTuple):
    id: str
    text: str
    group: str = ""


def passages(chunks: Iterable[str], counts: Counts) -> Iterator[str]:
    """Yield the text between lines that hold only `<|endoftext|>`."""
    held, searched, streaming = "", 0, False
    for chunk in chunks:
        held += chunk
        start = 0
        for separator in _SEPARATOR.finditer(held, searched):
            yield held[start : separator.start()]
            start, streaming = separator.end(), False
        held = held[start:]
        if len(held) > LONGEST_PASSAGE or (streaming and len(held) > LONGEST_PASSAGE // 4):
            *whole, held = sections(held, LONGEST_PASSAGE // SECTIONS_PER_DOCUMENT)
            counts[STREAMED_SECTIONS] += len(whole)
            streaming = True
            yield from whole
        searched = max(len(held) - 200, 0)  # a separator may straddle two chunks
    closing = _SEPARATOR.search(held + "\n", searched)
    yield held[: closing.start()] if closing else held


def sections(text: str, length: int) -> Iterator[str]:
    """Cut `text` into contiguous sections of about `length`: at a paragraph end, else a line end, else a space.

    The text after a place decides whether it is cut there, so an edit elsewhere, or another edition, moves few cuts.
    """
    start = 0
    while len(text) - start > 2 * length:
        near = (
            [end.end() for end in ends.finditer(text, start + length // 2, start + length * 3 // 2)] for ends in _ENDS
        )
        places = next(filter(None, near), [start + length])
        stop = min(places, key=lambda place: zlib.crc32(text[place : place + 12].encode()))
        yield text[start:stop]
        start = stop
    yield text[start:]


def in_sections(document: Document, shortest: int) -> list[Document]:
    """The cuts depend on this document alone, so that no other document moves them."""
    size = len(document.text)
    if size < shortest:
        return [document]
    length = max(size / SECTIONS_PER_DOCUMENT, min(1000, size / 20), 64)
    # A power of two, so that it stays the same as the text grows a little.
    return list(numbered(document, sections(document.text, 2 ** round(math.log2(length))), "§"))


def in_units(document: Document, unit: str) -> Iterator[Document]:
    """Apply `--documents`: keep the document whole, or make one of each line or paragraph."""
    if unit == "file":
        return iter([document])
    text = document.text.removesuffix("\n")
    return numbered(document, text.split("\n") if unit == "line" else _BLANK_LINES.split(text.strip("\n")), ":")


def numbered(whole: Document, parts: Iterable[str], mark: str) -> Iterator[Document]:
    """Name the parts of a document after it. A single part keeps its name."""
    parts = iter(parts)
    opening = list(itertools.islice(parts, 2))
    for number, text in enumerate(itertools.chain(opening, parts), 1):
        yield Document(f"{whole.id}{mark}{number}" if len(opening) > 1 else whole.id, text, whole.group)
