"""A comparison or a search in plain words."""

from collections.abc import Iterator, Sequence

from ..base.formatting import counted, joined_by, perplexity, scaled, some_of
from ..corpus.split import ENOUGH_UNITS, FEWEST_UNITS
from ..runs.results import Comparison, Row, Search
from ..scoring.trends import Pair
from .columns import row_name, swept_text
from .summaries import budget_text, final_trials, gap_text, ranked_rows, times
from .tables import loss_sentence
from .verdict import WELL_READ_EPOCHS, no_winner, unfilled_sentence, units_text

# Of the pairs that count models called, how many a long run of GPT-2 confirmed. docs/comparing.md has the method.
COUNT_MODELS_CONFIRMED, COUNT_MODELS_CALLED = 24, 29
_UNITS = {"flops": "compute", "text": "text", "steps": "steps", "time": "time"}
_SLIGHT_GAIN, _NEAR = 0.01, 0.005
_RIVALS_TOLD = 2


def verdict(result: Comparison) -> list[str]:
    """First the finding, then what qualifies it."""
    ranked = ranked_rows(result)
    # The lowest row, and those whose distance from it may be nothing.
    tied = [row for row in ranked if row.gap and row.gap.interval and not row.gap.is_clear]
    sentences = [_finding(result, ranked, tied)]
    if len({row.tokenizer for row in tied}) > 1:
        shortest = max(tied, key=lambda row: row.tokenizer_stats.bytes_per_token)
        sentences.append(f"If you must choose, take {row_name(shortest, result)}: it needs the fewest tokens.")
    if len(ranked) > 1 and result.units >= FEWEST_UNITS:
        sentences += [*_over_budgets(result, len(ranked) - 1), *_in_parts(result, ranked)]
    sentences += _unranked(result)
    if swept := [f"{row_name(row, result)} has {swept_text(row)}" for row in ranked if row.swept]:
        sentences.append(f"Chosen on validation: {'; '.join(swept)}.")
    stats = {row.tokenizer: row.tokenizer_stats for row in sorted(result.rows, key=lambda row: row.tokenizer)}
    sentences += filter(None, (unfilled_sentence(name, each) for name, each in stats.items()))
    if beaten := [row for row in ranked if row.count_model_wins]:
        sentences.append(f"With {_names(beaten, result)}, a count model still beats GPT-2 on the same tokens.")
    if ranked and result.units >= FEWEST_UNITS:
        sentences += [*_limit(result, ranked[0]), _coverage(result)]
    return sentences


def _finding(result: Comparison, ranked: Sequence[Row], tied: Sequence[Row]) -> str:
    if len(ranked) < 2:
        return "There is nothing to rank: that takes two lossless tokenizers, each with a model that has learned."
    best, second = row_name(ranked[0], result), ranked[1]
    if not second.gap or not second.gap.interval:
        return no_winner(result)
    where = f"at {budget_text(result, result.budget)} of training" if result.budget else "among count models"
    if result.budget and not all(row.steps for row in ranked):
        where += " for each GPT-2"
    if len(tied) > 1:
        behind = [row for row in ranked if row not in tied]
        return (
            f"Too close to call between {_names(tied, result)} {where}. {best} has the best score, but its lead "
            "could be chance." + (f" It is clearly ahead of {_names(behind, result)}." if behind else "")
        )
    return (
        f"{best} is best {where}, with a reference perplexity of {perplexity(ranked[0].test.reference_perplexity)}. "
        f"The next, {row_name(second, result)}, needs {gap_text(second.gap)}."
    )


def _over_budgets(result: Comparison, rivals: int) -> Iterator[str]:
    called = [pair for pair in result.pairs if pair.trend and (gap := pair.gaps[-1]) and gap.is_clear]
    crossed = [pair for pair in result.pairs if pair.crossing]
    if not called and not crossed:
        return
    budgets = [b for place, b in enumerate(result.budgets) if all(p.gaps[place] for p in (*called, *crossed))]
    span = f"from {budget_text(result, budgets[0])} to {budget_text(result, budgets[-1])}"
    if crossed:
        passes = [f"{p.ahead} passes {p.behind} near {budget_text(result, p.crossing or 0, 2)}" for p in crossed]
        yield f"The order changes with the budget: {some_of(passes)}."
    elif unsure := [f"{pair.ahead} over {pair.behind}" for pair in called if not pair.stable]:
        yield f"The order may not last. These leads are new, or are shrinking fast: {some_of(unsure)}."
    else:
        yield f"Every clear lead is stable: it is there at each budget, {span}."
    for pair in [pair for pair in result.pairs[:rivals] if pair in called][:_RIVALS_TOLD]:
        yield _rival(result, pair)


