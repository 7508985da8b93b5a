"""The full table of a comparison. Each of its figures is one entry here, for the report and the files beside it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from ..base.formatting import MISSING, duration, interval, number, percent, perplexity, scaled
from ..runs.results import Comparison, Row
from .table import Table
from .tables import NOT_COMPARABLE, OWN_PERPLEXITY


class Column(NamedTuple):
    title: str
    key: str  # in the CSV file, which has the value unrounded
    value: Callable[[Row], Any]
    show: Callable[[Any], str] = number


def _baseline(name: str, row: Row) -> float | None:
    score = (row.baselines or {}).get(name)
    return score.bits_per_byte if score else None


def _above(difference: float | None) -> str:
    return MISSING if difference is None else f"+{perplexity(difference)}" if difference else "lowest"


def _paired_interval(ends: list[float] | None) -> str:
    return interval(ends if ends and any(ends) else None, signed=True)


def swept_text(row: Row) -> str:
    return ", ".join(f"{key}={value}" for key, value in row.swept.items())


_whole = partial(number, decimals=0)
QUALITY = (
    Column("Reference perplexity", "reference_perplexity", lambda row: row.test.reference_perplexity, perplexity),
    Column("95% interval", "interval", lambda row: row.interval, interval),
    Column("Above the lowest", "difference", lambda row: row.difference, _above),
    Column(
        "Paired 95% interval, which decides",
        "difference_interval",
        lambda row: row.difference_interval,
        _paired_interval,
    ),
    Column(
        "On continuations",
        "continuation_reference_perplexity",
        lambda row: row.continuation and row.continuation.reference_perplexity,
        perplexity,
    ),
    Column("Bits per byte", "bits_per_byte", lambda row: row.test.bits_per_byte),
    Column("Bits per character", "bits_per_character", lambda row: row.test.bits_per_character),
    Column("Count model's bits per byte", "ngram_bits_per_byte", partial(_baseline, "ngram")),
    Column("Uniform guess's bits per byte", "uniform_bits_per_byte", partial(_baseline, "uniform")),
    Column(OWN_PERPLEXITY, "perplexity", lambda row: row.test.perplexity, perplexity),
)
COST = (
    Column("Vocabulary", "vocabulary", lambda row: row.tokenizer_stats.vocabulary, _whole),
    Column(
        "Bytes per token, on up to 100 kB of test",
        "bytes_per_token",
        lambda row: row.tokenizer_stats.bytes_per_token,
        "{:.2f}".format,
    ),
    Column("Spelled by fallback", "fallback_share", lambda row: row.tokenizer_stats.fallback_share, percent),
    Column("Embedding parameters", "embedding_parameters", lambda row: row.embedding_parameters, scaled),
    Column("Other parameters", "other_parameters", lambda row: row.other_parameters, scaled),
    Column("Order", "order", lambda row: row.order, _whole),
    Column("Context in tokens", "context_tokens", lambda row: row.context_tokens, _whole),
    Column("Context in bytes of train", "context_bytes", lambda row: row.context_bytes, _whole),
    Column("Compute", "flops", lambda row: row.flops, partial(scaled, unit="FLOP")),
    Column("Text seen", "text_bytes", lambda row: row.text_bytes, partial(scaled, unit="B")),
    Column("Epochs", "epochs", lambda row: row.epochs, partial(number, decimals=2)),
    Column("Steps", "steps", lambda row: row.steps, _whole),
    Column("Training time", "train_seconds", lambda row: row.train_seconds, duration),
    Column(
        "Chosen on validation",
        "swept",
        swept_text,
        lambda text: text or MISSING,
    ),
)


def row_name(row: Row, result: Comparison) -> str:
    is_mixed = len({other.model for other in result.rows}) > 1
    return f"{row.tokenizer} {row.order}-gram" if is_mixed and row.order else row.tokenizer


def _table(result: Comparison, columns: Sequence[Column], caption: str = "") -> Table:
    """With a column for each tokenizer: there are far more figures than tokenizers."""
    lines = ([column.title, *(column.show(column.value(row)) for row in result.rows)] for column in columns)
    header = ["Tokenizer", *(row_name(row, result) for row in result.rows)]
    return Table(header, [line for line in lines if set(line[1:]) != {MISSING}], caption=caption)


def quality_and_cost(result: Comparison) -> tuple[Table, Table]:
    has_pairs = any(row.continuation for row in result.rows)
    continuations = "Continuations are test passages, scored after a prompt. " if has_pairs else ""
    return _table(result, QUALITY, f"Lower is better. {continuations}{NOT_COMPARABLE}"), _table(result, COST)


def comparison_table(result: Comparison) -> Table:
    quality, cost = quality_and_cost(result)
    return replace(quality, rows=[*quality.rows, *cost.rows])


def comparison_values(result: Comparison) -> list[list[object]]:
    """One row for each tokenizer, for a spreadsheet."""
    lines = []
    for row in result.rows:
        line: dict[str, object] = {"tokenizer": row.tokenizer, "model": row.model}
        line |= {key: row.test[key] for key in ("nll", "tokens", "reference_tokens", "bytes", "characters")}
        for _, key, value, _ in (*QUALITY, *COST):
            if key.endswith("interval"):
                line[f"{key}_low"], line[f"{key}_high"] = value(row) or (None, None)
            else:
                line[key] = value(row)
        lines.append(line)
    return [list(lines[0]), *(list(line.values()) for line in lines)]
