"""From a comparison's finished runs to its ranked rows."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean

from ..base.storage import read_json
from ..runs.results import Comparison, Row, RunResult
from ..scoring.pool import pool
from ..scoring.ranking import Rank, mean_score, rank_rows, units_of
from ..scoring.score import Scored

Finished = tuple[Mapping[str, object], Sequence[RunResult]]  # the swept values, and the result under each seed


def rank(finished: Sequence[Finished], folder: Path) -> Comparison:
    """Its name, budget and verdict are the caller's to fill in."""
    rows = [_row(swept, seeds, folder) for swept, seeds in finished]
    ranked = {place: scored for place, (row, scored) in enumerate(rows) if row.test.reference_perplexity}
    ranks = dict(zip(ranked, rank_rows(list(ranked.values())) if ranked else [], strict=True))
    documents, runs = next((seeds[0] for seeds in ranked.values()), None), [seeds[0] for _, seeds in finished]
    notes = {note.text: note for run in runs for note in run.notes if note.code != "discounts"}
    return Comparison(
        folder=str(folder),
        rows=[row.but(**ranks[place]) if place in ranks else row for place, (row, _) in enumerate(rows)],
        units=int(units_of(documents).max()) + 1 if documents else 0,
        grouped=bool(documents and any(documents.groups)),
        seeds=max(len(seeds) for _, seeds in finished),
        match="flops",
        budget=None,
        verdict=[],
        corpus=runs[0].corpus,
        versions=runs[0].versions,
        leaks=next((run.leaks for run in runs if run.leaks), None),
        reference=next((run.reference for run in runs if run.reference), None),
        hardware=next((run.hardware for run in runs if run.hardware), None),
        notes=list(notes.values()),
    )


def _row(swept: Mapping[str, object], seeds: Sequence[RunResult], folder: Path) -> tuple[Row, list[Scored]]:
    tests = [seed.test for seed in seeds if seed.test]
    own = {
        "swept": dict(swept),
        "runs": [Path(seed).relative_to(folder).as_posix() for seed in seeds],
        "seed_perplexities": [test.reference_perplexity for test in tests],
    }
    row = Row.of({**seeds[0], **Rank(best=False, interval=None, difference=None, difference_interval=None), **own})
    row.train_seconds = fmean(seed.train_seconds for seed in seeds)
    if leads := [seed.lead.interval for seed in seeds if seed.lead]:
        row.count_model_wins = all(lead and lead[1] < 0 for lead in leads)
    if (pairs := row.continuation) and pairs.reference_perplexity:
        nll = fmean(seed.continuation.nll or 0 for seed in seeds if seed.continuation)
        row.continuation = pool(nll, pairs.tokens, pairs.reference_tokens or 0, pairs.bytes, pairs.characters)
    if unscored := [test for test in tests if test.nll is None]:
        return row.but(test=unscored[0]), []
    scored = [Scored(**read_json(Path(seed, "documents.json"))) for seed in seeds]
    row.test = mean_score(scored)
    if not row.baselines:  # a count model is its own baseline
        guessing = [tokens * math.log(row.tokenizer_stats.vocabulary) for tokens in scored[0].columns["tokens"]]
        row.baselines = {"uniform": pool(**scored[0].columns | {"nll": guessing}), "ngram": row.test}
    return row, scored
