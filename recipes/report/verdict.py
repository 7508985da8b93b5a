"""Results in plain words."""

from collections.abc import Sequence

from lmlab.tokenizer.spec import is_kind
from lmlab.tokenizer.stats import Stats

from ..base.formatting import counted, duration, joined_by, perplexity, scaled
from ..corpus.split import ENOUGH_UNITS, FEWEST_UNITS
from ..runs.results import Comparison, Cost, Result, Row, RunResult
from ..scoring.ranking import Lead
from .columns import row_name
from .tables import loss_sentence, model_name

_WELL_READ_EPOCHS = 8


def verdict_of(result: Result) -> list[str]:
    """First the finding, then what qualifies it."""
    if not isinstance(result, RunResult):
        return list(result["verdict"])
    stats = result.tokenizer_stats
    losses = f"{result.tokenizer} {loss_sentence(stats)}" if stats.changed_documents else None
    return [run_verdict(result), *filter(None, [losses, unfilled_sentence(result.tokenizer, stats)])]


def run_verdict(result: RunResult) -> str:
    test, count, lead = result.test, (result.baselines or {}).get("ngram"), result.lead
    if not test or not test.nll:
        return str(test.reason) if test else "Nothing is held out for testing, so there is no score."
    if not (count and count.nll and result.baseline_details):
        bits = test.bits_per_byte
        figure = f"{bits:.3f} bits per byte" if bits else f"a perplexity of {perplexity(test.perplexity)}"
        return f"The model ({model_name(result)}) has {figure} on the test split."
    saved, rival = 1 - test.nll / count.nll, f"a Kneser-Ney {result.baseline_details.order}-gram on the same tokens"
    amount = f"GPT-2 needs {abs(saved):.1%} {'fewer' if saved > 0 else 'more'} bits for the test split than {rival}"
    if not lead:
        return f"{amount}. No interval was recorded, so this names no winner."
    if not lead.interval:
        return f"{_no_winner(lead)} {amount}."
    low, high = sorted(end if saved > 0 else -end for end in lead.interval)
    amount += f" (95% interval over {_units(lead)}: {low:.1%} to {high:.1%})."
    if low <= 0:
        return f"Too close to call. {amount}"
    return amount if saved > 0 else f"The count model wins. {amount} {_remedy([result])}"


def _remedy(beaten: Sequence[Cost]) -> str:
    if any((row.epochs or 0) < _WELL_READ_EPOCHS and row.kept_step == row.steps for row in beaten):
        return "GPT-2 may gain with a larger budget: raise --minutes or --steps."
    return "GPT-2 has learned what it can from this text, and needs more of it."


def verdict(result: Comparison) -> list[str]:
    ranked = sorted((row for row in result.rows if row.difference is not None), key=lambda row: row.difference or 0)
    # The lowest row, and those whose distance from it may be nothing.
    tied = [row for row in ranked if row.difference_interval and row.difference_interval[0] <= 0]
    sentences = [_finding(result, ranked, tied)]
    if len(tied) > 1:
        shortest = row_name(max(tied, key=lambda row: row.tokenizer_stats.bytes_per_token), result)
        sentences.append(
            f"If you must choose, {shortest} needs the fewest tokens for the text, so it writes in the fewest steps."
        )
    for row in (row for row in result.rows if row.difference is None):
        sentences.append(f"{row_name(row, result)} is not ranked. {row.test.reason}{_losses(row.tokenizer_stats)}")
    stats = {row.tokenizer: row.tokenizer_stats for row in result.rows}
    sentences += filter(None, (unfilled_sentence(name, each) for name, each in stats.items()))
    if beaten := [row for row in ranked if row.count_model_wins]:
        names = _names(beaten, result)
        sentences.append(f"The count model wins over GPT-2 on the same tokens for {names}. {_remedy(beaten)}")
    if result.units >= FEWEST_UNITS:
        sentences.append(_limits(result))
    return sentences


def _losses(stats: Stats) -> str:
    return f" It {loss_sentence(stats)}" if stats.changed_documents else ""


