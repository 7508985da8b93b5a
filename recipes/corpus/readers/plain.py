"""Plain text: where its passages end, and whether it is a list."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from ..documents import SECTIONS_PER_DOCUMENT, STREAMED_SECTIONS, Counts, sections

LONGEST_PASSAGE = 16_000_000  # characters of plain text held at once; a longer passage is cut as it streams by

_MARKER = r"<\|(?:end|start)oftext\|>[ \t]*\n?"
_MARKERS = re.compile(f"{_MARKER}(?:{_MARKER})*")
_MARKER_ON_ITS_OWN_LINE = re.compile(r"^[ \t]*<\|endoftext\|>[ \t]*\n", re.MULTILINE)

_STOP = r"[.!?…。！？।؟][\"'”’»)」』]*"
_ENDS_A_SENTENCE = re.compile(rf"{_STOP}$")
_HOLDS_SEVERAL_SENTENCES = re.compile(rf"\w\w{_STOP} +[^\sa-z]|[。！？].{{4}}")
_RUNS_ON = re.compile(r"(?:[,;:，、；—–]| -|--)$")
_SPEAKER = re.compile(r".{0,40}?(\w+)[:：](?: |$)")


def passages(chunks: Iterable[str], counts: Counts, inline: bool) -> Iterator[str]:
    """Yield the text between `<|endoftext|>` markers: those anywhere if `inline`, else those on a line of their own."""
    separator = _MARKERS if inline else _MARKER_ON_ITS_OWN_LINE
    held, searched, streaming = "", 0, False
    for chunk in itertools.chain(filter(None, chunks), [""]):
        held += chunk
        start = 0
        for found in separator.finditer(held if chunk else held + "\n", searched):
            if chunk and found.end() == len(held):  # the next chunk may hold more of it
                break
            if passage := held[start : found.start()].rstrip(" \t"):
                yield passage
            start, streaming = found.end(), False
        held = held[start:]
        if len(held) > LONGEST_PASSAGE or (streaming and len(held) > LONGEST_PASSAGE // 4):
            *whole, held = sections(held, LONGEST_PASSAGE // SECTIONS_PER_DOCUMENT)
            counts[STREAMED_SECTIONS] += len(whole)
            streaming = True
            yield from whole
        searched = max(len(held) - 200, 0)  # a separator may straddle two chunks
    if held:
        yield held


def list_length(opening: str) -> int:
    """How many lines the opening of a list has: of names, molecules or single sentences. For any other text, 0."""
    lines = opening.strip("\n").split("\n")
    items = [line.strip() for line in lines if line.strip()]
    if len(items) < max(0.95 * len(lines), 2) or "oftext|>" in opening:
        return 0
    some = items[:: len(items) // 500 + 1]

    def share(test: Callable[[str], object]) -> float:
        return sum(1 for line in some if test(line)) / len(some)

    whole_sentences = share(_ENDS_A_SENTENCE.search)
    is_verse = share(_RUNS_ON.search) > 0.05 or 0.2 < whole_sentences < 0.7
    is_prose = share(_HOLDS_SEVERAL_SENTENCES.search) > 0.4 or (whole_sentences < 0.7 and _is_wrapped(items[:500]))
    speakers = Counter(found[1] for line in some if (found := _SPEAKER.match(line)))
    is_dialogue = speakers.total() > 0.3 * len(some) and len(speakers) < speakers.total() / 3
    is_indented = 0.1 < sum(line[:1].isspace() for line in lines) / len(lines) < 0.9
    return 0 if is_verse or is_prose or is_dialogue or is_indented else len(items)


def _is_wrapped(lines: Sequence[str]) -> bool:
    """Whether most lines end just where the next word would not have fitted."""
    width = sorted(map(len, lines))[len(lines) * 98 // 100]
    full = sum(" " in line and len(f"{line} {below.split()[0]}") > width for line, below in itertools.pairwise(lines))
    return width >= 30 and full > 0.6 * len(lines)
