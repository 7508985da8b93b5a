"""How preparing text scales: `make bench-scale`."""

import string
from pathlib import Path

import cyclopts
import numpy as np

from lmlab.recipes.report.table import Table

from .harness import measure, scratch

_WORDS_AT_ONCE = 500_000


def write_text(path: Path, megabytes: float, words_per_document: int | None) -> None:
    """Invented words under Zipf's law. With no `words_per_document`, all on one line."""
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list(string.ascii_lowercase), length)) for length in random.integers(2, 10, 50_000)]
    odds = 1 / (np.arange(len(words)) + 3)
    gaps = np.array([" ", ", ", ".\n" if words_per_document else ". ", ".\n<|endoftext|>\n"], dtype=object)
    ending = 1 / words_per_document if words_per_document else 0
    with path.open("w", encoding="utf-8") as file:
        while (missing := round(megabytes * 10**6) - file.tell()) > 0:
            chosen = np.array(words, dtype=object)[random.choice(len(words), _WORDS_AT_ONCE, p=odds / odds.sum())]
            between = random.choice(gaps, _WORDS_AT_ONCE, p=[0.9, 0.05, 0.05 - ending, ending])
            file.write("".join(np.stack([chosen, between], axis=1).ravel())[:missing])


def main(megabytes: tuple[int, ...] = (100, 1000), one_line_megabytes: int = 50) -> None:
    """Time `lmlab data`, then `lmlab pretrain` up to its plan, then a second `pretrain` up to its first sample."""
    rows = []
    for size, line_breaks in [(one_line_megabytes, False), *((size, True) for size in megabytes)]:
        with scratch():
            write_text(Path("text.txt"), size, 500 if line_breaks else None)
            data = measure("data", "--corpus", "text.txt")
            first = measure("pretrain", "--corpus", "text.txt", "--out", "first", until="Expect about")
            second = measure("pretrain", "--corpus", "text.txt", "--out", "second", until="Step 0")
        seconds = (data.seconds, first.seconds, second.seconds)
        peak = max(run.peak_bytes for run in (data, first, second))
        name = f"{size:,} MB" + ("" if line_breaks else ", no line breaks")
        speed = size / (data.seconds + first.seconds)
        rows.append([name, *(f"{each:.1f} s" for each in seconds), f"{speed:.1f}", f"{peak / 1e9:.2f} GB"])
    header = [
        "Text",
        "Read, split, leak check",
        "Tokenize and plan",
        "Second start",
        "MB/s of the first two",
        "Peak memory",
    ]
    print(Table(header, rows).markdown())


if __name__ == "__main__":
    cyclopts.run(main)
