"""`+phrases`: tokens that span words, learned by a second round of BPE over the first round's tokens.

The method is SuperBPE (Liu and others, 2025).
"""

import itertools
import json
import re
from collections.abc import Container, Iterable, Iterator

import numpy as np
import tokenizers
from tokenizers import models, trainers

from .codec import Tokenizer

WORDS_SHARE = 0.8  # of the vocabulary, for the first round
_MOST_TOKENS = 1_000_000  # that the second round sees
_FIRST = 0x10000  # each token is written as one character, from this one on
_RUN = re.compile("[^ ]{2,24}")  # the trainer's time grows with a run's length


def phrase_merges(words: Tokenizer, texts: Iterable[str], count: int, taken: Container[str]) -> list[tuple[str, str]]:
    """At most `count` pairs of tokens to join, in order. None gives a token in `taken`."""
    backend = tokenizers.Tokenizer(models.BPE())
    runs = _runs(words, texts)
    trainer = trainers.BpeTrainer(vocab_size=len(set("".join(runs))) + count, min_frequency=3, show_progress=False)
    backend.train_from_iterator(runs, trainer)
    tokens = {chr(_FIRST + number): token for token, number in words.backend.get_vocab().items()}
    merges = []
    for left, right in json.loads(backend.to_str())["model"]["merges"]:
        if left in tokens and right in tokens and tokens[left] + tokens[right] not in taken:
            tokens[left + right] = tokens[left] + tokens[right]
            merges.append((tokens[left], tokens[right]))
    return merges


def _runs(words: Tokenizer, texts: Iterable[str]) -> list[str]:
    """The stretches of tokens that a phrase may lie in. Of a long text, an even sample."""
    pieces = [piece.decode(errors="ignore") for piece in words.pieces]
    is_number = [any(map(str.isnumeric, piece)) for piece in pieces]
    letters = [
        " " if is_number[n] else chr(_FIRST + n) + " " * piece.endswith((".", "!", "?", "\n"))
        for n, piece in enumerate(pieces)
    ]

    def written() -> Iterator[str]:
        for ids in words.encode_all(texts):
            yield from _RUN.findall("".join(map(letters.__getitem__, ids.tolist())))

    runs = list(written())
    share = _MOST_TOKENS / max(sum(map(len, runs)), 1)
    return list(itertools.compress(runs, np.random.default_rng(0).random(len(runs)) < share))
