"""How much of each held-out document also occurs in the training text."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlab.configs.record import Record

from ..base.storage import cached_record
from ..progress import listener
from .corpus import Corpus
from .documents import Document
from .shingles import Hashes, shingles

PASSAGE_LETTERS = 40  # about nine words: longer than a stock phrase
_MOST_PASSAGES = 4_000_000  # of more held-out text than this, an even sample of passages is looked up
_WORST = 5


class Case(Record):
    id: str
    share: float


class Overlap(Record):
    share: float  # of all passages
    mostly_copied: int  # documents
    worst: list[Case]


class _Leaks(Record):
    splits: dict[str, Overlap]


def check_leaks(corpus: Corpus) -> dict[str, Overlap]:
    """The overlap of each held-out split with train."""
    splits = [name for name in ("validation", "test") if corpus.has(name)]

    def check() -> _Leaks:
        documents = {name: list(corpus.documents(name)) for name in splits}
        found, total = _passages_found([d.text for name in splits for d in documents[name]], corpus.texts("train"))
        bounds = np.cumsum([len(documents[name]) for name in splits])[:-1]
        parts = zip(splits, np.split(found, bounds), np.split(total, bounds), strict=True)
        return _Leaks(splits={name: _summary(documents[name], *counts) for name, *counts in parts})

    return cached_record(_Leaks, corpus.summary.cache_name, check).splits if splits else {}


def overlap(documents: Sequence[Document], training_texts: Iterable[str]) -> Overlap:
    return _summary(documents, *_passages_found([document.text for document in documents], training_texts))


def _summary(documents: Sequence[Document], found: NDArray[Any], total: NDArray[Any]) -> Overlap:
    shares = found / np.maximum(total, 1)
    worst = [Case(id=documents[i].id, share=float(shares[i])) for i in np.argsort(-shares, kind="stable")[:_WORST]]
    share = float(found.sum() / max(total.sum(), 1))
    return Overlap(share=share, mostly_copied=int(np.sum(shares > 0.5)), worst=[case for case in worst if case.share])


def _passages_found(held_out: Sequence[str], training_texts: Iterable[str]) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each held-out text: how many of its passages occur in training, and how many were looked up."""
    step = sum(map(len, held_out)) // _MOST_PASSAGES + 1
    owner_parts, hash_parts = [], []
    for numbers, sizes, hashes in shingles(held_out, PASSAGE_LETTERS):
        owner_parts.append(np.repeat(numbers, sizes)[::step].copy())
        hash_parts.append(hashes[::step].copy())
    owners = np.concatenate(owner_parts)
    wanted, which = np.unique(np.concatenate(hash_parts), return_inverse=True)

    def slots(hashes: Hashes) -> NDArray[np.int64]:
        return (hashes >> np.uint64(60 - len(wanted).bit_length())).view(np.int64)

    # A table of leading bits turns most passages away before the slow exact search.
    maybe = np.zeros(2 ** (len(wanted).bit_length() + 4), dtype=bool)
    maybe[slots(wanted)] = True
    seen = np.zeros(len(wanted), dtype=bool)
    with listener().task("Checking for leaks"):
        for _, _, hashes in shingles(training_texts, PASSAGE_LETTERS):
            likely = np.sort(hashes[maybe[slots(hashes)]])
            places = np.searchsorted(wanted, likely).clip(max=len(wanted) - 1)
            seen[places[wanted[places] == likely]] = True
    return np.bincount(owners, seen[which], len(held_out)), np.bincount(owners, minlength=len(held_out))
