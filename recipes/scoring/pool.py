"""The measure: sum over all documents first, then take the exponent."""

import math
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from lmlab.configs.record import Record

_LARGEST_EXPONENT = 709  # of a float
Problem = Literal["no-estimate", "infinite", "lossy"]
REASONS: dict[Problem, str] = {
    "no-estimate": "The model has no estimate for some tokens: their context never occurs in its training text.",
    "infinite": "The perplexity is infinite: the model gives some tokens probability 0.",
    "lossy": "The tokenizer does not give the text back exactly, so the score cannot be compared with any other's.",
}


class Score(Record):
    """NLL is in nats. A figure that cannot be given is None, and `reason` says why."""

    nll: float | None
    tokens: int
    reference_tokens: int | None
    bytes: int
    characters: int
    perplexity: float | None
    reference_perplexity: float | None
    bits_per_byte: float | None
    bits_per_character: float | None
    reason: str | None
    problem: Problem | None = None  # the same, for programs


def pool(
    nll: ArrayLike,
    tokens: ArrayLike,
    reference_tokens: ArrayLike,
    bytes: ArrayLike,
    characters: ArrayLike,
    lossless: ArrayLike = True,
) -> Score:
    """Each argument has one value for each document."""
    total = float(np.sum(np.asarray(nll, dtype=np.float64)))
    own, reference, size, length = (int(np.sum(np.asarray(n))) for n in (tokens, reference_tokens, bytes, characters))
    finite, exact = math.isfinite(total), bool(np.all(np.asarray(lossless)))
    problem: Problem | None = (None if exact else "lossy") if finite else "infinite" if total > 0 else "no-estimate"

    def perplexity(count: int) -> float | None:
        return math.exp(total / count) if count and total / count < _LARGEST_EXPONENT else None

    return Score(
        nll=total if finite else None,
        tokens=own,
        reference_tokens=reference if exact else None,
        bytes=size,
        characters=length,
        perplexity=perplexity(own),
        reference_perplexity=None if problem else perplexity(reference),
        bits_per_byte=None if problem else total / math.log(2) / size,
        bits_per_character=None if problem else total / math.log(2) / length,
        reason=problem and REASONS[problem],
        problem=problem,
    )
