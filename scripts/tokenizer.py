"""`lmlab tokenizer`"""

from dataclasses import replace
from pathlib import Path
from typing import Any

from cyclopts import App
from rich.text import Text

from lmlab.configs.parsing import split_commas
from lmlab.configs.system import lmlab_command
from lmlab.recipes.base.formatting import counted
from lmlab.tokenizer.spec import LOSSLESS_KINDS, parse_spec

from .options import COMPARED, By, FreeText, Json, Reading, Tokenizers
from .terminal import explain, say, show_json, show_table, stdout

app = App(name="tokenizer", help="Train tokenizers, and compare them with no model.")
_LOSSLESS = ",".join(LOSSLESS_KINDS)
_SHADES = ("black on #b8d8f0", "black on #f8dca0", "black on #b0e0c8", "black on #ecc4dc")


def _corpus(names: str, reading: Reading) -> Any:
    """The corpus, if a tokenizer is to be trained on it."""
    from lmlab.recipes.intake import Arguments, read_corpus

    if any(map(parse_spec, split_commas(names))):
        return read_corpus(reading.corpus, **reading.options())
    options = {"corpus": reading.corpus} | reading.options()
    return Arguments(options).refuse("no tokenizer here is to be trained", *options)


@app.command
def train(spec: str, /, *, out: Path, json: Json = False, reading: Reading = Reading()) -> None:
    """Train a tokenizer on the train split, into a folder that plain AutoTokenizer loads."""
    from lmlab.recipes.tokenizing import train_tokenizer

    tokenizer = train_tokenizer(spec, _corpus(spec, reading), out=out)
    if json:
        return show_json({"folder": str(out), "vocabulary": tokenizer.size, "fingerprint": tokenizer.fingerprint})
    say(f"Saved {tokenizer.size:,} tokens to {out}. Load them with AutoTokenizer.from_pretrained({str(out)!r}).")
    return say(f"To put them on the local hub: {lmlab_command('hub', 'push', str(out))}")


@app.command
def show(
    text: FreeText, /, *, tokenizers: Tokenizers = COMPARED, json: Json = False, reading: Reading = Reading()
) -> None:
    """Show one text as each tokenizer cuts it, with ids."""
    from lmlab.recipes.tokenizing import show_tokens
    from lmlab.tokenizer.view import LEGEND

    cuts = show_tokens(text, tokenizers, corpus=_corpus(tokenizers, reading))
    if json:
        return show_json(cuts)
    for each in cuts:
        say(f"{each.tokenizer}: {counted(len(each.tokens), 'token')}", "bold")
        lines = [(Text(), Text())]
        for place, token in enumerate(each.tokens):
            label = Text(token.label, _SHADES[place % len(_SHADES)])
            width = max(label.cell_len, len(str(token.id))) + 1
            if lines[-1][0].cell_len + width > stdout.width:
                lines.append((Text(), Text()))
            lines[-1][0].append(label).append(" " * (width - label.cell_len))
            lines[-1][1].append(str(token.id).ljust(width), "dim")
        stdout.print(*(line for both in lines for line in both), "", sep="\n", soft_wrap=True)
    return explain(LEGEND, "dim")


@app.command
def stats(
    *,
    tokenizers: Tokenizers = _LOSSLESS,
    split: str | None = None,
    by: By = None,
    json: Json = False,
    reading: Reading = Reading(),
) -> None:
    """Measure tokenizers on held-out text.

    Parameters
    ----------
    split
        Measure all of train, validation or test; or all, for a file that is held out already.
    """
    from lmlab.recipes.intake import read_corpus
    from lmlab.recipes.tokenizing import stats_tables, tokenizer_stats

    corpus = read_corpus(
        reading.corpus, by=by, **replace(reading, no_split=reading.no_split or split == "all").options()
    )
    found = tokenizer_stats(corpus, tokenizers=tokenizers, split=split)
    if json:
        return show_json(found)
    is_whole, trained = len(corpus.summary.splits) == 1, list(filter(parse_spec, split_commas(tokenizers)))
    say(f"Measured on {'all' if is_whole else f'the {split or corpus.held_out} split'} of {corpus.name}.")
    if trained and (is_whole or split == "train"):
        say(f"Trained on this same text, which flatters them: {', '.join(trained)}.")
    return show_table(*stats_tables(found))
