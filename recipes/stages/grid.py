"""The runs of a comparison: a row for each tokenizer and kind of model, at each budget and under each seed."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lmlab.configs.errors import UserError
from lmlab.configs.load import changed
from lmlab.configs.schema import Settings
from lmlab.tokenizer.spec import parse_spec

from ..corpus.corpus import Corpus
from ..intake import tokenize
from ..load import tokenizer_label
from ..runs.spec import ModelKind, RunSpec
from ..training.budget import scored_bytes
from ..training.matching import GROWTH, LOWEST_RUNG, Allowance, Budget
from ..training.plan import FEWEST_STEPS
from ..training.workers import Workers
from .batch import run_specs
from .rank import Finished

DEFAULT_BUDGETS, MOST_BUDGETS = 1 - LOWEST_RUNG, 8
REPEATS = 3  # seeds at a cheap budget, which show how much a seed matters
_SECONDS = 530  # which leaves time to start and to report within ten minutes
_SECONDS_AROUND_A_ROW = 20  # to start, describe and save its runs
_SLOWER_WHEN_SMALL = 1.3
_NOT_SWEPT = {f"train.{name}" for name in ("steps", "minutes", "flops", "max_epochs", "seed", "init_from", "pairs")}

Choice = tuple[dict[str, object], RunSpec]  # the swept values, and the run that tries them


def check_racing(settings: Settings) -> None:
    """Before any text is read."""
    if not settings.corpus.split:
        raise UserError("Tokenizers are compared on held-out text. Leave out --no-split.")
    if settings.train.init_from or settings.train.pairs or settings.model.file or settings.score.split != "test":
        raise UserError("Each tokenizer gets a new GPT-2. Leave out init_from, pairs, model.file and score.split.")


def check_held_out(corpus: Corpus) -> None:
    if not corpus.has("test") or not corpus.has("validation"):
        splits = " and ".join(corpus.summary.splits)
        raise UserError(f"Comparing needs validation and test text, and {corpus.name} gives only {splits}.")
    for note in corpus.summary.notes:
        if note.code == "few-groups":
            raise UserError(f"{note.text} As it is, the test split has too few groups to name a winner.")


def reseeded(spec: RunSpec, seeds: int) -> list[RunSpec]:
    numbers = range(seeds if spec.kind.is_neural else 1)
    return [spec.but({"train.seed": spec.settings.train.seed + number}) for number in numbers]


def at_rung(spec: RunSpec, budget: Budget, rung: int) -> RunSpec:
    """Runs below the main budget are brief."""
    return budget.apply(spec, rung).but({"train.checks": 0} if rung < 0 else {})


def repeats_of(spec: RunSpec, budget: Budget) -> list[RunSpec]:
    """At the lowest rung that is not starved."""
    rungs = (at_rung(spec, budget, rung) for rung in range(LOWEST_RUNG, 1))
    return next((reseeded(run, REPEATS) for run in rungs if (run.settings.train.steps or 0) >= FEWEST_STEPS), [])


@dataclass(frozen=True)
class Grid:
    tokenizers: Sequence[str]
    kinds: Sequence[ModelKind]
    seeds: int
    budgets: int
    sweep: Mapping[str, Sequence[object]]

    @property
    def is_neural(self) -> bool:
        return any(kind.is_neural for kind in self.kinds)

    @property
    def rungs(self) -> range:
        """The first budgets lie below the main one, and any more above it."""
        lowest = max(1 - self.budgets, LOWEST_RUNG)
        return range(lowest, lowest + self.budgets)

    @property
    def flags(self) -> list[str]:
        models = ",".join(kind.name for kind in self.kinds)
        flags = ["--tokenizers", ",".join(self.tokenizers)]
        options = {
            "--models": (models, "gpt2"),
            "--seeds": (self.seeds, 1),
            "--budgets": (self.budgets, DEFAULT_BUDGETS),
        }
        for option, (value, default) in options.items():
            flags += [option, str(value)] if value != default else []
        for key, values in self.sweep.items():
            flags += ["--sweep", f"{key}={','.join(map(str, values))}"]
        return flags

    def check(self, settings: Settings) -> None:
        check_racing(settings)
        if not 1 <= self.budgets <= MOST_BUDGETS:
            raise UserError(f"--budgets is a number from 1 to {MOST_BUDGETS}.")
        for name in self.tokenizers:
            parse_spec(name)
        sections = [section for kind in self.kinds for section in kind.own_sections]
        for key, values in self.sweep.items():
            if key.partition(".")[0] not in sections or key in (*_NOT_SWEPT, "model.vocabulary") or not values:
                raise UserError(
                    f"{key} cannot be swept. Give values for a setting under {' or '.join(sections)}, "
                    "other than the budget, the seed and the vocabulary."
                )
        for values in itertools.product(*self.sweep.values()):
            changed(settings, dict(zip(self.sweep, values, strict=True)))

    def rows(self, settings: Settings, corpus: Corpus) -> Iterator[list[Choice]]:
        check_held_out(corpus)
        for each in (changed(settings, {"tokenizer": name}) for name in self.tokenizers):
            data = tokenize(each, corpus)
            for kind in self.kinds:
                swept = {key: values for key, values in self.sweep.items() if key.split(".")[0] in kind.own_sections}
                choices = (dict(zip(swept, values, strict=True)) for values in itertools.product(*swept.values()))
                yield [(choice, RunSpec(kind, each, data).but(choice)) for choice in choices]

    def allowance(self, corpus: Corpus, workers: int, spent: float) -> Allowance:
        """As for three budgets and one seed, so that asking for more changes no run."""
        cheaper = [*[GROWTH**LOWEST_RUNG] * REPEATS, *(GROWTH**rung for rung in range(LOWEST_RUNG + 1, 0))]
        seconds = max(_SECONDS - spent, _SECONDS / 2) * workers / len(self.tokenizers)
        runs = 1 + _SLOWER_WHEN_SMALL * sum(cheaper)
        scored = scored_bytes(corpus, tests=1 + len(cheaper) / 2)  # the cheaper models are narrower
        return Allowance(max(seconds - _SECONDS_AROUND_A_ROW, seconds / 2) / runs, round(scored / runs))

    def run(
        self, rows: Sequence[list[Choice]], budget: Budget | None, folder: Path, workers: Workers, push: bool
    ) -> list[Finished]:
        """A swept value is chosen on validation, at the main budget and under the first seed."""
        tried = [spec for some in rows if len(some) > 1 for _, spec in some]
        results = run_specs([budget.apply(spec) if budget else spec for spec in tried], folder, workers)
        losses = [(result and result.validation_nll) or math.inf for result in results]
        chosen = [
            min(some, key=lambda choice: losses[tried.index(choice[1])]) if some[1:] else some[0] for some in rows
        ]

        def runs_of(spec: RunSpec) -> list[list[RunSpec]]:
            """The repeats, then the seeds at each budget."""
            if not budget or not spec.kind.is_neural:
                return [[], [spec]]
            repeats = repeats_of(spec, budget) if self.seeds == 1 else []
            return [repeats, *(reseeded(at_rung(spec, budget, rung), self.seeds) for rung in self.rungs)]

        planned = [runs_of(spec) for _, spec in chosen]
        if budget:
            budget.save()
        specs = [spec for row in planned for some in row for spec in some]
        found = iter(run_specs(specs, folder, workers, pushed=[row[-1][0] for row in planned if push]))
        finished = []
        for (swept, spec), row in zip(chosen, planned, strict=True):
            repeats, *budgets = ([next(found) for _ in some] for some in row)
            finished.append(Finished(tokenizer_label(spec.settings.tokenizer), swept, budgets, repeats))
        return finished
