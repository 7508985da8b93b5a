"""From a comparison's finished runs to its ranked rows."""

import itertools
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from lmlab.configs.errors import UserError

from ..base.storage import read_json
from ..report.columns import row_name
from ..runs.results import AtBudget, Comparison, Fault, Row, RunResult
from ..scoring.pool import pool
from ..scoring.ranking import UNRANKED, Entry, Judge, Rank, mean_score, units_of
from ..scoring.score import Scored
from ..scoring.trends import Rung, pair_of
from ..training.plan import FEWEST_STEPS

Results = Sequence[RunResult | None]  # of one model under each seed; None where it diverged


class Finished(NamedTuple):
    tokenizer: str
    swept: Mapping[str, object]
    budgets: Sequence[Results]  # the least first; a count model has one
    repeats: Results  # at a cheap budget, where there is only one seed


def fault_of(seeds: Results) -> Fault | None:
    for run in seeds:
        score = run and (run.test or run.validation)
        if run and run.steps and run.steps < FEWEST_STEPS:
            return "starved"
        is_guessing = run and score and (score.perplexity or math.inf) >= run.tokenizer_stats.vocabulary
        if not run or (run.steps and (is_guessing or run.kept_step == 0)):
            return "diverged"
    return None


def entry_of(seeds: Results) -> Entry | None:
    """None for a model that cannot be ranked."""
    runs = [run for run in seeds if run and (score := run.test or run.validation) and score.reference_perplexity]
    is_sound = seeds and len(runs) == len(seeds) and not fault_of(seeds)
    return Entry(list(map(_documents, runs)), has_luck=bool(runs[0].steps)) if is_sound else None


def _documents(run: RunResult) -> Scored:
    return Scored(**read_json(Path(run, "documents.json")))


def rank(finished: Sequence[Finished], budgets: Sequence[float], folder: Path) -> Comparison:
    """Its name, commands and verdict are the caller's to fill in."""
    whole = [each for each in finished if all(each.budgets[-1])]
    if not whole:
        raise UserError("Training diverged with every tokenizer. Lower train.lr and train.embedding_lr.")
    runs = [run for each in whole for run in each.budgets[-1][:1] if run]
    result = Comparison(
        folder=str(folder),
        rows=[_row(each, folder) for each in whole],
        units=0,
        grouped=False,
        seeds=max(len(each.budgets[-1]) for each in whole),
        match="flops",
        budget=budgets[-1] if budgets else None,
        budgets=list(budgets),
        diverged=[each.tokenizer for each in finished if not all(each.budgets[-1])],
        verdict=[],
        corpus=runs[0].corpus,
        versions=runs[0].versions,
        leaks=next((run.leaks for run in runs if run.leaks), None),
        reference=next((run.reference for run in runs if run.reference), None),
        hardware=next((run.hardware for run in runs if run.hardware), None),
        notes=list({note.text: note for run in runs for note in run.notes if note.code != "discounts"}.values()),
    )
    _judge(result, whole)
    return result


def _judge(result: Comparison, finished: Sequence[Finished]) -> None:
    """Fill in the ranks, the parts and the pairs."""
    budgets = result.budgets or [1.0]
    ladders = [[*[None] * (len(budgets) - len(each.budgets)), *map(entry_of, each.budgets)] for each in finished]
    last = {place: entry for place, ladder in enumerate(ladders) if (entry := ladder[-1])}
    if not last:
        return
    order = sorted(last, key=lambda place: (last[place].loss, finished[place].tokenizer))
    repeats = [entry.seeds for each in finished if (entry := entry_of(each.repeats))]
    judges = [
        Judge(repeats or [entry.seeds for entry in entries if entry], len(last))
        for entries in zip(*ladders, strict=True)
    ]
    entries, judge = [last[place] for place in order], judges[-1]
    for place, score, parts in zip(order, judge.rank(entries), judge.rank_parts(entries), strict=True):
        row = result.rows[place] = result.rows[place].but(**Rank.of(score), parts=parts or None)
        sides = zip(judges, ladders[order[0]], ladders[place], strict=True)
        gaps = [each.gap(best, own) if best and own and best is not own else None for each, best, own in sides]
        for at, gap in zip(reversed(row.budgets), reversed(gaps), strict=False):
            at.gap = gap
    for ahead, behind in itertools.combinations(order, 2):
        rungs = list(map(Rung, budgets, judges, ladders[ahead], ladders[behind]))
        result.pairs.append(pair_of(row_name(result.rows[ahead], result), row_name(result.rows[behind], result), rungs))
    documents = entries[0].seeds[0]
    result.units, result.grouped = int(units_of(documents).max()) + 1, any(documents.groups)
    result.seed_luck = math.sqrt(luck.variance) if (luck := judge.luck(entries[0].spells)) else None


def _at_budget(results: Results, folder: Path) -> AtBudget:
    seeds = [run for run in results if run]
    unscored = [run.test for run in seeds if run.test and run.test.nll is None]
    return AtBudget(
        **{key: seeds[0][key] if seeds else None for key in ("flops", "steps", "epochs")},
        test=unscored[0] if unscored else mean_score(list(map(_documents, seeds))) if seeds else None,
        runs=[Path(run).relative_to(folder).as_posix() for run in seeds],
        fault=fault_of(results),
    )


def _row(finished: Finished, folder: Path) -> Row:
    seeds, budgets = [run for run in finished.budgets[-1] if run], [_at_budget(r, folder) for r in finished.budgets]
    own = {"swept": dict(finished.swept), "budgets": budgets, "runs": budgets[-1].runs, "test": budgets[-1].test}
    perplexities = [seed.test.reference_perplexity for seed in seeds if seed.test]
    row = Row.of({**seeds[0], **UNRANKED, **own, "seed_perplexities": perplexities})
    row.train_seconds = fmean(seed.train_seconds for seed in seeds)
    if leads := [seed.lead.interval for seed in seeds if seed.lead]:
        row.count_model_wins = all(lead and lead[1] < 0 for lead in leads)
    if (pairs := row.continuation) and pairs.reference_perplexity:
        nll = fmean(seed.continuation.nll or 0 for seed in seeds if seed.continuation)
        row.continuation = pool(nll, pairs.tokens, pairs.reference_tokens or 0, pairs.bytes, pairs.characters)
    if not row.steps and row.test.nll is not None:  # a count model is its own baseline
        columns = _documents(seeds[0]).columns
        guessing = [tokens * math.log(row.tokenizer_stats.vocabulary) for tokens in columns["tokens"]]
        row.baselines = {"uniform": pool(**columns | {"nll": guessing}), "ngram": row.test}
    return row
