"""How the gap between two models moves with the budget. Figures are read between measured budgets, never beyond."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from lmlab.configs.record import Record

from .ranking import Entry, Gap, Judge

_RUNGS_TO_OUTLAST = 1.5  # 8 times the budget
Trend = Literal["opening", "closing", "steady"]  # steady is no clear change


class Pair(Record):
    ahead: str  # at the largest budget
    behind: str
    gaps: list[Gap | None]  # at each budget, the least first
    trend: Trend | None
    crossing: float | None  # the budget at which `behind` was last level, if it had clearly led
    worth: float | None  # how many times the budget `behind` needs to match `ahead`
    worth_is_least: bool  # even at its least budget, `ahead` is better
    stable: bool


class Rung(NamedTuple):
    """Two models at one budget."""

    budget: float
    judge: Judge
    ahead: Entry | None
    behind: Entry | None


def pair_of(ahead: str, behind: str, rungs: Sequence[Rung]) -> Pair:
    """Both are there at the last rung."""
    both = [(rung, (rung.ahead, rung.behind)) for rung in rungs if rung.ahead and rung.behind]
    gaps = {rung.budget: rung.judge.gap(*entries) for rung, entries in both}
    last = gaps[rungs[-1].budget]
    changes = [rungs[-1].judge.change(entries, both[-1][1]) for _, entries in both[:-1]]  # from each budget to the last
    change = changes[-1] if changes else None
    worth, is_least = _worth(rungs, both[-1][1][1].loss) if change else (None, False)
    # A lead is stable if it was there at every budget, and would outlast its latest loss of ground.
    is_stable = bool(
        change
        and last.interval
        and all(gap.share > 0 for gap in gaps.values())
        and last.interval[0] + _RUNGS_TO_OUTLAST * min(change.share, 0) > 0
    )
    return Pair(
        ahead=ahead,
        behind=behind,
        gaps=[gaps.get(rung.budget) for rung in rungs],
        trend=_trend(changes) if changes else None,
        crossing=_crossing(gaps),
        worth=worth,
        worth_is_least=is_least,
        stable=is_stable,
    )


def _trend(changes: Sequence[Gap]) -> Trend:
    """The way that the last step went, if that is clear by itself or together with those before it."""
    latest = changes[-1].share
    if not any(change.is_clear and change.share * latest > 0 for change in changes):
        return "steady"
    return "opening" if latest > 0 else "closing"


def _crossing(gaps: dict[float, Gap]) -> float | None:
    budgets, shares = list(gaps), [gap.share for gap in gaps.values()]
    if not any(gap.is_clear and gap.share < 0 for gap in gaps.values()):
        return None
    last = max(place for place, share in enumerate(shares) if share < 0)
    return math.exp(np.interp(0, shares[last : last + 2], np.log(budgets[last : last + 2])))


def _worth(rungs: Sequence[Rung], loss: float) -> tuple[float, bool]:
    """From the least budget at which the leader reaches `loss`, on a line between the logs of both."""
    curve = np.log([(rung.ahead.loss, rung.budget) for rung in rungs if rung.ahead])
    first = int(np.argmax(curve[:, 0] <= np.log(loss)))
    around = curve[max(first - 1, 0) : first + 1][::-1]
    return rungs[-1].budget / math.exp(np.interp(np.log(loss), *around.T)), first == 0
