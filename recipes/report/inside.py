"""The tables that show a model at work: its steps, the text behind its counts, and its answers to probes."""

from collections.abc import Iterable, Sequence

from lmlab.tokenizer.view import visible

from ..base.formatting import MISSING, percent
from ..sampling.generate import Step
from ..sampling.next_token import Candidate
from ..sampling.probes import ProbeResult
from .table import Table


def bracketed(tokens: Iterable[str]) -> str:
    return f"[{', '.join(map(visible, tokens))}]"


def listed_tokens(tokens: Sequence[str], shown: int = 30) -> str:
    return ", ".join(map(visible, tokens[:shown])) + (f" and {len(tokens) - shown:,} more" if tokens[shown:] else "")


def trace_table(steps: Sequence[Step]) -> Table:
    rows = [[str(n), bracketed(s.context), visible(s.token), percent(s.probability)] for n, s in enumerate(steps, 1)]
    return Table(["Step", "Context", "Token", "Probability"], rows, prose=(1, 2))


def occurrences_table(candidates: Sequence[Candidate]) -> Table:
    rows = [
        [visible(candidate.token), found.before.replace("\n", "↵"), found.document]
        for candidate in candidates
        for found in candidate.occurrences or ()
    ]
    return Table(
        ["Token", "Came after", "In"], rows, prose=(0, 1, 2), caption="Up to three training occurrences of each."
    )


def probe_table(probe: ProbeResult) -> Table:
    def signed(odds: float | None) -> str:
        return MISSING if odds is None else f"{odds:+.2f}"

    names, counted_too = probe.continuations, probe.rows[0].training_counts is not None
    header = [probe.name.capitalize(), *(f"P({name})" for name in names), "Log-odds"]
    rows = [
        [row.context, *(MISSING if p is None else f"{p:.2g}" for p in row.probabilities), signed(row.log_odds)]
        + ([" : ".join(map(str, row.training_counts)), signed(row.training_log_odds)] if row.training_counts else [])
        for row in probe.rows
    ]
    return Table(header + ["Counts in train", "Log-odds in train"] * counted_too, rows)
