"""Rank models that were scored on the same documents, with an interval for each and for every gap between two."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from lmlab.configs.record import Record
from lmlab.tokenizer.spec import SPELLING_BYTES

from ..base.model import Floats
from .intervals import Interval, Luck, ratio_interval
from .pool import Score
from .score import Scored

Seeds = Sequence[Scored]  # one model, trained once or more


class Lead(Record):
    interval: list[float] | None  # 95%, of the share of a rival's bits that a model saves
    units: int
    grouped: bool


class Gap(Record):
    """How many more bits one model needs than another, as a share of the other's."""

    share: float
    interval: list[float] | None  # 95%

    @property
    def is_clear(self) -> bool:
        return bool(self.interval and (self.interval[0] > 0 or self.interval[1] < 0))


class Rank(Record):
    best: bool
    interval: list[float] | None  # of reference perplexity, as are the next two
    difference: float | None  # from the best
    difference_interval: list[float] | None
    gap: Gap | None = None  # the same in bits


class RankedScore(Score, Rank):
    pass


UNRANKED = Rank(best=False, interval=None, difference=None, difference_interval=None)


@dataclass(frozen=True)
class Entry:
    seeds: Seeds
    has_luck: bool = True  # a count model has none

    @cached_property
    def nll(self) -> Floats:
        """Of each unit, at the mean of the seeds."""
        return np.bincount(units_of(self.seeds[0]), _nll(self.seeds).mean(axis=0)).astype(float)

    @cached_property
    def counts(self) -> Floats:
        return np.bincount(units_of(self.seeds[0]), self.seeds[0].columns["reference_tokens"]).astype(float)

    @property
    def loss(self) -> float:
        """In nats for each token of the reference."""
        return float(self.nll.sum() / self.counts.sum())

    @cached_property
    def spells(self) -> bool:
        columns = self.seeds[0].columns
        return bool(sum(columns["bytes"]) < SPELLING_BYTES * sum(columns["tokens"]))

    def of_part(self, name: str) -> "Entry":
        return replace(self, seeds=[seed.of_part(name) for seed in self.seeds])


@dataclass(frozen=True)
class Judge:
    """`repeats` are models that were trained under several seeds, and show how much a seed matters."""

    repeats: Iterable[Seeds] = ()
    rivals: int = 2  # the best is itself chosen from the data, so intervals of gaps hold together over every pair

    def luck(self, spells: bool) -> Luck | None:
        """Of the log of a model's NLL, pooled over models that spell, or over those that do not.

        Models of characters vary several times more, and would hide the gaps between the others.
        """
        repeated = [Entry(seeds) for seeds in self.repeats if len(seeds) > 1]
        alike = [entry for entry in repeated if entry.spells == spells] or repeated
        logs = [np.log(_nll(entry.seeds).sum(axis=1)) for entry in alike]
        freedom = sum(len(some) - 1 for some in logs)
        return Luck(sum(len(some) * some.var() for some in logs) / freedom, freedom) if logs else None

    @cached_property
    def _lucks(self) -> dict[bool, Luck]:
        return {spells: luck for spells in (False, True) if (luck := self.luck(spells))}

    def _interval(self, terms: Sequence[tuple[float, Entry]], comparisons: int) -> Interval | None:
        """For a weighted sum of losses."""
        lucks = []
        for spells, luck in self._lucks.items():
            own = [(weight, entry) for weight, entry in terms if entry.has_luck and entry.spells == spells]
            spread = sum((weight * entry.loss) ** 2 / len(entry.seeds) for weight, entry in own)
            lucks.append(luck._replace(variance=luck.variance * spread))
        nll = np.sum([weight * entry.nll for weight, entry in terms], axis=0)
        return ratio_interval(nll, terms[0][1].counts, lucks, comparisons)

    def gap(self, ahead: Entry, behind: Entry) -> Gap:
        pairs = max(self.rivals * (self.rivals - 1) // 2, 1)
        ends = self._interval([(1 / ahead.loss, behind), (-1 / ahead.loss, ahead)], pairs)
        return Gap(share=behind.loss / ahead.loss - 1, interval=list(ends) if ends else None)

    def change(self, before: tuple[Entry, Entry], after: tuple[Entry, Entry]) -> Gap:
        """In the gap between two models, each given as (ahead, behind), from one budget to another."""
        sides = [(sign / ahead.loss, ahead, behind) for sign, (ahead, behind) in ((-1, before), (1, after))]
        ends = self._interval([term for w, ahead, behind in sides for term in ((w, behind), (-w, ahead))], 1)
        share = self.gap(*after).share - self.gap(*before).share
        return Gap(share=share, interval=list(ends) if ends else None)

    def rank(self, entries: Sequence[Entry]) -> list[RankedScore]:
        """A difference is the best one's perplexity times (their ratio - 1)."""
        best = min(entries, key=lambda entry: entry.loss)
        lowest = float(np.exp(best.loss))

        def perplexities(losses: Iterable[float], less: float = 0) -> list[float] | None:
            return [float(np.exp(min(loss, 600)) - less) for loss in losses] or None

        def ranked(entry: Entry) -> RankedScore:
            gap = (Judge() if entry is best else self).gap(best, entry)
            return RankedScore(
                **mean_score(entry.seeds),
                best=entry is best,
                interval=perplexities(self._interval([(1, entry)], 1) or ()),
                difference=float(np.exp(entry.loss)) - lowest,
                difference_interval=perplexities((best.loss * (1 + end) for end in gap.interval or ()), lowest),
                gap=gap,
            )

        return list(map(ranked, entries))

    def rank_parts(self, entries: Sequence[Entry]) -> list[dict[str, RankedScore]]:
        """For each entry, its score and rank in each part of the text."""
        found: list[dict[str, RankedScore]] = [{} for _ in entries]
        for name in sorted({*entries[0].seeds[0].parts}):
            judge = replace(self, repeats=[Entry(seeds).of_part(name).seeds for seeds in self.repeats])
            for parts, score in zip(found, judge.rank([entry.of_part(name) for entry in entries]), strict=True):
                parts[name] = score
        return found


def mean_score(seeds: Seeds) -> Score:
    """The score at the mean NLL of several seeds."""
    return replace(seeds[0], columns=seeds[0].columns | {"nll": _nll(seeds).mean(axis=0).tolist()}).pooled()


def _nll(seeds: Seeds) -> Floats:
    return np.array([seed.columns["nll"] for seed in seeds])


def units_of(scored: Scored) -> NDArray[np.int64]:
    """For each document, the number of its group, or its own where there are no groups."""
    return np.unique(scored.groups, return_inverse=True)[1] if any(scored.groups) else np.arange(len(scored.groups))


def lead_over(rival_nll: Sequence[float], own: Scored) -> Lead:
    units = units_of(own)
    theirs, ours = (np.bincount(units, nll).astype(float) for nll in (rival_nll, own.columns["nll"]))
    interval = ratio_interval(theirs - ours, theirs) if np.isfinite(ours).all() else None
    return Lead(interval=list(interval) if interval else None, units=len(ours), grouped=any(own.groups))
