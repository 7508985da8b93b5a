"""The comparison: one run for each tokenization, under one budget, ranked on one scale."""

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..configs.errors import UserError
from ..configs.load import changed
from ..configs.schema import Settings
from ..configs.typed import listed
from ..tokenizer.spec import COMPARED_KINDS, parse_spec
from .assess import held_out_pairs
from .budget import Budget
from .corpus.material import Material
from .count import counting_name, run_counting
from .figures import duration
from .gpt2.plan import draft_plan
from .gpt2.ranks import process_count
from .intake import CorpusArgument, corpus_for, corpus_label, fingerprints, material_for, read_arguments, refuse_options
from .migration import default_folder, stopped_run
from .pretrain import pretraining_name, run_pretraining
from .progress import TasksOnly, listener, listening
from .report.pages import write_comparison_report
from .report.verdict import verdict
from .runs import (
    FORMAT,
    GPT2_SECTIONS,
    AnotherRun,
    Result,
    Run,
    command_line,
    identity,
    open_run,
    read_result,
    run_name,
)
from .sampling.inspection import tell_sample
from .standings import tabulate
from .storage import digest, write_json

SECTIONS = (*GPT2_SECTIONS, "ngram", "compare")
_SWEPT_SECTIONS = {"gpt2": ("model", "train"), "ngram": ("ngram",)}
_NOT_SWEPT = (
    "train.steps",
    "train.minutes",
    "train.flops",
    "train.max_epochs",
    "train.seed",
    "train.init_from",
    "train.pairs",
)


@dataclass
class _Row:
    model: str
    material: Material
    trials: list[tuple[dict[str, Any], Settings]] = field(default_factory=list)  # the swept values, and all settings


def compare(
    corpus: CorpusArgument = None,
    *,
    tokenizers: Sequence[str] = COMPARED_KINDS,
    models: Sequence[str] = ("gpt2",),
    seeds: int = 1,
    sweep: Mapping[str, Sequence[Any]] | None = None,
    config: str | Path = "default",
    out: str | Path | None = None,
    push: bool = True,
    **options: Any,
) -> Result:
    """Run whatever part of the grid is not finished, and return the comparison's result.json.

    `sweep` maps settings to values to try. Each row keeps the values that do best on validation.
    """
    tokenizers, models, sweep = listed(tokenizers), listed(models), sweep or {}
    settings, texts = read_arguments(corpus, config, options, out)
    _check(settings, tokenizers, models, seeds, sweep)
    if "gpt2" not in models:
        given = options | {"seeds": seeds if seeds > 1 else None}
        unused = ("steps", "minutes", "seed", "seeds", "match", "context_bytes", "stride", "device")
        refuse_options(given, "count models are not trained in steps", *unused)
    settings = changed(settings, {"tokenizer": tokenizers[0]})
    text = corpus_for(settings, texts)
    if not text.has("test") or not text.has("validation"):
        splits, notes = " and ".join(text.summary["splits"]), " ".join(text.summary["notes"])
        raise UserError(f"A comparison needs validation and test text, and {text.name} gives only {splits}. {notes}")
    rows = []
    for each in (changed(settings, {"tokenizer": name}) for name in tokenizers):
        material = material_for(each, text)
        rows += [_row(model, each, material, sweep) for model in models]
    setter = tokenizers[0] if tokenizers[0] != COMPARED_KINDS[0] else None
    name = run_name(
        settings, SECTIONS, corpus_label(settings, text), "compare", *["ngram"] * ("gpt2" not in models), extra=setter
    )
    if not out and (stopped := stopped_run(name)):
        with contextlib.suppress(AnotherRun):
            grid: dict[str, Any] = {"tokenizers": tokenizers, "models": models, "seeds": seeds, "sweep": sweep}
            return compare(texts or corpus, config=config, out=stopped, push=push, **options | grid)
    known = fingerprints("compare", rows[0].material) | {"the first tokenizer, which sets the budget,": tokenizers[0]}
    with open_run(Path(out or default_folder(name)), identity(settings, SECTIONS, known), text.files) as run:
        budget = _share_budget(run, settings, rows, seeds) if "gpt2" in models else None
        run.begin(settings)
        if (old := run.result) and (old["seeds"] > seeds or {row["tokenizer"] for row in old["rows"]} - {*tokenizers}):
            listener().note(
                f"This replaces a larger table. Its runs are kept, and this brings it back:\n{old['command']}"
            )
        if budget:
            budget.save()
        finished = [_run_row(run, row, seeds, push) for row in rows]
        flags = ["--tokenizers", ",".join(tokenizers), "--models", ",".join(models), "--seeds", str(seeds)]
        flags += [word for key, values in sweep.items() for word in ("--sweep", f"{key}={','.join(map(str, values))}")]
        result = tabulate(finished, run.folder) | {
            "format": FORMAT,
            "name": name,
            "seeds": seeds,
            "match": settings.compare.match,
            "budget": budget and budget.amount,
            "command": command_line("compare", settings, SECTIONS, *flags),
        }
        result["verdict"] = verdict(result)
        write_json(run.folder / "pairs.json", [pair._asdict() for pair in held_out_pairs(rows[0].material)])
        write_comparison_report(run.folder, result)
        run.finish(result)
    return result | {"folder": str(run.folder)}


