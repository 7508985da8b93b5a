"""The recipes that train tokenizers and look at them, with no model."""

from collections.abc import Sequence
from pathlib import Path

from lmlab.configs.errors import UserError
from lmlab.configs.record import Record
from lmlab.tokenizer.codec import Tokenizer
from lmlab.tokenizer.spec import COMPARED_KINDS, LOSSLESS_KINDS, parse_spec
from lmlab.tokenizer.stats import Stats, measure
from lmlab.tokenizer.view import Token, cut

from .base.storage import is_occupied
from .corpus.corpus import Corpus
from .corpus.text import canonical
from .intake import CorpusArgument, read_corpus
from .load import TokenizerArgument, existing_tokenizer, get_tokenizer, tokenizer_label, tokenizer_names
from .report.notebook import Shown
from .report.pages import part
from .report.table import Table
from .report.tables import stats_by_part, stats_table
from .stages.cards import save_tokenizer

Tokenizers = TokenizerArgument | Sequence[TokenizerArgument]
_MEASURED_BYTES = 2_000_000


class Cuts(Record):
    tokenizer: str
    tokens: list[Token]


class TokenizerStats(Stats):
    tokenizer: str
    split: str
    parts: dict[str, Stats] | None = None


def _read(corpus: CorpusArgument) -> Corpus:
    return corpus if isinstance(corpus, Corpus) else read_corpus(corpus)


def _load(tokenizers: Tokenizers, corpus: CorpusArgument) -> dict[str, Tokenizer]:
    """The corpus is read only if one of them has to be trained."""
    names = tokenizer_names(tokenizers)
    text = _read(corpus) if any(map(parse_spec, names)) else None
    return {tokenizer_label(name): get_tokenizer(name, text) if text else existing_tokenizer(name) for name in names}


def train_tokenizer(spec: str, corpus: CorpusArgument = None, *, out: str | Path | None = None) -> Tokenizer:
    """Train a tokenizer such as "bpe:8192" on the train split. Any recipe takes it in place of a name.

    Args:
        corpus: To choose how it is read, pass what `read_corpus` returned.
        out: Also save it to this folder, with a card. Plain `AutoTokenizer` loads it.
    """
    folder = Path(out).expanduser().absolute() if out else None
    if folder and is_occupied(folder):
        raise UserError(f"{out} is not empty. Choose another folder with --out.")
    text = _read(corpus) if parse_spec(spec) else None
    [tokenizer] = _load([spec], text).values()
    if folder:
        save_tokenizer(tokenizer, text, folder)
    return tokenizer


def show_tokens(text: str, tokenizers: Tokenizers = COMPARED_KINDS, *, corpus: CorpusArgument = None) -> list[Cuts]:
    """Cut `text` with each tokenizer. A notebook shows the cuts in colour.

    Args:
        corpus: What to train a tokenizer on that is named by its kind. Default: sotu.
    """
    loaded = _load(tokenizers, corpus)
    cuts = [Cuts(tokenizer=name, tokens=cut(tokenizer, canonical(text))) for name, tokenizer in loaded.items()]
    return Shown(cuts, lambda: "".join(part("cuts", each.tokenizer, each.tokens) for each in cuts))


def tokenizer_stats(
    corpus: CorpusArgument = None,
    *,
    tokenizers: Tokenizers = LOSSLESS_KINDS,
    split: str | None = None,
    by: str | None = None,
) -> list[TokenizerStats]:
    """Measure each tokenizer on held-out text: bytes per token, tokens per word and so on.

    Args:
        split: "train", "validation" or "test", or "all" for a text that is held out already. All of it is measured.
            Default: up to 2 MB of validation.
        by: A field, "file" or "folder". Each of its values is measured by itself too, in `parts`.
    """
    if by and isinstance(corpus, Corpus):
        raise UserError("This corpus is read already. Give `by` to read_corpus, and leave it out here.")
    text = corpus if isinstance(corpus, Corpus) else read_corpus(corpus, split=False if split == "all" else None, by=by)
    splits = list(text.summary.splits) if split == "all" else [split or text.held_out]
    if not text.has(splits[0]):
        raise UserError(f"{text.name} has no {split} split. Give one of {', '.join(text.summary.splits)} or all.")
    size = sum(map(text.bytes, splits)) if split or len(text.summary.splits) == 1 else _MEASURED_BYTES
    labels = sorted({label for each in splits for label in text.parts(each)})

    def measured(tokenizer: Tokenizer, label: str | None = None) -> Stats:
        """With parts it reads all, or a small one might not be in the sample."""
        documents = (d for each in splits for d in (text.documents(each) if labels else text.sample(each, size)))
        return measure(tokenizer, (document.text for document in documents if label in (None, document.part)))

    stats = [
        TokenizerStats(
            tokenizer=name,
            split=split or splits[0],
            parts={label: measured(tokenizer, label) for label in labels} or None,
            **measured(tokenizer),
        )
        for name, tokenizer in _load(tokenizers, text).items()
    ]
    return Shown(stats, lambda: "".join(part("table", table) for table in stats_tables(stats)))


def stats_tables(stats: Sequence[TokenizerStats]) -> list[Table]:
    parts = {each.tokenizer: each.parts for each in stats if each.parts}
    return [stats_table({each.tokenizer: each for each in stats}), *([stats_by_part(parts)] if parts else [])]
