"""`lmlab data`"""

import itertools
from pathlib import Path

from ..recipes.figures import scaled
from ..recipes.report.table import Table
from .options import Json, Reading
from .results import show_overlap
from .terminal import bar, say, show_json, show_notes, show_table


def data(reading: Reading = Reading(), *, export: Path | None = None, json: Json = False) -> None:
    """Show how a corpus splits, and check it for leaks.

    Parameters
    ----------
    export
        Write train.jsonl, validation.jsonl and test.jsonl to this folder.
    """
    from ..recipes.corpus.leaks import check_leaks
    from ..recipes.intake import read_corpus
    from ..recipes.report.tables import split_table

    corpus = read_corpus(reading.corpus, **reading.options())
    leaks = check_leaks(corpus)
    if export:
        corpus.export(export)
    if json:
        return show_json({"name": corpus.name, **corpus.summary, "leaks": leaks})
    say(
        f"{corpus.name}, fingerprint {corpus.fingerprint}" + ", already split" * corpus.summary["already_split"], "bold"
    )
    show_notes(corpus.summary["notes"])
    show_table(split_table(corpus.summary, leaks))
    show_table(_histogram([split["lengths"] for split in corpus.summary["splits"].values()]))
    show_overlap(leaks)
    return say(f"\nExported to {export}") if export else None


def _histogram(lengths: list[list[int]]) -> Table:
    counts = list(map(sum, itertools.zip_longest(*lengths, fillvalue=0)))
    first = next(power for power, count in enumerate(counts) if count)
    rows = [
        [f"{scaled(2**power, 'B')} to {scaled(2 ** (power + 1), 'B')}", f"{count:,}", bar(count / max(counts))]
        for power, count in enumerate(counts[first:], first)
    ]
    return Table(["Length", "Documents", ""], rows, prose=(0, 2))
