"""`lmlab data`"""

from pathlib import Path
from typing import Any

from ..recipes.figures import percent, scaled
from ..recipes.report.table import Table
from .options import Json, Reading
from .terminal import bar, say, show_json, show_table


def data(*, export: Path | None = None, json: Json = False, reading: Reading = Reading()) -> None:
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
    for note in corpus.summary["notes"]:
        say(note)
    show_table(split_table(corpus.summary, leaks))
    show_table(_histogram([split["lengths"] for split in corpus.summary["splits"].values()]))
    show_overlap(leaks)
    return say(f"\nExported to {export}") if export else None


def _histogram(lengths: list[list[int]]) -> Table:
    counts = [sum(some[power] for some in lengths if power < len(some)) for power in range(max(map(len, lengths)))]
    first = next(power for power, count in enumerate(counts) if count)
    rows = [
        [f"{scaled(2**power, 'B')} to {scaled(2 ** (power + 1), 'B')}", f"{count:,}", bar(count / max(counts))]
        for power, count in enumerate(counts[first:], first)
    ]
    return Table(["Length", "Documents", ""], rows, prose=(0, 2))


def show_overlap(overlaps: dict[str, Any]) -> None:
    rows = [[case["id"], name, percent(case["share"])] for name, found in overlaps.items() for case in found["worst"]]
    if rows:
        copied = sum(found["mostly_copied"] for found in overlaps.values())
        caption = f"The share of passages of about nine words that the training text has too. Over half: {copied:,}."
        show_table(Table(["Most overlap", "In", "Also in train"], rows, prose=(0, 1), caption=caption))
