"""Results in plain words."""

from collections.abc import Sequence

from ...tokenizer.spec import parse_spec
from ..corpus.split import FEWEST_UNITS
from ..figures import counted, duration, perplexity, scaled
from ..runs import Result
from .tables import model_name, row_name

_WELL_READ_EPOCHS = 8


def run_verdict(result: Result) -> str:
    if not result["test"]:
        return "Nothing is held out for testing, so there is no score."
    own, count = result["test"]["nll"], (result.get("baselines") or {}).get("ngram")
    if not count or not own:
        bits = result["test"]["bits_per_byte"]
        figure = f"{bits:.3f} bits per byte" if bits else f"a perplexity of {perplexity(result['test']['perplexity'])}"
        return f"The model ({model_name(result)}) has {figure} on the test split." if own else result["test"]["reason"]
    rival = f"a Kneser-Ney {result['baseline_details']['order']}-gram on the same tokens"
    saved, lead = 1 - own / count["nll"], result.get("lead")
    amount = f"GPT-2 needs {abs(saved):.1%} {'fewer' if saved > 0 else 'more'} bits for the test split than {rival}"
    if not lead:
        return f"{amount}. No interval was recorded, so this names no winner."
    if not lead["interval"]:
        return f"No winner: the test split has only {_units(lead)}, and an interval needs {FEWEST_UNITS}. {amount}."
    low, high = sorted(end if saved > 0 else -end for end in lead["interval"])
    amount += f" (95% interval over {_units(lead)}: {low:.1%} to {high:.1%})."
    if low <= 0:
        return f"Too close to call. {amount}"
    return amount if saved > 0 else f"The count model wins. {amount} {_remedy([result])}"


def _remedy(beaten: Sequence[Result]) -> str:
    if any(row["epochs"] < _WELL_READ_EPOCHS and row["kept_step"] == row["steps"] for row in beaten):
        return "GPT-2 may gain with a larger budget: raise --minutes or --steps."
    return "GPT-2 has learned what it can from this text, and needs more of it."


def verdict(result: Result) -> list[str]:
    """First the finding, then what qualifies it."""
    rows = result["rows"]
    ranked = sorted((row for row in rows if row["difference"] is not None), key=lambda row: row["difference"])
    sentences = [_finding(result, ranked)]
    if len(tied := _tied(ranked)) > 1:
        shortest = max(tied, key=lambda row: row["tokenizer_stats"]["bytes_per_token"])
        sentences.append(
            f"If you must choose, {row_name(shortest, rows)} needs the fewest tokens for the text, "
            "so it writes in the fewest steps."
        )
    sentences += [
        f"{row_name(row, rows)} is not ranked. {row['test']['reason']}" for row in rows if row["difference"] is None
    ]
    if beaten := [row for row in ranked if row.get("count_model_wins")]:
        sentences.append(
            f"The count model wins over GPT-2 on the same tokens for {_and(beaten, rows)}. {_remedy(beaten)}"
        )
    if result["units"] >= FEWEST_UNITS and ranked:
        sentences.append(_limits(result))
    return sentences


def _tied(ranked: Sequence[Result]) -> list[Result]:
    """The lowest row, and those whose distance from it may be nothing."""
    return [row for row in ranked if row["difference_interval"] and row["difference_interval"][0] <= 0]


def _finding(result: Result, ranked: Sequence[Result]) -> str:
    rows, budget = result["rows"], _budget(result)
    if len(ranked) < 2:
        return "There is nothing to rank: that takes two rows with lossless tokenizers."
    best, second = ranked[:2]
    lowest = best["test"]["reference_perplexity"]
    if result["units"] < FEWEST_UNITS:
        return f"No winner: the test split has only {_units(result)}, and an interval needs {FEWEST_UNITS}."
    if close := _tied(ranked)[1:]:
        behind = [row for row in ranked[1:] if row not in close]
        return (
            f"Too close to call between {_and([best, *close], rows)}{budget}. {row_name(best, rows)} has the lowest "
            f"reference perplexity ({perplexity(lowest)}), but its lead is within the 95% interval."
            + (f" It is clearly ahead of {_and(behind, rows)}." if behind else "")
        )
    low, high = (end / lowest for end in second["difference_interval"])
    return (
        f"{row_name(best, rows)} is best{budget}, with a reference perplexity of {perplexity(lowest)}. The next, "
        f"{row_name(second, rows)}, is {second['difference'] / lowest:.1%} higher "
        f"(95% interval: {low:.1%} to {high:.1%})."
    )


def _budget(result: Result) -> str:
    if not (amount := result["budget"]):
        return " among count models"
    return (
        " at "
        + {
            "flops": f"{scaled(amount, 'FLOP')} of training",
            "text": f"{scaled(amount, 'B')} of text seen",
            "steps": f"{amount:,.0f} steps",
            "time": f"{duration(amount)} of training",
        }[result["match"]]
        + (" for each GPT-2" if any(row["model"] == "ngram" for row in result["rows"]) else " each")
    )


def _limits(result: Result) -> str:
    covered = (
        f"The intervals cover the choice of test text ({_units(result)}{', which is few' * (result['units'] < 20)})"
    )
    if not result["budget"]:
        return f"{covered}. Count models may rank tokenizers differently from GPT-2."
    if result["seeds"] == 1:
        return f"{covered}. They leave out the luck of the one seed (try --seeds 3), and other budgets and model sizes."
    return f"{covered} and of seed ({result['seeds']} seeds). They leave out other budgets and model sizes."


def _units(result: Result) -> str:
    return counted(result["units"], "group" if result["grouped"] else "document")


def _and(some: Sequence[Result], rows: Sequence[Result]) -> str:
    *others, last = (row_name(row, rows) for row in some)
    return f"{', '.join(others)} and {last}" if others else last


def method(result: Result, runs: Sequence[Result]) -> list[str]:
    """How the figures of a run or a comparison came about. `runs` has one run for each row."""
    splits, sentences = result["corpus"]["splits"], []
    if result["corpus"]["already_split"]:
        sentences.append("The corpus came already split.")
    elif len(splits) > 1:
        sentences.append("Documents were split by a hash of their content or group, before any tokenizing.")
    else:
        sentences.append("All of the text was trained on.")
    if len(splits) > 1 and any(parse_spec(run["tokenizer"]) for run in runs):
        sentences.append("Tokenizers that lmlab trained saw only the train split.")
    if "validation" in splits and any(run["model"] == "gpt2" for run in runs):
        sentences.append("Validation chose which step of GPT-2 to keep.")
    if any(run.get("order_chosen") for run in runs):
        sentences.append("Validation chose the count model's order.")
    if "test" in splits:
        sentences.append("The test split chose nothing, and each of its tokens is scored once.")
    if any(run["test"] and run["test"]["reference_perplexity"] for run in runs):
        sentences.append(
            "Reference perplexity is exp(total loss ÷ the same text's length under one reference tokenizer), "
            "so it is comparable between tokenizers."
        )
    if result.get("units", 0) >= FEWEST_UNITS:
        has_seeds = result["seeds"] > 1 and result["budget"]
        sentences.append(
            f"Intervals are jackknife-t over the test split's {_units(result)}"
            + (", plus the variance between seeds. " if has_seeds else ". ")
            + "Differences are paired, and corrected for every pair of rows."
        )
    elif (result.get("lead") or {}).get("interval"):
        sentences.append(
            "The interval is a paired jackknife-t over the test split. It leaves out the luck of the seed."
        )
    return sentences