def _rival(result: Comparison, pair: Pair) -> str:
    shares = ", then ".join(f"{gap.share:.1%}" for gap in pair.gaps if gap)
    trend = "shows no clear change" if pair.trend == "steady" else f"is {pair.trend}"
    worth = f"{'over ' * pair.worth_is_least}{times(pair.worth or 1)} times the {_UNITS[result.match]}"
    return f"{pair.behind} needs {worth} to match {pair.ahead}. The gap {trend} ({shares})."


def _in_parts(result: Comparison, ranked: Sequence[Row]) -> Iterator[str]:
    if not (own := ranked[0].parts):
        return
    others = [
        f"{row_name(row, result)} for {name}"
        for name, score in own.items()
        for row in ranked
        if score.gap and score.gap.is_clear and row.parts and row.parts[name].best
    ]
    if others:
        yield f"By {result.by}, another tokenizer is clearly better in places: {some_of(others, 5)}."
    else:
        yield f"By {result.by}, no part is clearly better with another tokenizer than {row_name(ranked[0], result)}."


def _unranked(result: Comparison) -> Iterator[str]:
    diverged = [*result.diverged]
    for row in sorted((row for row in result.rows if row.difference is None), key=lambda row: row.tokenizer):
        name, stats, fault = row_name(row, result), row.tokenizer_stats, row.budgets[-1].fault
        if fault == "diverged":
            diverged.append(name)
        elif fault:
            yield f"{name} is not ranked: it had only {counted(row.steps or 0, 'step')}. Give a larger budget."
        else:
            yield f"{name} is not ranked. {row.test.reason}" + (
                f" It {loss_sentence(stats)}" if stats.changed_documents else ""
            )
    if diverged:
        yield f"Not ranked, as training diverged: {joined_by('and', sorted(diverged))}. Lower train.lr."


def _limit(result: Comparison, best: Row) -> Iterator[str]:
    losses = [at.test.nll for at in best.budgets if at.test and at.test.nll and not at.fault]
    if len(losses) < 2:
        return
    gain = 1 - losses[-1] / losses[-2]
    step = f"The last step up in budget {'saved' if gain > 0 else 'cost'} {abs(gain):.1%} of the bits"
    if (epochs := best.epochs or 0) >= WELL_READ_EPOCHS or (gain < _SLIGHT_GAIN and epochs >= 1):
        yield f"The text is the limit, not compute: the best model read it {epochs:.0f} times. {step}. Add text."
    else:
        yield f"{step}, so a larger model should do better. The order may differ there, as nothing larger was measured."


def _coverage(result: Comparison) -> str:
    few = ", which is few" if result.units < ENOUGH_UNITS else ""
    covered = f"The intervals cover the choice of test text ({units_text(result)}{few})"
    if not result.budget:
        return (
            f"{covered}. Count models are a rough guide to GPT-2: in lmlab's own test, it confirmed "
            f"{COUNT_MODELS_CONFIRMED} of the {COUNT_MODELS_CALLED} leads that they called."
        )
    if result.seed_luck is None:
        return f"{covered}. They leave out the luck of the seed."
    return f"{covered} and the luck of the seed (about {result.seed_luck:.1%} of the bits)."


def _names(rows: Sequence[Row], result: Comparison) -> str:
    return joined_by("and", [row_name(row, result) for row in rows])


def search_verdict(result: Search) -> list[str]:
    best, default, gap = result.best, result.default, result.gap
    bits = f"{result.test[best].bits_per_byte:.3f} bits per byte"
    if best == default:
        finding = f"Keep the default, {best}. Nothing that was tried did better. It has {bits} on the test split."
    elif not gap or not gap.interval:
        finding = f"{best} did best on validation, but the test split cannot confirm it. There it has {bits}."
    elif not gap.is_clear:
        finding = f"{best} did best on validation, but its lead could be chance. On the test split, the default "
        finding += f"({default}) needs {gap_text(gap)}."
    elif gap.share > 0:
        finding = f"Use {best}. The test split confirms it: the default ({default}) needs {gap_text(gap)}."
    else:
        finding = f"{best} did best on validation, but the test split disagrees: the default ({default}) needs "
        finding += f"{gap_text(gap)}. Keep the default, or add text and search again."
    finals = [trial for trial in final_trials(result) if trial.bits_per_byte]
    near = [t.tokenizer for t in finals[1:] if (t.bits_per_byte or 0) < (finals[0].bits_per_byte or 0) * (1 + _NEAR)]
    return [
        finding,
        *([f"About as good (within {_NEAR:.1%} on validation): {some_of(near)}."] if near else []),
        f"{len({trial.tokenizer for trial in result.trials})} tokenizers were tried. The choice holds for models "
        f"trained with {scaled(result.budget, 'FLOP')}; at a far larger budget, another may be best.",
    ]
