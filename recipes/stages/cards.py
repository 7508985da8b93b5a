"""Write a tokenizer's folder, which is made to be shared."""

from pathlib import Path

from lmlab.tokenizer.codec import Tokenizer
from lmlab.tokenizer.stats import measure

from ..base.storage import atomic, write_text
from ..corpus.corpus import Corpus
from ..report.pages import tokenizer_card

_CARD_BYTES = 200_000


def save_tokenizer(tokenizer: Tokenizer, corpus: Corpus | None, folder: Path) -> None:
    """With a card, if it was trained on `corpus`."""
    with atomic(folder) as draft:
        tokenizer.save(draft)
        if corpus:
            stats = measure(tokenizer, (document.text for document in corpus.sample(corpus.held_out, _CARD_BYTES)))
            write_text(draft / "README.md", tokenizer_card(tokenizer, stats.but(changes=None), corpus))