def _check(
    settings: Settings, tokenizers: Sequence[str], models: Sequence[str], seeds: int, sweep: Mapping[str, Any]
) -> None:
    if not tokenizers or seeds < 1 or not models or set(models) - set(_SWEPT_SECTIONS):
        raise UserError("A comparison needs a tokenizer or more, a seed or more, and models from gpt2 and ngram.")
    if not settings.corpus.split:
        raise UserError("A comparison needs held-out text. Leave out --no-split.")
    if settings.train.init_from or settings.train.pairs or process_count() > 1:
        raise UserError("A comparison trains from scratch, in one process. Leave out the launcher or train.init_from.")
    for name in tokenizers:
        parse_spec(name)
    sections = [section for model in models for section in _SWEPT_SECTIONS[model]]
    for key, values in sweep.items():
        for value in values:
            changed(settings, {key: value})
        if key.partition(".")[0] not in sections or key in _NOT_SWEPT or not values:
            raise UserError(
                f"{key} cannot be swept. Give values for a setting under {' or '.join(sections)}, "
                "other than the budget and the seed."
            )


def _row(model: str, settings: Settings, material: Material, sweep: Mapping[str, Sequence[Any]]) -> _Row:
    keys = [key for key in sweep if key.partition(".")[0] in _SWEPT_SECTIONS[model]]
    choices = [dict(zip(keys, values, strict=True)) for values in itertools.product(*(sweep[key] for key in keys))]
    return _Row(model, material, [(choice, changed(settings, choice)) for choice in choices])


def _share_budget(run: Run, settings: Settings, rows: Sequence[_Row], seeds: int) -> Budget:
    """Give each GPT-2 trial its steps, and say how long the unfinished ones will take."""
    budget = Budget(run.folder / "budget.json", settings, rows[0].material)
    waiting = []
    for row in (row for row in rows if row.model == "gpt2"):
        row.trials = [(choice, budget.apply(trial, row.material)) for choice, trial in row.trials]
        trials = [trial for _, trial in row.trials]
        for number in range(seeds):
            unfinished = [t for t in trials if not read_result(_folder(run, row, _reseeded(t, number)))]
            if number:  # later seeds repeat only the best trial
                unfinished = trials[:1] if unfinished == trials else []
            for trial in unfinished:
                waiting.append((trial.train.steps or 0) * budget.seconds_per_step(draft_plan(trial, row.material)))
    if waiting:
        listener().note(
            f"GPT-2 runs to train: {len(waiting)}. Expect about {duration(sum(waiting))} of training, plus scoring."
        )
    return budget


def _reseeded(settings: Settings, number: int) -> Settings:
    return changed(settings, {"train.seed": settings.train.seed + number})


def _folder(run: Run, row: _Row, settings: Settings) -> Path:
    name = (pretraining_name if row.model == "gpt2" else counting_name)(settings, row.material)
    if not parse_spec(settings.tokenizer) and settings.corpus.rules > 1:  # two folders may end in the same name
        name += f"-{digest([settings.tokenizer, row.material.tokenizer.fingerprint])[:6]}"
    return run.folder / "runs" / name


def _run_row(run: Run, row: _Row, seeds: int, push: bool) -> tuple[dict[str, Any], list[Result]]:
    """Return the swept values that were best on validation, and their result under each seed."""

    def finish(settings: Settings, push: bool = False) -> Result:
        folder = _folder(run, row, settings)
        is_new, is_count = not read_result(folder), row.model == "ngram"
        if is_new:
            kind = "count model" if is_count else f"GPT-2, seed {settings.train.seed}"
            listener().note(f"\n{settings.tokenizer}: {kind}")
        with listening(TasksOnly(listener())):
            material = row.material
            result = (
                run_counting(settings, material, folder)
                if is_count
                else run_pretraining(settings, material, folder, push)
            )
        if is_new:
            tell_sample(result["checks"][-1])
        return result

    choice, best = min(row.trials, key=lambda trial: finish(trial[1])["validation_nll"] or float("inf"))
    repeats = range(seeds if row.model == "gpt2" else 1)
    return choice, [finish(_reseeded(best, number), push and number == 0) for number in repeats]
