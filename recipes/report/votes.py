"""Blind-review votes, stored one a file beside the comparison they judge, and the win rates that they give."""

import uuid
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..runs import Result
from ..scoring.intervals import share_interval
from ..storage import read_json, write_json
from .tables import row_name

FORMAT = 1
FAILURES = ("repetition", "nonsense", "off topic", "copied")


def save_vote(folder: Path, vote: dict[str, Any]) -> None:
    """`vote` has `pair`, `sides` (each with `run`, `text` and `failures`) and `winner`: 0, 1, or None for a tie."""
    now = datetime.now(UTC)
    path = folder / "votes" / f"{now:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}.json"
    write_json(path, {"format": FORMAT, "date": now.isoformat(), **vote})


def standings(folder: Path, result: Result) -> list[dict[str, Any]]:
    votes = [read_json(path, FORMAT) for path in sorted(folder.glob("votes/*.json"))]
    found = []
    for row in result["rows"]:
        sides = [
            (0.5 if vote["winner"] is None else float(vote["winner"] == place), side["failures"])
            for vote in votes
            for place, side in enumerate(vote["sides"])
            if side["run"] in row["runs"]
        ]
        if sides:
            wins = sum(win for win, _ in sides)
            found.append(
                {
                    "name": row_name(row, result["rows"]),
                    "reference_perplexity": row["test"]["reference_perplexity"],
                    "votes": len(sides),
                    "win_rate": wins / len(sides),
                    "interval": share_interval(wins, len(sides)),
                    "failures": dict(Counter(tag for _, tags in sides for tag in tags)),
                }
            )
    return found
