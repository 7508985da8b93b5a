"""The training text as lower-case words, whatever tokenizer a model uses."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lmlab.tokenizer.repeats import word_by_word
from lmlab.tokenizer.stats import WORDS

from .documents import Document

_BETWEEN_DOCUMENTS, _UNSEEN = 0, 1


def words(text: str) -> list[str]:
    return [word.lower() for word in WORDS.findall(text)]


class WordIndex:
    def __init__(self, documents: Iterable[Document]) -> None:
        numbers: dict[str, int] = defaultdict(itertools.count(2).__next__)
        listed = list(documents)
        parts = list(
            word_by_word(
                lambda pieces: ([numbers[word] for word in words(piece)] for piece in pieces),
                (document.text for document in listed),
            )
        )
        self._numbers, self._names = dict(numbers), [document.id for document in listed]
        self._ids = np.insert(np.concatenate(parts), np.cumsum([len(part) for part in parts]), _BETWEEN_DOCUMENTS)
        self._starts = np.append(0, np.flatnonzero(self._ids == _BETWEEN_DOCUMENTS) + 1)

    @cached_property
    def _counts(self) -> NDArray[np.int64]:
        return np.bincount(self._ids, minlength=2)

    def _encode(self, some: Sequence[str]) -> NDArray[np.int64]:
        return np.array([self._numbers.get(word, _UNSEEN) for word in some], dtype=np.int64)

    def counts(self, some: Sequence[str]) -> NDArray[np.int64]:
        return self._counts[self._encode(some)]

    def longest_copy(self, some: Sequence[str]) -> tuple[range, str | None]:
        """The longest run of `some` that is also in a training document, and that document."""
        ours = self._encode(some)
        here, there = np.arange(len(ours)), np.flatnonzero(np.isin(self._ids, ours))
        runs_here, runs_there = np.zeros(len(here), dtype=np.int64), np.zeros(len(there), dtype=np.int64)
        best: tuple[range, str | None] = range(0), None
        for length in range(len(ours)):
            # Lengthen every run by a word, and keep those that both texts still share, numbered afresh.
            inside = here + length < len(ours)
            here = here[inside]
            keys_here = runs_here[inside] * len(self._counts) + ours[here + length]
            keys_there = runs_there * len(self._counts) + self._ids[there + length]
            shared = np.isin(keys_there, keys_here)
            if not shared.any():
                break
            distinct, runs_here = np.unique(keys_here, return_inverse=True)
            there, runs_there = there[shared], np.searchsorted(distinct, keys_there[shared])
            start = int(here[np.argmax(runs_here == runs_there[0])])
            best = range(start, start + length + 1), self._names[np.searchsorted(self._starts, there[0], "right") - 1]
        return best

    def follows(self, subject: str, phrase: str, within: int) -> int:
        """How often `phrase` starts within so many words after `subject`, in the same document."""
        ends = self._places(subject) + len(words(subject)) - 1
        ahead = ends[:, None] + np.arange(1, within + 1)
        same_document = np.logical_and.accumulate(self._ids.take(ahead, mode="clip") != _BETWEEN_DOCUMENTS, axis=1)
        return int((np.isin(ahead, self._places(phrase)) & same_document).any(axis=1).sum())

    def _places(self, phrase: str) -> NDArray[np.int64]:
        first, *rest = self._encode(words(phrase) or [""])
        places = np.flatnonzero(self._ids == first)
        for offset, word in enumerate(rest, 1):
            places = places[self._ids[places + offset] == word]
        return places
