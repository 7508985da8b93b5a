"""From counts to probabilities."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from lmlab.configs.schema import NgramSettings

from ..base.model import Floats
from .counts import ABSENT, Indices, Level

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)


class Lookup(NamedTuple):
    """What one level knows of each query."""

    contexts: Indices
    ngrams: Indices
    reaches: NDArray[np.bool_]  # false where this level's context would begin before the start marker


@dataclass(frozen=True)
class Weights:
    """One level's part in a probability. Each array ends with a spare zero, which is what ABSENT indexes."""

    kept: NDArray[np.number]  # of each n-gram: its count, less any discount
    totals: Floats  # of each context: the counts after it
    freed: Floats  # of each context: the discounts after it, which go to the level below
    used_fallback: bool = False
    discounts: tuple[float, ...] = ()  # of counts of 1, 2, and 3 or more
    classes: NDArray[np.uint8] | None = None  # for each n-gram, its count up to 3

    def discount_of(self, ngram: int) -> float:
        return (0, *self.discounts)[self.classes[ngram]] if self.classes is not None and ngram != ABSENT else 0


def discounts(counts: Indices) -> tuple[float, ...] | None:
    """Chen and Goodman's estimates for counts of 1, 2, and 3 or more. None where they fall out of range."""
    having = np.bincount(np.minimum(counts, 5), minlength=6)
    if not having[1:4].all():
        return None
    scale = having[1] / (having[1] + 2 * having[2])
    found = tuple(float(count - (count + 1) * scale * having[count + 1] / having[count]) for count in (1, 2, 3))
    return found if all(0 < discount <= count for count, discount in enumerate(found, 1)) else None


def weigh(levels: Sequence[Level], length: int, kneser_ney: bool) -> Weights:
    level = levels[length - 1]
    counts, prefixes = level.counts, level.prefixes
    contexts = (len(levels[length - 2].keys) if length > 1 else 1) + 1
    if not kneser_ney:
        return Weights(np.append(counts, 0), np.bincount(prefixes, counts, contexts).astype(float), np.zeros(0))
    if length < len(levels):
        # Below the top level, count the different ids seen before an n-gram. None comes before a start marker.
        before = np.bincount(levels[length].suffixes, minlength=len(counts))
        counts = np.where(before > 0, before, counts)
    estimated = discounts(counts)
    classes = np.minimum(counts, 3).astype(np.uint8)
    taken = np.array([0, *(estimated or FALLBACK_DISCOUNTS)])[classes]
    totals, freed = (np.bincount(prefixes, values, contexts).astype(float) for values in (counts, taken))
    return Weights(
        np.append(counts - taken, 0), totals, freed, estimated is None, estimated or FALLBACK_DISCOUNTS, classes
    )


def probabilities(
    settings: NgramSettings, weights: Sequence[Weights], lookups: Iterable[Lookup], uniform: Floats
) -> Floats:
    """Combine the levels, shortest context first. `uniform` is each query's chance under an even guess."""
    result = uniform
    count = total = np.zeros(len(uniform))
    for level, (contexts, ngrams, reaches) in zip(weights, lookups, strict=True):
        if settings.smoothing == "kneser-ney":
            total = level.totals[contexts]
            mixed = (level.kept[ngrams] + level.freed[contexts] * result) / np.maximum(total, 1)
            result = np.where(total > 0, mixed, result)
            continue
        # A context padded with more start markers has the same counts as the one with a single marker.
        count = np.where(reaches, level.kept[ngrams], count)
        total = np.where(reaches, level.totals[contexts], total)
        weight = settings.weight if settings.smoothing == "interpolate" else 1
        result = np.where(total > 0, weight * count / np.maximum(total, 1) + (1 - weight) * result, result)
    if settings.smoothing == "none":
        return np.where(total > 0, result, np.nan)
    if settings.smoothing == "add-k":
        outcomes = 1 / np.where(uniform > 0, uniform, 1)
        return np.where(uniform > 0, (count + settings.k) / (total + settings.k * outcomes), 0)
    return result
