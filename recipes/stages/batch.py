"""Run a list of specs side by side, each in its own folder within a comparison's or a search's."""

import time
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path

from lmlab.configs.errors import Diverged
from lmlab.tokenizer.spec import is_kind

from ..base.formatting import counted, duration, scaled
from ..base.storage import digest
from ..load import tokenizer_label
from ..progress import TasksOnly, listener, listening
from ..runs.folder import is_finished
from ..runs.results import RunResult
from ..runs.spec import RunSpec
from ..training.matching import planned, training_seconds
from ..training.workers import Workers
from .lifecycle import run_spec


def run_specs(
    specs: Sequence[RunSpec], folder: Path, workers: Workers, pushed: Collection[RunSpec] = ()
) -> list[RunResult | None]:
    """Finished runs are reused. None stands for a run that diverged."""
    waiting = {_folder(folder, spec): spec for spec in specs if not is_finished(_folder(folder, spec))}
    flops = {path: planned(spec).flops if spec.kind.is_neural else 0 for path, spec in waiting.items()}
    longest_first = [waiting[path] for path in sorted(waiting, key=lambda path: -flops[path])]
    total = sum(flops.values())
    if neural := [spec for spec in longest_first if spec.kind.is_neural]:
        # The longest runs stand for all: timing each would take longer than the shortest last.
        timed = neural[: workers.width(total)]
        speed = sum(flops[_folder(folder, spec)] for spec in timed) / sum(workers.map(training_seconds, timed, total))
        seconds, together = total / speed / len(timed), f", {len(timed)} at a time" if timed[1:] else ""
        listener().note(f"{counted(len(neural), 'GPT-2 run')}{together}: about {duration(seconds)}, plus scoring.")
    with listener().task("Runs", len(waiting)) as advance:
        started, finished = time.monotonic(), list[RunSpec]()

        def tick() -> None:
            advance(0, f"{len(finished)} of {len(waiting)} done in {duration(time.monotonic() - started)}")

        def done(spec: RunSpec, result: RunResult | None) -> None:
            finished.append(spec)
            advance(1, f"{len(finished)} of {len(waiting)} done")
            _tell(spec, result)

        workers.map(partial(_run, folder.absolute()), longest_first, total, done, tick)
    with listening(TasksOnly(listener())):
        return [
            run_spec(spec, path, spec in pushed) if is_finished(path := _folder(folder, spec)) else None
            for spec in specs
        ]


def _run(folder: Path, spec: RunSpec) -> RunResult | None:
    try:
        return run_spec(spec, _folder(folder, spec), push=False)
    except Diverged:
        return None


def _tell(spec: RunSpec, result: RunResult | None) -> None:
    name, seed = tokenizer_label(spec.settings.tokenizer), spec.settings.train.seed
    if not result:
        listener().note(f"{name}: training diverged.")
        return
    score, last = result.test or result.validation, result.checks[-1]
    model = f"{scaled(float(f'{result.flops:.2g}'), 'FLOP')}, seed {seed}" if result.flops else spec.kind.title
    line = f"{name} ({model})" + (f": {score.bits_per_byte:.3f} bits per byte" if score and score.bits_per_byte else "")
    if spec.is_brief or not last.samples:
        listener().note(line)
    else:
        listener().sample(line, last.prompt or "", last.samples[0])


def _folder(comparison: Path, spec: RunSpec) -> Path:
    name, settings = spec.name, spec.settings
    if not is_kind(settings.tokenizer) and settings.corpus.rules > 1:  # two folders may end in the same name
        name += f"-{digest([settings.tokenizer, spec.data.tokenizer.fingerprint])[:6]}"
    return comparison / "runs" / name
