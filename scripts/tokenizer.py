"""`lmlab tokenizer`"""

from dataclasses import asdict
from pathlib import Path

from cyclopts import App
from rich.text import Text

from ..configs.errors import UserError
from ..configs.typed import listed
from .options import COMPARED, FreeText, Json, Reading, Tokenizers
from .terminal import say, show_json, show_table, stdout

app = App(name="tokenizer", help="Train tokenizers, and compare them with no model.")
_SHADES = ("black on #b8d8f0", "black on #f8dca0", "black on #b0e0c8", "black on #ecc4dc")
_MEASURED_BYTES = 2_000_000


@app.command
def train(spec: str, /, *, out: Path, json: Json = False, reading: Reading = Reading()) -> None:
    """Train a tokenizer on the train split, into a folder that plain AutoTokenizer loads."""
    from ..recipes.intake import read_tokenizers
    from ..recipes.storage import atomic, is_occupied

    if is_occupied(out):
        raise UserError(f"{out} is not empty. Choose another folder with --out.")
    [tokenizer] = read_tokenizers([spec], reading.corpus, **reading.options()).values()
    with atomic(out.absolute()) as draft:
        tokenizer.save(draft)
    if json:
        return show_json({"folder": str(out), "vocabulary": tokenizer.size, "fingerprint": tokenizer.fingerprint})
    return say(f"Saved {tokenizer.size:,} tokens to {out}. Load them with AutoTokenizer.from_pretrained({str(out)!r}).")


@app.command
def show(
    text: FreeText, /, *, tokenizers: Tokenizers = COMPARED, json: Json = False, reading: Reading = Reading()
) -> None:
    """Show one text as each tokenizer cuts it, with ids."""
    from ..recipes.corpus.text import canonical
    from ..recipes.figures import counted
    from ..recipes.intake import read_tokenizers
    from ..tokenizer.view import cut

    found = read_tokenizers(listed(tokenizers), reading.corpus, **reading.options())
    cuts = {name: cut(tokenizer, canonical(text)) for name, tokenizer in found.items()}
    if json:
        return show_json(
            [{"tokenizer": name, "tokens": [asdict(token) for token in tokens]} for name, tokens in cuts.items()]
        )
    for name, tokens in cuts.items():
        say(f"{name}: {counted(len(tokens), 'token')}", "bold")
        lines = [(Text(), Text())]
        for place, token in enumerate(tokens):
            label = Text(token.label, _SHADES[place % len(_SHADES)])
            width = max(label.cell_len, len(str(token.id))) + 1
            if lines[-1][0].cell_len + width > stdout.width:
                lines.append((Text(), Text()))
            lines[-1][0].append(label).append(" " * (width - label.cell_len))
            lines[-1][1].append(str(token.id).ljust(width), "dim")
        stdout.print(*(line for both in lines for line in both), "", sep="\n", soft_wrap=True)
    return say("· space   ↵ line end   → tab   ‹E1› one byte of a character", "dim")


@app.command
def stats(
    *, tokenizers: Tokenizers = "word,char,bpe,unigram,byte", json: Json = False, reading: Reading = Reading()
) -> None:
    """Measure tokenizers on held-out text."""
    from ..recipes.intake import read_corpus
    from ..recipes.load import get_tokenizer
    from ..recipes.report.tables import stats_table
    from ..tokenizer.stats import measure

    corpus = read_corpus(reading.corpus, **reading.options())
    texts = [document.text for document in corpus.sample(corpus.held_out, _MEASURED_BYTES)]
    found = {name: asdict(measure(get_tokenizer(name, corpus), texts)) for name in listed(tokenizers)}
    if json:
        return show_json([{"tokenizer": name, "split": corpus.held_out, **figures} for name, figures in found.items()])
    say(f"Measured on the {corpus.held_out} split of {corpus.name}.")
    return show_table(stats_table(found))
