"""The comparison: each tokenizer's models at several budgets, ranked on one scale."""

import contextlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lmlab.configs.errors import UserError
from lmlab.configs.load import changed
from lmlab.configs.parsing import split_commas
from lmlab.configs.schema import Settings
from lmlab.configs.system import runnable
from lmlab.tokenizer.spec import COMPARED_KINDS

from .base.storage import write_json
from .count import COUNTS
from .intake import Arguments, CorpusArgument, corpus_for
from .load import TokenizerArgument, tokenizer_label, tokenizer_names
from .pretrain import GPT2
from .progress import listener
from .report.findings import verdict
from .report.pages import write_comparison_report
from .runs.folder import AnotherRun, is_finished, open_run, read_comparison
from .runs.migration import run_folder, stopped_run
from .runs.results import Comparison
from .runs.spec import command_line
from .stages.baselines import baselines_of
from .stages.evaluate import held_out_pairs
from .stages.grid import DEFAULT_BUDGETS, MOST_BUDGETS, Grid
from .stages.rank import rank
from .stages.starting import with_edits
from .training.matching import Budget
from .training.workers import Workers, serve

KINDS = {kind.name: kind for kind in (GPT2, COUNTS)}
SECTIONS = (*GPT2.sections, "ngram", "compare")
_FOR_TRAINING = ("steps", "minutes", "flops", "seed", "match", "context_bytes", "stride", "device", "budgets")


def compare(
    corpus: CorpusArgument = None,
    *,
    tokenizers: str | Sequence[TokenizerArgument] = COMPARED_KINDS,
    models: str | Sequence[str] = ("gpt2",),
    budgets: int | None = None,
    seeds: int = 1,
    by: str | None = None,
    workers: int | None = None,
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
) -> Comparison | None:
    """Train models for each tokenizer at several budgets, and rank them. Finished runs are reused.

    The options are those of `lmlab compare`, and `pretrain` explains the shared ones.

    Args:
        tokenizers: Names, folders, hub ids or tokenizer objects.
        models: "gpt2", "ngram", or both.
        budgets: How many, each four times the last. Default: 3, up to the main budget. Any more lie above it.
        seeds: How many times to train each GPT-2.
        by: A field, "file" or "folder". Each of its values is scored by itself too, in each row's `parts`.
        workers: How many runs to train at a time. Default: one for each core or tokenizer.
        match: What every model gets as much of: "flops", "text", "steps" or "time".
        sweep: Values to try, as in `{"train.lr": [0.01, 0.02]}`. Each row keeps the best on validation.

    Returns:
        The comparison. Under a launcher, only the first rank has one.
    """
    given = Arguments(locals())
    names, models = tokenizer_names(tokenizers), split_commas(models)
    if not names or seeds < 1 or not models or models - KINDS.keys():
        raise UserError("A comparison needs a tokenizer or more, a seed or more, and models from gpt2 and ngram.")
    grid = Grid(
        names, [KINDS[model] for model in models], seeds, DEFAULT_BUDGETS if budgets is None else budgets, sweep or {}
    )
    if not grid.is_neural:
        given.refuse("count models are not trained in steps", *_FOR_TRAINING, *(["seeds"] if seeds > 1 else []))
    grid.check(settings := _settings(given, grid))
    if serve():
        return None

    with Workers(workers, len(names), settings) as team:
        return _compare(grid, settings, given, team, push)


def _compare(grid: Grid, settings: Settings, given: Arguments, workers: Workers, push: bool) -> Comparison:
    started = time.monotonic()
    corpus, out = corpus_for(settings, given.texts), given.again().get("out")
    rows = list(grid.rows(settings, corpus))
    specs = [
        replace(spec, settings=changed(settings, {"tokenizer": spec.settings.tokenizer})) for (_, spec), *_ in rows
    ]
    first, words = specs[0], ["compare"] if grid.is_neural else ["compare", "ngram"]
    earlier_name = first.named(SECTIONS, *words, extra=None if settings.tokenizer == "word" else settings.tokenizer)
    if not out and (stopped := stopped_run(earlier_name)):  # an earlier release's, which goes on under its own defaults
        with contextlib.suppress(AnotherRun):
            again = Arguments(given.again(out=stopped))
            return _compare(grid, _settings(again, grid), again, workers, push)

    name = first.named(SECTIONS, *words)
    with open_run(folder := run_folder(out, name), first.shared_identity("compare", SECTIONS), corpus.files) as run:
        neural, budget = [spec for spec in specs if spec.kind.is_neural], None
        if neural:
            for spec in neural:  # counting takes more memory than training does, so workers must not do it at once
                baselines_of(spec.data)
            spent = time.monotonic() - started
            budget = Budget(
                folder / "budget.json", neural, workers, lambda: grid.allowance(corpus, workers.count, spent)
            )
        run.begin(settings, run.identity)
        _tell_if_smaller(grid, folder)

        finished = grid.run(rows, budget, folder, workers, push)

        result = rank(finished, [budget.amount(rung) for rung in grid.rungs] if budget else [], folder)
        result.name, result.match = name, settings.compare.match
        result.by = (settings.corpus.by or "part") if corpus.parts("test") else None
        result.command = command_line("compare", settings, SECTIONS, *grid.flags, out=out)
        if budget and grid.budgets < MOST_BUDGETS and given.texts is None:  # no command can name texts from Python
            larger = replace(grid, budgets=max(grid.budgets, DEFAULT_BUDGETS) + 1)
            result.next_command = command_line("compare", settings, SECTIONS, *larger.flags, out=out)
        result.verdict = verdict(result)
        write_json(folder / "pairs.json", [pair._asdict() for pair in held_out_pairs(first.data)])
        write_comparison_report(result)
        run.finish(result)
    return result


def _settings(given: Arguments, grid: Grid) -> Settings:
    whole_budget = {"compare.flops_share": 1} if "flops" in given.again() else {}
    settings = changed(given.settings("compare", SECTIONS), {"tokenizer": grid.tokenizers[0], **whole_budget})
    return with_edits(settings) if grid.is_neural else settings


def _tell_if_smaller(grid: Grid, folder: Path) -> None:
    if not is_finished(folder):
        return
    old, labels = read_comparison(folder), {*map(tokenizer_label, grid.tokenizers)}
    if old.seeds > grid.seeds or len(old.budgets) > grid.budgets or {row.tokenizer for row in old.rows} - labels:
        listener().note(
            f"This replaces a larger table. Its runs are kept, and this brings it back:\n{runnable(old.command)}"
        )
