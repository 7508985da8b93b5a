"""Documents, and the sections, lines or paragraphs that they are cut into."""

import itertools
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

SECTIONS_PER_DOCUMENT = 200
SHORTEST_CUT = 1000  # characters: a shorter document is never cut into sections
STREAMED_SECTIONS = "sections cut from very long text"

_ENDS = [re.compile(end) for end in ("\n\n", "\n", r"\.(?= )|。", " ")]
_BLANK_LINES = re.compile(r"\n\s*\n")

Counts = Counter[str]  # what was skipped or cut on the way in, by description


class Document(NamedTuple):
    id: str
    text: str
    group: str = ""
    fields: str = ""  # the row's other fields as JSON, where an export needs them
    part: str = ""  # its value of corpus.by
    stratum: str = ""  # and of corpus.stratify_by
    answers: str = ""  # in a conversation or a pair: where each starts and stops, as JSON


def sections(text: str, length: int, reach: float = 1.5) -> Iterator[str]:
    """Cut `text` into contiguous sections of about `length`: at a paragraph end, else a line end, else a space.

    The text after a place decides whether it is cut there, so an edit elsewhere, or another edition, moves few cuts.
    A section is at most `reach` times `length`, and the last at most twice.
    """
    start = 0
    while len(text) - start > 2 * length:
        near = (
            [end.end() for end in ends.finditer(text, start + length // 2, start + int(length * reach))]
            for ends in _ENDS
        )
        places = next(filter(None, near), [start + length])
        stop = min(places, key=lambda place: zlib.crc32(text[place : place + 12].encode()))
        yield text[start:stop]
        start = stop
    yield text[start:]


def in_sections(document: Document, length: int, shortest: int = SHORTEST_CUT, reach: float = 2) -> list[Document]:
    if len(document.text) < shortest or document.answers:
        return [document]
    return list(numbered(document, sections(document.text, length, reach), "§"))


def in_units(document: Document, unit: str) -> Iterator[Document]:
    """Apply `--documents`: make a document of each line or paragraph, or else keep it whole."""
    if unit == "list":  # spaces after an item are slips of the hand
        return (line._replace(text=line.text.rstrip(" \t")) for line in in_units(document, "line"))
    if unit not in ("line", "paragraph"):
        return iter([document])
    text = document.text.removesuffix("\n")
    return numbered(document, text.split("\n") if unit == "line" else _BLANK_LINES.split(text.strip("\n")), ":")


def numbered(whole: Document, parts: Iterable[str], mark: str) -> Iterator[Document]:
    """Name the parts of a document after it. A single part keeps its name."""
    parts = iter(parts)
    opening = list(itertools.islice(parts, 2))
    for number, text in enumerate(itertools.chain(opening, parts), 1):
        yield whole._replace(
            id=f"{whole.id}{mark}{number}" if len(opening) > 1 else whole.id,
            text=text,
            answers=whole.answers if text == whole.text else "",
        )
