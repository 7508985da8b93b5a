"""A count model behind the `LanguageModel` and `CountModel` protocols."""

import itertools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmlab.configs.schema import NgramSettings
from lmlab.tokenizer.codec import Ids, Tokenizer

from ..base.model import Floats, Occurrence, Sampling, Window
from ..corpus.tokens import Stream
from .counts import ABSENT, Level, count_levels
from .smoothing import Lookup, Weights, probabilities, weigh

_SHOWN_BEFORE = 8  # tokens of an occurrence


@dataclass(frozen=True)
class Training:
    """What a count model is made from."""

    tokenizer: Tokenizer
    stream: Stream
    names: Sequence[str]  # of the documents
    open_vocabulary: bool = True  # whether <unk>, if the tokenizer has it, is an outcome
    own_alphabet: bool = False  # only the tokens of the text are outcomes, and not every byte

    def levels(self) -> Iterator[Level]:
        return count_levels(self.stream.ids, self.tokenizer.end_id, self.tokenizer.size)


class NgramModel:
    context_tokens: int | None = None
    sampling = Sampling()

    def __init__(
        self, training: Training, settings: NgramSettings, levels: Sequence[Level] = (), weights: Sequence[Weights] = ()
    ) -> None:
        """Counts up to `settings.order`, unless `levels`, and the `weights` of the lowest of them, are at hand."""
        self.levels = list(levels or itertools.islice(training.levels(), settings.order))
        self.order = len(self.levels)
        self.training, self.settings = training, settings.model_copy(update={"order": self.order})
        self.tokenizer, self.start_id = training.tokenizer, training.tokenizer.end_id
        missing = range(len(weights) + 1, self.order + 1)
        # The largest level starts first. A third thread would hold a third level's working arrays.
        with ThreadPoolExecutor(2) as pool:
            found = pool.map(lambda n: weigh(self.levels, n, settings.smoothing == "kneser-ney"), reversed(missing))
        self.weights = [*weights, *reversed(list(found))]
        outcomes = (self.levels[0].counts > 0).astype(float) if training.own_alphabet else np.ones(self.tokenizer.size)
        if not training.open_vocabulary and self.tokenizer.unknown_id is not None:
            outcomes[self.tokenizer.unknown_id] = 0
        self.uniform: Floats = outcomes / outcomes.sum()

    def extended(self, level: Level) -> "NgramModel":
        """The model of the next order."""
        return NgramModel(self.training, self.settings, [*self.levels, level], self.weights[:-1])

    def log_probabilities(self, windows: Sequence[Window]) -> Floats:
        ids = np.concatenate([window.ids for window in windows])
        lengths = np.array([len(window.ids) for window in windows])
        depths = np.arange(len(ids)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        scored = depths >= np.repeat(lengths - [window.scored for window in windows], lengths)
        chances = probabilities(self.settings, self.weights, self._look_up(ids, depths), self.uniform[ids])
        with np.errstate(divide="ignore"):
            return np.log(chances, out=chances)[np.flatnonzero(scored)]

    def _look_up(self, ids: Ids, depths: NDArray[np.int64]) -> Iterator[Lookup]:
        """`depths` is how far each id stands from its start marker."""
        ngrams = ids
        yield Lookup(np.zeros_like(ids), ngrams, depths >= 0)
        for context_length, level in enumerate(self.levels[1:], 1):
            reaches = depths >= context_length
            contexts = np.where(reaches, np.roll(ngrams, 1), ABSENT)
            ngrams = level.find(contexts, ids)
            yield Lookup(contexts, ngrams, reaches)

    def after(self, ids: Sequence[int]) -> list[Lookup]:
        """Look up every id of the vocabulary after the same `ids`."""
        recent = np.array([*ids[max(len(ids) - self.order + 1, 0) :], 0])
        lookups, size = [], self.tokenizer.size
        for level, (contexts, _, reaches) in zip(
            self.levels, self._look_up(recent, np.arange(len(recent))), strict=True
        ):
            first, stop = np.searchsorted(level.keys, [contexts[-1] * size, (contexts[-1] + 1) * size])
            ngrams = np.full(size, ABSENT)
            ngrams[level.keys[first:stop] % size] = np.arange(first, stop)
            lookups.append(Lookup(contexts[-1:], ngrams, reaches[-1:]))
        return lookups

    def distribution(self, ids: Sequence[int]) -> Floats | None:
        found = probabilities(self.settings, self.weights, self.after(ids), self.uniform)
        return None if np.isnan(found).any() else found

    def state(self, ids: Sequence[int]) -> "NgramState":
        return NgramState(self, list(ids))

    def matches(self, ids: Sequence[int]) -> tuple[list[int], NDArray[np.int64]]:
        """The longest context that was seen, or the whole context under a smoothing that never shortens it."""
        lookups, length = self.after(ids), min(self.order - 1, len(ids))
        while length and self.settings.smoothing not in ("none", "add-k") and (lookups[length].ngrams == ABSENT).all():
            length -= 1
        ngrams = lookups[length].ngrams
        counts = np.zeros(len(ngrams), dtype=np.int64)
        counts[ngrams != ABSENT] = self.levels[length].counts[ngrams[ngrams != ABSENT]]
        return list(ids[len(ids) - length :]), counts

    def occurrences(self, context: Sequence[int], token_id: int, limit: int) -> list[Occurrence]:
        stream = self.training.stream
        places = np.flatnonzero(stream.ids[1:] == token_id) + 1
        places = places[places >= len(context)]
        for distance, earlier in enumerate(reversed(context), 1):
            places = places[stream.ids[places - distance] == earlier]
        found = []
        for place, document in zip(places[:limit], np.searchsorted(stream.starts, places[:limit]) - 1, strict=True):
            before = stream.ids[max(stream.starts[document] + 1, place - max(_SHOWN_BEFORE, len(context))) : place]
            found.append(Occurrence(self.training.names[document], before.tolist(), token_id))
        return found

    def rows(self) -> Iterator[Occurrence]:
        width = self.order - 1
        markers = 1 if self.settings.smoothing == "kneser-ney" else width
        for document, name in enumerate(self.training.names):
            ids = [self.start_id] * markers + self.training.stream.document(document)[1:].tolist()
            for place in range(markers, len(ids)):
                yield Occurrence(name, ids[max(place - width, 0) : place], ids[place])


@dataclass
class NgramState:
    model: NgramModel
    ids: list[int]

    @property
    def context(self) -> list[int]:
        return self.ids[max(len(self.ids) - self.model.order + 1, 0) :]

    def distribution(self) -> Floats | None:
        return self.model.distribution(self.ids)

    def advance(self, token_id: int) -> None:
        self.ids.append(token_id)
