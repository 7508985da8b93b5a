"""The sum behind each of a count model's probabilities, written out so that a student can check it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lmlab.configs.schema import Smoothing
from lmlab.tokenizer.view import token_text

from .model import NgramModel
from .smoothing import Lookup

RULES: dict[Smoothing, str] = {
    "none": "Each sum is: how often the token follows this context / how often the context occurs.",
    "add-k": "Each sum is: (how often the token follows this context + k) / (how often the context occurs + k × the "
    "number of possible tokens, <end> included).",
    "backoff": "The context is shortened until it occurs in the text. Each sum is: how often the token follows it / "
    "how often it occurs.",
    "interpolate": "Each sum mixes the share after this context with the same sum for a context that is one token "
    "shorter. The last share is an even guess. A context that never occurs is left out.",
    "kneser-ney": "Each sum is: (count − discount) / total + (all the discounts / total) × the same sum for a context "
    "that is one token shorter. For shorter contexts, the count is how many different tokens come before. The last "
    "share is an even guess.",
}


class Outcome(NamedTuple):
    tokens: list[str]  # those that have the very same sum
    probability: float  # of each
    sum: str


def outcomes(model: NgramModel, ids: Sequence[int]) -> list[Outcome]:
    """All that are possible after `ids`, the likeliest first."""
    chances, lookups, found = model.distribution(ids), model.after(ids), dict[str, Outcome]()
    assert chances is not None
    for token in np.argsort(-chances, kind="stable")[: np.count_nonzero(chances)].tolist():
        written = _sum(model, lookups, token)
        found.setdefault(written, Outcome([], float(chances[token]), written)).tokens.append(
            token_text(model.tokenizer, token)
        )
    return list(found.values())


def _sum(model: NgramModel, lookups: Sequence[Lookup], token: int) -> str:
    """It follows `probabilities`, shortest context first."""
    settings, possible = model.settings, np.count_nonzero(model.uniform)
    written, count, total = f"1/{possible}", 0.0, 0.0
    for level, ([context], ngrams, [reaches]) in zip(model.weights, lookups, strict=True):
        if reaches or settings.smoothing == "kneser-ney":
            count, total = level.kept[ngrams[token]], level.totals[context]
        shorter = f"({written})" if " " in written else written
        if total and settings.smoothing == "kneser-ney":
            discount = level.discount_of(ngrams[token])
            own = f"({count + discount:g} − {discount:.4g})" if discount else "0"
            written = f"{own}/{total:g} + {level.freed[context]:.4g}/{total:g} × {shorter}"
        elif total and settings.smoothing == "interpolate":
            written = f"{settings.weight:g} × {count:g}/{total:g} + {1 - settings.weight:g} × {shorter}"
        elif total:
            written = f"{count:g}/{total:g}"
    if settings.smoothing == "add-k":
        return f"({count:g} + {settings.k:g}) / ({total:g} + {settings.k:g} × {possible})"
    return written
