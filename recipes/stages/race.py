"""The runs of a search. Each is brief, and is scored on validation."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from lmlab.configs.errors import UserError
from lmlab.configs.load import changed
from lmlab.configs.schema import Settings
from lmlab.tokenizer.spec import KINDS, SMALLEST_SIZE

from ..corpus.corpus import Corpus
from ..corpus.tokenized import TokenizedCorpus
from ..intake import tokenize
from ..load import load_model
from ..progress import listener
from ..runs.results import RunResult, Search, Trial
from ..runs.spec import ModelKind, RunSpec
from ..scoring.ranking import Entry, Judge
from ..scoring.score import Scored, score_examples
from ..training.matching import Allowance, Budget
from ..training.workers import Workers
from .batch import run_specs
from .evaluate import VALIDATED_BYTES
from .grid import repeats_of
from .rank import entry_of, fault_of

# What a search takes, in runs at the whole budget: some that workers share, and rounds of one run for each.
_SHARED_RUNS, _ROUNDS = 9.5, 1.5
_SHARE_FOR_RUNS = 0.8  # of its time; the rest goes to new tokenizers, the test split and the report


class Candidate(NamedTuple):
    family: str  # a kind with its options
    size: int

    def __str__(self) -> str:
        kind, plus, options = self.family.partition("+")
        return f"{kind}:{self.size}{plus}{options}" if KINDS[kind].size == "by text" else self.family

    def neighbours(self) -> list["Candidate"]:
        return [self._replace(size=max(size, SMALLEST_SIZE)) for size in (self.size * 2, self.size // 2)]


class Race:
    def __init__(self, kind: ModelKind, settings: Settings, corpus: Corpus, workers: Workers) -> None:
        self._kind, self._corpus, self._workers = kind, corpus, workers
        self._settings = changed(settings, {"train.minutes": None, "compare.flops_share": 1})
        self._data: dict[str, TokenizedCorpus] = {}
        self._results: dict[tuple[Candidate, int], RunResult | None] = {}  # by rung too

    def spec(self, candidate: Candidate, settings: Settings | None = None) -> RunSpec:
        brief = {} if settings else {"train.checks": 0, "score.split": "validation"}
        settings = changed(settings or self._settings, {"tokenizer": (name := str(candidate)), **brief})
        if name not in self._data:
            self._data[name] = tokenize(settings, self._corpus)
        return RunSpec(self._kind, settings, self._data[name])

    def distinct(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """An option may change nothing in a text, and a text may not fill a larger size."""
        found: dict[frozenset[bytes], Candidate] = {}
        for candidate in candidates:
            tokenizer = self.spec(candidate).data.tokenizer
            found.setdefault(frozenset([tokenizer.kind.encode(), *tokenizer.pieces]), candidate)
        return list(found.values())

    def untried(self, candidates: Sequence[Candidate]) -> list[Candidate]:
        tried = [candidate for candidate, rung in self._results if not rung]
        return [candidate for candidate in self.distinct([*tried, *candidates]) if candidate not in tried]

    def begin(self, folder: Path, default: Candidate, seconds: float, spent: float) -> None:
        def allowance() -> Allowance:
            runs = _SHARED_RUNS / self._workers.count + _ROUNDS
            scored = 4 * min(self._corpus.bytes("validation"), VALIDATED_BYTES)
            return Allowance(max(_SHARE_FOR_RUNS * seconds - spent, seconds / 4) / runs, scored)

        is_timed = not (self._settings.train.flops or self._settings.train.steps)
        self._folder, self._deadline = folder, time.monotonic() + seconds - spent if is_timed else math.inf
        self._budget = Budget(folder / "budget.json", [self.spec(default)], self._workers, allowance)

    def run(self, purpose: str, candidates: Sequence[Candidate], rung: int = 0) -> list[Candidate]:
        """Returns them, the best first."""
        listener().note(f"\n{purpose}.")
        started = time.monotonic()
        results = self._run([self._budget.apply(self.spec(candidate), rung) for candidate in candidates])
        # One more such round, and the check on the test split, which takes about as long.
        self.has_time_left = time.monotonic() + 2 * (time.monotonic() - started) < self._deadline
        self._results |= {(candidate, rung): result for candidate, result in zip(candidates, results, strict=True)}
        return sorted(candidates, key=lambda candidate: self.bits(candidate, rung) or math.inf)

    def _run(self, specs: Sequence[RunSpec]) -> list[RunResult | None]:
        self._budget.save()
        return run_specs(specs, self._folder, self._workers)

    def bits(self, candidate: Candidate, rung: int = 0) -> float | None:
        result = self._results[candidate, rung]
        return result.validation.bits_per_byte if result and result.validation and not fault_of([result]) else None

    @property
    def leader(self) -> Candidate:
        scores = {candidate: bits for candidate, rung in self._results if not rung and (bits := self.bits(candidate))}
        if not scores:
            raise UserError("No model learned enough to be ranked. Give a larger budget, or a lower train.lr.")
        return min(scores, key=scores.__getitem__)

    def result(self, best: Candidate, default: Candidate, command: Callable[[Settings], str]) -> Search:
        """Only here is the test split read. The name, the command and the verdict are the caller's to fill in."""
        runs = {c: run for c in (best, default) if (run := self._results[c, 0]) and self.bits(c)}
        repeats = [repeats_of(self.spec(candidate), self._budget) for candidate in runs if len(runs) > 1]
        listener().note("\nChecking the choice on the test split.")
        found = iter(self._run([spec for seeds in repeats for spec in seeds]))
        judge = Judge([entry.seeds for seeds in repeats if (entry := entry_of([next(found) for _ in seeds]))])
        tests = [(Path(run).absolute(), self.spec(candidate)) for candidate, run in runs.items()]
        scored = self._workers.map(_on_test, tests, sum(run.flops or 0 for run in runs.values()))
        unbudgeted = {"tokenizer": str(best), "train.flops": None, "train.steps": None}
        return Search(
            **{key: runs[best][key] for key in ("corpus", "leaks", "reference", "versions", "notes", "hardware")},
            folder=str(self._folder),
            verdict=[],
            best=str(best),
            default=str(default),
            budget=self._budget.amount(),
            trials=[self._trial(*key) for key in self._results],
            test={str(candidate): each.pooled() for candidate, each in zip(runs, scored, strict=True)},
            gap=judge.gap(Entry(scored[:1]), Entry(scored[1:])) if scored[1:] else None,
            pretrain_command=command(changed(self._settings, unbudgeted)),
        )

    def _trial(self, candidate: Candidate, rung: int) -> Trial:
        result = self._results[candidate, rung]
        return Trial(
            tokenizer=str(candidate),
            family=candidate.family,
            vocabulary=self.spec(candidate).data.tokenizer.size,
            flops=self._budget.amount(rung),
            bits_per_byte=self.bits(candidate, rung),
            run=Path(result).relative_to(self._folder).as_posix() if result else None,
        )


def _on_test(task: tuple[Path, RunSpec]) -> Scored:
    run, spec = task
    model = load_model(run, spec.settings.train.device)
    return score_examples(model, spec.data.examples("test"), spec.data.reference, spec.settings.score.stride)
