"""Blind-review votes, stored one a file beside the comparison they judge, and the win rates that they give."""

import math
import uuid
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from lmlab.configs.record import Record

from ..base.formatting import MISSING, percent, perplexity
from ..base.storage import read_json, write_json
from ..runs.results import Comparison
from .columns import row_name
from .table import Table

FORMAT = 1
FAILURES = ("repetition", "nonsense", "off topic", "copied")


class Side(Record):
    run: str
    text: str
    failures: list[str]


class Ballot(Record):
    pair: str
    prompt: str
    sides: list[Side]
    winner: int | None  # 0 or 1; in a vote, None is a tie


class WinRate(Record):
    name: str
    reference_perplexity: float | None
    votes: int
    win_rate: float
    interval: tuple[float, float]
    failures: dict[str, int]


def new_ballot_id() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}"


def vote_file(folder: Path, ballot_id: str) -> Path:
    return folder / "votes" / f"{ballot_id}.json"


def save_vote(folder: Path, ballot_id: str, vote: Ballot) -> None:
    write_json(vote_file(folder, ballot_id), {"format": FORMAT, "date": datetime.now(UTC).isoformat(), **vote})


def read_votes(folder: Path) -> list[Ballot]:
    return [Ballot.of(read_json(path, FORMAT)) for path in sorted(folder.glob("votes/*.json"))]


def win_rates(result: Comparison) -> list[WinRate]:
    votes, rates = read_votes(Path(result)), []
    for row in result.rows:
        runs = {*row.runs, *(run for at in row.budgets for run in at.runs)}  # a budget may have been added since
        sides = [(vote, n, side) for vote in votes for n, side in enumerate(vote.sides) if side.run in runs]
        if sides:
            wins = sum(0.5 if vote.winner is None else vote.winner == place for vote, place, _ in sides)
            rate = WinRate(
                name=row_name(row, result),
                reference_perplexity=row.test.reference_perplexity,
                votes=len(sides),
                win_rate=wins / len(sides),
                interval=_wilson_interval(wins, len(sides)),
                failures=Counter(tag for *_, side in sides for tag in side.failures),
            )
            rates.append(rate)
    return rates


def _wilson_interval(wins: float, votes: int) -> tuple[float, float]:
    """Half a win widens it both ways."""
    from scipy.stats import binomtest  # slow to import

    low, high = (binomtest(rounded(wins), votes).proportion_ci(method="wilson") for rounded in (math.floor, math.ceil))
    return float(low.low), float(high.high)


def votes_table(rates: list[WinRate]) -> Table:
    rows = [
        [
            rate.name,
            perplexity(rate.reference_perplexity),
            f"{rate.votes:,}",
            percent(rate.win_rate, 0),
            " to ".join(percent(end, 0) for end in rate.interval),
            ", ".join(f"{tag} {count}" for tag, count in rate.failures.items()) or MISSING,
        ]
        for rate in rates
    ]
    header = ["Model", "Reference perplexity", "Votes", "Win rate", "95% interval", "Failures tagged"]
    return Table(header, rows, (0, 5), "Each vote compares two unnamed continuations. A tie is half a win.")
