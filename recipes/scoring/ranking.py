"""Rank rows that were scored on the same documents, with an interval for each and for its distance from the best."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from lmlab.configs.record import Record

from ..base.model import Floats
from .intervals import Interval, ratio_interval
from .pool import Score
from .score import Scored


class Lead(Record):
    interval: list[float] | None  # 95%, of the share of a rival's bits that a model saves
    units: int
    grouped: bool


class Rank(Record):
    best: bool
    interval: list[float] | None
    difference: float | None  # from the best
    difference_interval: list[float] | None


def mean_score(seeds: Sequence[Scored]) -> Score:
    """The score at the mean NLL of several seeds."""
    first = seeds[0]
    return Scored(first.ids, first.groups, first.columns | {"nll": _nll(seeds).mean(axis=0).tolist()}).pooled()


def _nll(seeds: Sequence[Scored]) -> Floats:
    return np.array([seed.columns["nll"] for seed in seeds])


def units_of(scored: Scored) -> NDArray[np.int64]:
    """For each document, the number of its group, or its own where there are no groups."""
    return np.unique(scored.groups, return_inverse=True)[1] if any(scored.groups) else np.arange(len(scored.groups))


def lead_over(rival_nll: Sequence[float], own: Scored) -> Lead:
    units = units_of(own)
    theirs, ours = (np.bincount(units, nll).astype(float) for nll in (rival_nll, own.columns["nll"]))
    interval = ratio_interval(theirs - ours, theirs, []) if np.isfinite(ours).all() else None
    return Lead(interval=list(interval) if interval else None, units=len(ours), grouped=any(own.groups))


def rank_rows(rows: Sequence[Sequence[Scored]]) -> list[Rank]:
    """Each row is one model under one seed or more. Intervals are of reference perplexity.

    A row's difference is the best row's perplexity times (their ratio - 1). Since the best row is itself chosen from
    the data, its intervals hold together over every pair of rows.
    """
    first = rows[0][0]
    units = units_of(first)
    counts = np.bincount(units, first.columns["reference_tokens"]).astype(float)
    by_unit = [np.bincount(units, _nll(seeds).mean(axis=0)).astype(float) for seeds in rows]
    by_seed = [_nll(seeds).sum(axis=1) / counts.sum() for seeds in rows]
    best = int(np.argmin([means.mean() for means in by_seed]))
    lowest, pairs = float(np.exp(by_seed[best].mean())), max(len(rows) * (len(rows) - 1) // 2, 1)

    def perplexities(interval: Interval | None, scale: float = 1, less: float = 0) -> list[float] | None:
        return None if interval is None else [float(scale * np.exp(min(end, 600)) - less) for end in interval]

    def rank(row: int) -> Rank:
        seeds = [] if row == best else [by_seed[row], by_seed[best]]
        paired = ratio_interval(by_unit[row] - by_unit[best], counts, seeds, pairs)
        return Rank(
            best=row == best,
            interval=perplexities(ratio_interval(by_unit[row], counts, [by_seed[row]])),
            difference=float(np.exp(by_seed[row].mean())) - lowest,
            difference_interval=perplexities(paired, scale=lowest, less=lowest),
        )

    return list(map(rank, range(len(rows))))
