"""The comparison: one run for each tokenizer, under one budget, ranked on one scale."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lmlab.configs.errors import UserError
from lmlab.configs.load import changed
from lmlab.configs.parsing import split_commas
from lmlab.tokenizer.spec import COMPARED_KINDS

from .base.storage import write_json
from .count import COUNTS
from .intake import Arguments, CorpusArgument, corpus_for
from .load import TokenizerArgument, tokenizer_label, tokenizer_names
from .pretrain import GPT2
from .progress import listener
from .report.pages import write_comparison_report
from .report.verdict import verdict
from .runs.folder import AnotherRun, is_finished, open_run, read_comparison
from .runs.migration import run_folder, stopped_run
from .runs.results import Comparison
from .runs.spec import command_line
from .stages.evaluate import held_out_pairs
from .stages.grid import Grid
from .stages.rank import rank
from .training.matching import Budget

KINDS = {kind.name: kind for kind in (GPT2, COUNTS)}
SECTIONS = (*GPT2.sections, "ngram", "compare")
_FOR_TRAINING = ("steps", "minutes", "flops", "seed", "match", "context_bytes", "stride", "device")


def compare(
    corpus: CorpusArgument = None,
    *,
    tokenizers: str | Sequence[TokenizerArgument] = COMPARED_KINDS,
    models: str | Sequence[str] = ("gpt2",),
    seeds: int = 1,
    match: str | None = None,
    sweep: Mapping[str, Sequence[object]] | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    flops: float | None = None,
    seed: int | None = None,
    context_bytes: int | None = None,
    prompt: str | None = None,
    device: str | None = None,
    push: bool = True,
    reference: TokenizerArgument | None = None,
    stride: int | None = None,
    config: str | Path = "default",
    preset: str | None = None,
    set: Mapping[str, object] | None = None,
    out: str | Path | None = None,
    documents: str | None = None,
    text_field: str | Sequence[str] | None = None,
    files: str | Sequence[str] | None = None,
    ignore: bool | None = None,
    group_by: str | None = None,
    encoding: str | None = None,
    limit: int | None = None,
    held_out: float | None = None,
    split: bool | None = None,
) -> Comparison:
    """Train a model for each tokenizer under one budget, and rank them. Finished runs are reused.

    The options are those of `lmlab compare`, and `pretrain` explains the shared ones.

    Args:
        tokenizers: Names, folders, hub ids or tokenizer objects. The first sets the budget.
        models: "gpt2", "ngram", or both.
        seeds: How many times to train each GPT-2.
        match: What every model gets as much of: "flops", "text", "steps" or "time".
        sweep: Values to try, as in `{"train.lr": [0.01, 0.02]}`. Each row keeps the best on validation.
    """
    given = Arguments(locals())
    names, models = tokenizer_names(tokenizers), split_commas(models)
    if not names or seeds < 1 or not models or models - KINDS.keys():
        raise UserError("A comparison needs a tokenizer or more, a seed or more, and models from gpt2 and ngram.")
    grid = Grid(names, [KINDS[model] for model in models], seeds, sweep or {})
    if not grid.is_neural:
        given.refuse("count models are not trained in steps", *_FOR_TRAINING, *(["seeds"] if seeds > 1 else []))
    whole_budget = {"compare.flops_share": 1} if flops else {}
    settings = changed(given.settings("compare", SECTIONS), {"tokenizer": names[0], **whole_budget})
    grid.check(settings)

    rows = list(grid.rows(settings, corpus_for(settings, given.texts)))
    first = replace(rows[0][0][1], settings=settings)  # with no swept values
    words = ["compare"] if grid.is_neural else ["compare", "ngram"]
    name = first.named(SECTIONS, *words, extra=None if names[0] == COMPARED_KINDS[0] else names[0])
    if not out and (stopped := stopped_run(name)):  # an earlier release's, which goes on under its own defaults
        with contextlib.suppress(AnotherRun):
            return compare(**given.again(out=stopped))

    folder, identity = run_folder(out, name), first.identified("compare", SECTIONS)
    with open_run(folder, identity | {"first_tokenizer": names[0]}, first.data.corpus.files) as run:
        budget = Budget(folder / "budget.json", first) if grid.is_neural else None
        if budget:
            rows = [[(choice, budget.apply(spec)) for choice, spec in trials] for trials in rows]
            grid.tell_time(rows, folder)
        run.begin(settings, run.identity)
        _tell_if_smaller(grid, folder)
        if budget:
            budget.save()

        finished = [grid.run_row(trials, folder, push) for trials in rows]

        result = rank(finished, folder).but(name=name, match=settings.compare.match)
        result.budget = budget.amount if budget else None
        result.command = command_line("compare", settings, SECTIONS, *grid.flags)
        result.verdict = verdict(result)
        write_json(folder / "pairs.json", [pair._asdict() for pair in held_out_pairs(first.data)])
        write_comparison_report(result)
        run.finish(result)
    return result


def _tell_if_smaller(grid: Grid, folder: Path) -> None:
    old = read_comparison(folder) if is_finished(folder) else None
    if old and (
        old.seeds > grid.seeds or {row.tokenizer for row in old.rows} - {*map(tokenizer_label, grid.tokenizers)}
    ):
        listener().note(f"This replaces a larger table. Its runs are kept, and this brings it back:\n{old.command}")