def unfilled_sentence(name: str, stats: Stats) -> str | None:
    if not stats.places or stats.vocabulary > stats.places / 2:
        return None
    joining = "bpe" if name.startswith("word") and not name.startswith("wordpiece") else "+phrases"
    remedy = "" if "+phrases" in name else f"try {joining}, or a YAML file with `pattern: none`, or "
    return (
        f"{name} fills only {stats.vocabulary:,} of its {stats.places:,} places, as too few different words repeat in "
        f"this text. For longer tokens, {remedy}add text."
    )


def _finding(result: Comparison, ranked: Sequence[Row], tied: Sequence[Row]) -> str:
    if len(ranked) < 2:
        return "There is nothing to rank: that takes two rows with lossless tokenizers."
    best, second, lowest = row_name(ranked[0], result), ranked[1], ranked[0].test.reference_perplexity or 0
    if not second.difference_interval:
        return _no_winner(result)
    if len(tied) > 1:
        behind = [row for row in ranked if row not in tied]
        return (
            f"Too close to call between {_names(tied, result)}{_budget(result)}. {best} has the lowest "
            f"reference perplexity ({perplexity(lowest)}), but its lead is within the 95% interval."
            + (f" It is clearly ahead of {_names(behind, result)}." if behind else "")
        )
    gap, low, high = (value / lowest for value in (second.difference or 0, *second.difference_interval))
    return (
        f"{best} is best{_budget(result)}, with a reference perplexity of {perplexity(lowest)}. The next, "
        f"{row_name(second, result)}, is {gap:.1%} higher (95% interval: {low:.1%} to {high:.1%})."
    )


def _budget(result: Comparison) -> str:
    if not (amount := result.budget):
        return " among count models"
    amounts = {
        "flops": f"{scaled(amount, 'FLOP')} of training",
        "text": f"{scaled(amount, 'B')} of text seen",
        "steps": f"{amount:,.0f} steps",
        "time": f"{duration(amount)} of training",
    }
    return f" at {amounts[result.match]} {'each' if all(row.steps for row in result.rows) else 'for each GPT-2'}"


def _limits(result: Comparison) -> str:
    few = ", which is few" if result.units < ENOUGH_UNITS else ""
    covered = f"The intervals cover the choice of test text ({_units(result)}{few})"
    if not result.budget:
        return f"{covered}. Count models may rank tokenizers differently from GPT-2."
    if result.seeds == 1:
        return f"{covered}. They leave out the luck of the one seed (try --seeds 3), and other budgets and model sizes."
    return f"{covered} and of seed ({result.seeds} seeds). They leave out other budgets and model sizes."


def _units(found: Comparison | Lead) -> str:
    return counted(found.units, "group" if found.grouped else "document")


def _no_winner(found: Comparison | Lead) -> str:
    return f"No winner: the test split has only {_units(found)}, and an interval needs {FEWEST_UNITS}."


def _names(rows: Sequence[Row], result: Comparison) -> str:
    return joined_by("and", [row_name(row, result) for row in rows])


def method(result: Result, runs: Sequence[RunResult]) -> list[str]:
    """How the figures came about: each sentence that is true of them. `runs` has one run for each row."""
    corpus, is_split = result.corpus, len(result.corpus.splits) > 1
    has_intervals = isinstance(result, Comparison) and result.units >= FEWEST_UNITS
    claims = {
        "The corpus came already split.": corpus.already_split,
        "Documents were split by a hash of their content or group.": is_split and not corpus.already_split,
        "All of the text was trained on.": not is_split,
        "Tokenizers that lmlab trained saw only train.": is_split and any(is_kind(run.tokenizer) for run in runs),
        "Validation chose which step of GPT-2 to keep.": any(run.steps and run.validation_nll for run in runs),
        "Validation chose the count model's order.": any(run.order_chosen for run in runs),
        "The test split chose nothing, and each of its tokens is scored once.": "test" in corpus.splits,
        "Reference perplexity is exp(total loss ÷ the same text's length under one reference tokenizer), so it is "
        "comparable between tokenizers.": any(run.test and run.test.reference_perplexity for run in runs),
        "Intervals are jackknife-t over the test split. Differences are paired, and corrected for every pair of "
        "rows.": has_intervals,
        "The variance between seeds is added.": has_intervals and result["seeds"] > 1,
        "The interval is a paired jackknife-t over the test split. It leaves out the luck of the seed.": (
            isinstance(result, RunResult) and result.lead and result.lead.interval
        ),
    }
    return [sentence for sentence, is_true in claims.items() if is_true]
