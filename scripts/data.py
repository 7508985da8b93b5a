"""`lmlab data`"""

import itertools
from pathlib import Path

from lmlab.recipes.base.formatting import scaled
from lmlab.recipes.report.table import Table

from .options import Json, Reading
from .results import show_overlap
from .terminal import bar, explain, say, show_json, show_notes, show_table


def data(reading: Reading = Reading(), *, export: Path | None = None, json: Json = False) -> None:
    """Show what is read from a corpus and how it splits, and check it for leaks.

    Parameters
    ----------
    export
        Write train.jsonl, validation.jsonl and test.jsonl to this folder.
    """
    from lmlab.recipes.corpus.corpus import load_corpus, open_source
    from lmlab.recipes.corpus.export import export_splits
    from lmlab.recipes.corpus.leaks import check_leaks
    from lmlab.recipes.intake import Arguments
    from lmlab.recipes.report.tables import split_table

    settings = Arguments(reading.options() | {"corpus": reading.corpus}).settings().corpus
    source = open_source(settings)
    corpus = load_corpus(settings, source)
    leaks = check_leaks(corpus)
    if export:
        export_splits(source, settings, export)
    if json:
        corpus.tell()
        return show_json(corpus.summary | {"leaks": leaks})
    say(f"{corpus.name}, fingerprint {corpus.fingerprint}" + ", already split" * corpus.summary.already_split, "bold")
    explain(f"{corpus.summary.read}\n{corpus.summary.document}")
    show_notes(corpus.summary.notes)
    say()
    for document in corpus.summary.excerpt:
        say(f"{document.id}: ", "cyan", end="")
        explain(document.text.replace("\n", " ↵ "))
    show_table(split_table(corpus.summary, leaks))
    show_table(_histogram([split.lengths for split in corpus.summary.splits.values()]))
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
