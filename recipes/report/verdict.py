"""A run's result in plain words, and the method behind any result."""

from collections.abc import Sequence

from lmlab.tokenizer.spec import is_kind
from lmlab.tokenizer.stats import Stats

from ..base.formatting import counted, perplexity
from ..corpus.split import FEWEST_UNITS
from ..runs.results import Comparison, Result, RunResult
from ..scoring.ranking import Lead
from .tables import loss_sentence, model_name

WELL_READ_EPOCHS = 8


def verdict_of(result: Result) -> list[str]:
    """First the finding, then what qualifies it."""
    if not isinstance(result, RunResult):
        return list(result["verdict"])
    stats = result.tokenizer_stats
    losses = f"{result.tokenizer} {loss_sentence(stats)}" if stats.changed_documents else None
    groups = [note.text for note in result.notes if note.code == "few-groups"]
    return [
        run_verdict(result),
        *groups,
        *filter(None, [_remedy(result), losses, unfilled_sentence(result.tokenizer, stats)]),
    ]


def run_verdict(result: RunResult) -> str:
    test, count, lead = result.test, (result.baselines or {}).get("ngram"), result.lead
    if not test or not test.nll:
        return str(test.reason) if test else "Nothing is held out for testing, so there is no score."
    if not (count and count.nll and result.baseline_details):
        bits = test.bits_per_byte
        figure = f"{bits:.3f} bits per byte" if bits else f"a perplexity of {perplexity(test.perplexity)}"
        return f"The model ({model_name(result)}) has {figure} on the test split."
    saved, rival = 1 - test.nll / count.nll, f"a Kneser-Ney {result.baseline_details.order}-gram on the same tokens"
    change = f"{abs(saved):.1%} {'fewer' if saved > 0 else 'more'}"
    amount = f"{model_name(result)} needs {change} bits for the test split than {rival}"
    if not lead:
        return f"{amount}. No interval was recorded, so this names no winner."
    if not lead.interval:
        return f"{no_winner(lead)} {amount}."
    low, high = sorted(end if saved > 0 else -end for end in lead.interval)
    amount += f" (95% interval over {units_text(lead)}: {low:.1%} to {high:.1%})."
    if low <= 0:
        return f"Too close to call. {amount}"
    return amount if saved > 0 else f"The count model wins. {amount}"


def has_more_to_learn(result: RunResult) -> bool:
    return bool(result.steps) and (result.epochs or 0) < WELL_READ_EPOCHS and result.kept_step == result.steps


def _remedy(result: RunResult) -> str | None:
    if result.kept_step == 0:
        return "These steps did not improve the model on validation, so it was kept as it began. It may need more text."
    if not (result.lead and result.lead.interval and result.lead.interval[1] < 0):
        return None
    if has_more_to_learn(result):
        return "The network is still learning, so training it longer should help."
    return "The network has learned what it can from this text, and needs more text."


def unfilled_sentence(name: str, stats: Stats) -> str | None:
    is_trained_here = is_kind(name) or name.endswith((".yaml", ".yml"))
    if not is_trained_here or not stats.places or stats.vocabulary > stats.places / 2:
        return None
    joining = "bpe" if name.startswith("word") and not name.startswith("wordpiece") else "+phrases"
    remedy = "" if "+phrases" in name else f"try {joining}, or a YAML file with `pattern: none`, or "
    return (
        f"{name} fills only {stats.vocabulary:,} of its {stats.places:,} places, as too few different words repeat in "
        f"this text. For longer tokens, {remedy}add text."
    )


def units_text(found: Comparison | Lead) -> str:
    return counted(found.units, "group" if found.grouped else "document")


def no_winner(found: Comparison | Lead) -> str:
    return f"No winner: the test split has only {units_text(found)}, and an interval needs {FEWEST_UNITS}."


def method(result: Result, runs: Sequence[RunResult]) -> list[str]:
    """How the figures came about: each sentence that is true of them. `runs` has one run for each row."""
    corpus, is_split = result.corpus, len(result.corpus.splits) > 1
    has_intervals = isinstance(result, Comparison) and result.units >= FEWEST_UNITS
    claims = {
        "The corpus came already split.": corpus.already_split,
        "Documents were split by a hash of their content or group.": is_split and not corpus.already_split,
        "All of the text was trained on.": not is_split,
        "Tokenizers that lmlab trained saw only train.": is_split and any(is_kind(run.tokenizer) for run in runs),
        "Validation chose which step of GPT-2 to keep.": any(
            run.steps and run.validation_nll and run.checks[1:] for run in runs
        ),
        "Validation chose the tokenizer.": "best" in result,
        "Validation chose the count model's order.": any(run.order_chosen for run in runs),
        "The test split chose nothing, and each of its tokens is scored once.": "test" in corpus.splits,
        "Reference perplexity is exp(total loss ÷ the same text's length under one reference tokenizer), so it is "
        "comparable between tokenizers.": any(run.test and run.test.reference_perplexity for run in runs),
        "Intervals are jackknife-t over the test split. Differences are paired, and corrected for every pair of "
        "rows.": has_intervals,
        "The variance between seeds is added.": has_intervals and (result["seeds"] > 1 or result["seed_luck"]),
        "It is measured by training each tokenizer's model three times at a cheap budget.": (
            has_intervals and result["seeds"] == 1 and result["seed_luck"]
        ),
        "The interval is a paired jackknife-t over the test split. It leaves out the luck of the seed.": (
            isinstance(result, RunResult) and result.lead and result.lead.interval
        ),
    }
    return [sentence for sentence, is_true in claims.items() if is_true]
