"""The short tables of a comparison or a search, which a reader sees first."""

import math
from collections.abc import Mapping

from ..base.formatting import duration, number, perplexity, scaled
from ..runs.results import AtBudget, Comparison, Row, Search, Trial
from ..scoring.ranking import Gap, Rank, RankedScore
from .columns import row_name
from .table import Table

_MARGIN = "± gives the 95% interval: a gap is clear if it is larger than that."


def ranked_rows(result: Comparison) -> list[Row]:
    return sorted(
        (row for row in result.rows if row.gap), key=lambda row: (not row.best, row.difference, row.tokenizer)
    )


def budget_text(result: Comparison, amount: float, digits: int = 3) -> str:
    amount = float(f"{amount:.{digits}g}")
    texts = {"flops": scaled(amount, "FLOP"), "text": scaled(amount, "B"), "steps": f"{amount:,.0f} steps"}
    return texts.get(result.match) or duration(amount)


def times(factor: float) -> str:
    return f"{factor:.1f}" if factor < 9.95 else f"{factor:.0f}"


def gap_text(gap: Gap) -> str:
    sign, word = (1, "more") if gap.share >= 0 else (-1, "fewer")
    ends = " to ".join(f"{end:.1%}".replace("-", "−") for end in sorted(sign * end for end in gap.interval or ()))
    return f"{abs(gap.share):.1%} {word} bits (95% interval: {ends})"


def gap_cell(rank: Rank) -> str:
    if not rank.gap:
        return "not ranked"
    margin = f" ± {100 * (rank.gap.interval[1] - rank.gap.share):.1f}" if rank.gap.interval else ""
    return "best" if rank.best else f"+{rank.gap.share:.1%}{margin}"


def summary_table(result: Comparison) -> Table:
    """A line for each tokenizer, the best first."""
    ranked = ranked_rows(result)
    pairs = {pair.behind: pair for pair in result.pairs[: len(ranked) - 1] if pair.worth}
    lines = []
    for row in [*ranked, *(row for row in result.rows if not row.gap)]:
        line = [row_name(row, result), perplexity(row.test.reference_perplexity), number(row.test.bits_per_byte)]
        pair = pairs.get(line[0])
        worth = f"{'>' * pair.worth_is_least}{times(pair.worth)}×" if pair and pair.worth else ""
        lines.append([*line, gap_cell(row), *([str(pair.trend) if pair else "", worth] if pairs else [])])
    header = ["Tokenizer", "Reference perplexity", "Bits/byte", "More bits than the best"]
    caption = f"Lower is better. {_MARGIN}"
    if pairs:
        header += ["Gap is", "To match"]
        caption += " To match: how many times the budget it needs to equal the best."
    return Table(header, lines, caption=caption)


def budgets_table(result: Comparison) -> Table:
    def cell(at: AtBudget) -> str:
        gap = f" ({at.gap.share:+.1%}{'' if at.gap.is_clear else '?'})".replace("-", "−") if at.gap else ""
        return at.fault or number(at.test.bits_per_byte if at.test else None) + gap

    rows = [[row_name(row, result), *map(cell, row.budgets)] for row in result.rows if row.steps]
    caption = "Bits per byte, and the gap to the tokenizer that ends best. A ? marks a gap that could be chance."
    return Table(["Tokenizer", *(budget_text(result, amount) for amount in result.budgets)], rows, caption=caption)


def parts_table(field: str, scores: Mapping[str, Mapping[str, RankedScore]]) -> Table:
    """`scores` has each model's, by part."""
    rows = []
    for part, some in next(iter(scores.values())).items():
        for place, name in enumerate(sorted(scores, key=lambda name: scores[name][part].difference or 0)):
            first = [part or "(none)", scaled(some.bytes, "B")] if place == 0 else ["", ""]
            rows.append([*first, name, number(scores[name][part].bits_per_byte), gap_cell(scores[name][part])])
    header = [field.capitalize(), "Text", "Model", "Bits/byte", "More bits than the best"]
    if len(scores) == 1:
        return Table(header[:-1], [row[:-1] for row in rows], prose=(0, 2))
    return Table(header, rows, prose=(0, 2), caption=_MARGIN)


def comparison_parts(result: Comparison) -> Table | None:
    scores = {row_name(row, result): row.parts for row in ranked_rows(result) if row.parts}
    return parts_table(result.by, scores) if result.by and scores else None


def final_trials(result: Search, is_final: bool = True) -> list[Trial]:
    """Those at the whole budget, or else the cheap ones. The best first."""
    trials = (trial for trial in result.trials if (trial.flops == result.budget) == is_final)
    return sorted(trials, key=lambda trial: trial.bits_per_byte or math.inf)


def trials_table(result: Search, is_final: bool) -> Table:
    trials = final_trials(result, is_final)
    lowest = trials[0].bits_per_byte or math.nan

    def behind(bits: float | None) -> str:
        return "not ranked" if not bits else "best" if bits == lowest else f"{bits / lowest - 1:+.1%}"

    rows = [
        [trial.tokenizer, f"{trial.vocabulary:,}", number(trial.bits_per_byte), behind(trial.bits_per_byte)]
        for trial in trials
    ]
    caption = f"On the validation split, after {scaled(trials[0].flops, 'FLOP')} of training each. Lower is better."
    return Table(["Tokenizer", "Vocabulary", "Bits/byte", "More bits than the best"], rows, caption=caption)
