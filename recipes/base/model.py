"""All that scoring, sampling, probes and the web page know of a model."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from lmlab.tokenizer.codec import Ids, Tokenizer

Floats = NDArray[np.float64]
IGNORED = -100  # a target that is not trained on


class Window(NamedTuple):
    ids: Ids
    scored: int  # the last so many ids are predicted, each from all the ids before it
    given: bytes = b""  # the start of the first of those, where it reaches back into a prompt


class Sampling(NamedTuple):
    temperature: float = 1.0
    top_k: int | None = None
    top_p: float = 1.0


SAMPLING = Sampling(temperature=0.8, top_k=50)  # of a network that has none of its own; a count model's is exact


class State(Protocol):
    """A text being continued."""

    @property
    def context(self) -> Sequence[int]:
        """The ids that the next distribution depends on."""

    def distribution(self) -> Floats | None:
        """The probability of each id, or None where the model has no estimate."""

    def advance(self, token_id: int) -> None: ...


@runtime_checkable
class LanguageModel(Protocol):
    tokenizer: Tokenizer
    start_id: int
    context_tokens: int | None  # None: a window may be a whole document
    sampling: Sampling

    def log_probabilities(self, windows: Sequence[Window]) -> Floats:
        """Of the scored ids of all windows, in order. NaN means no estimate."""

    def state(self, ids: Sequence[int]) -> State:
        """`ids` open with the start marker."""


class Occurrence(NamedTuple):
    document: str
    before: list[int]
    token_id: int


@runtime_checkable
class CountModel(Protocol):
    """A model that can show the training text behind its numbers."""

    def matches(self, ids: Sequence[int]) -> tuple[list[int], NDArray[np.int64]]:
        """The context that counts were taken after, and how often each id followed it."""

    def occurrences(self, context: Sequence[int], token_id: int, limit: int) -> list[Occurrence]: ...

    def rows(self) -> Iterator[Occurrence]:
        """Every context and target in the training text."""
