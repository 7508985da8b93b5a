"""The runs of a comparison: a row for each tokenizer and kind of model, tried with each swept value and seed."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lmlab.configs.errors import UserError
from lmlab.configs.load import changed
from lmlab.configs.schema import Settings
from lmlab.tokenizer.spec import is_kind, parse_spec

from ..base.formatting import duration
from ..base.storage import digest
from ..corpus.corpus import Corpus
from ..intake import tokenize
from ..load import tokenizer_label
from ..progress import TasksOnly, listener, listening
from ..runs.folder import is_finished
from ..runs.results import RunResult
from ..runs.spec import ModelKind, RunSpec
from ..sampling.inspection import tell_sample
from ..training.matching import training_seconds
from ..training.ranks import process_count
from .lifecycle import run_spec
from .rank import Finished

_NOT_SWEPT = {f"train.{name}" for name in ("steps", "minutes", "flops", "max_epochs", "seed", "init_from", "pairs")}

Trial = tuple[dict[str, object], RunSpec]  # the swept values, and the run that tries them


@dataclass(frozen=True)
class Grid:
    tokenizers: Sequence[str]
    kinds: Sequence[ModelKind]
    seeds: int
    sweep: Mapping[str, Sequence[object]]

    @property
    def is_neural(self) -> bool:
        return any(kind.is_neural for kind in self.kinds)

    @property
    def flags(self) -> list[str]:
        models = ",".join(kind.name for kind in self.kinds)
        flags = ["--tokenizers", ",".join(self.tokenizers), "--models", models, "--seeds", str(self.seeds)]
        for key, values in self.sweep.items():
            flags += ["--sweep", f"{key}={','.join(map(str, values))}"]
        return flags

    def check(self, settings: Settings) -> None:
        """Before any text is read."""
        if not settings.corpus.split:
            raise UserError("A comparison needs held-out text. Leave out --no-split.")
        if settings.train.init_from or settings.train.pairs or process_count() > 1:
            raise UserError("A comparison trains from scratch, in one process. Leave out the launcher or init_from.")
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

    def rows(self, settings: Settings, corpus: Corpus) -> Iterator[list[Trial]]:
        if not corpus.has("test") or not corpus.has("validation"):
            splits = " and ".join(corpus.summary.splits)
            raise UserError(f"A comparison needs validation and test text, and {corpus.name} gives only {splits}.")
        for each in (changed(settings, {"tokenizer": name}) for name in self.tokenizers):
            data = tokenize(each, corpus)
            for kind in self.kinds:
                swept = {key: values for key, values in self.sweep.items() if key.split(".")[0] in kind.own_sections}
                choices = (dict(zip(swept, values, strict=True)) for values in itertools.product(*swept.values()))
                yield [(choice, RunSpec(kind, each, data).but(choice)) for choice in choices]

    def reseeded(self, spec: RunSpec) -> list[RunSpec]:
        seeds = range(self.seeds if spec.kind.is_neural else 1)
        return [spec.but({"train.seed": spec.settings.train.seed + number}) for number in seeds]

    def tell_time(self, rows: Sequence[list[Trial]], folder: Path) -> None:
        waiting = []
        for trials in (row for row in rows if row[0][1].kind.is_neural):
            first, *later = zip(*(self.reseeded(spec) for _, spec in trials), strict=True)
            waiting += [spec for spec in first if not is_finished(_folder(folder, spec))]
            # Later seeds repeat only the best trial.
            waiting += [specs[0] for specs in later if not any(is_finished(_folder(folder, spec)) for spec in specs)]
        if waiting:
            time = duration(sum(map(training_seconds, waiting)))
            listener().note(f"GPT-2 runs to train: {len(waiting)}. Expect about {time} of training, plus scoring.")

    def run_row(self, trials: Sequence[Trial], folder: Path, push: bool) -> Finished:
        """Try each value under the first seed, and the best on validation under every seed."""
        losses = [result.validation_nll or math.inf for result in run_specs([spec for _, spec in trials], folder)]
        choice, best = trials[losses.index(min(losses))]
        first, *later = self.reseeded(best)
        return choice, [*run_specs([first], folder, push), *run_specs(later, folder)]


def run_specs(specs: Sequence[RunSpec], folder: Path, push: bool = False) -> list[RunResult]:
    """Each in a folder of its own within `folder`. Of one that is new, only the last sample is shown."""
    results = []
    for spec in specs:
        if is_new := not is_finished(_folder(folder, spec)):
            seed = f", seed {spec.settings.train.seed}" if spec.kind.is_neural else ""
            listener().note(f"\n{tokenizer_label(spec.settings.tokenizer)}: {spec.kind.title}{seed}")
        with listening(TasksOnly(listener())):
            results.append(run_spec(spec, _folder(folder, spec), push))
        if is_new:
            tell_sample(results[-1].checks[-1])
    return results


def _folder(comparison: Path, spec: RunSpec) -> Path:
    name, settings = spec.name, spec.settings
    if not is_kind(settings.tokenizer) and settings.corpus.rules > 1:  # two folders may end in the same name
        name += f"-{digest([settings.tokenizer, spec.data.tokenizer.fingerprint])[:6]}"
    return comparison / "runs" / name
