"""How a run ends: its model folder, result and report are written, and its model goes to the hub."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import asdict
from pathlib import Path

from ..configs.errors import UserError
from .corpus.material import Material
from .hub.publish import publish
from .hub.store import Hub
from .report.pages import model_card, write_run_report
from .runs import Result, Run
from .scoring.score import Scored
from .storage import atomic, write_json, write_text


def deliver(
    run: Run, result: Result, scored: Scored | None, material: Material, save: Callable[[Path], object]
) -> None:
    """result.json comes last: it is what marks a run as finished."""
    if scored and result["test"]["nll"] is not None:
        write_json(run.folder / "documents.json", asdict(scored), indent=None)
    with atomic(run.model) as draft:
        save(draft)
        describe(draft, run, result, material)
    write_run_report(run.folder, result)
    run.finish(result)


def describe(folder: Path, run: Run, result: Result, material: Material, step: int | None = None) -> None:
    """Add what makes a model's folder stand alone. `step` is given for a snapshot, which was not scored on test."""
    if material.reference:
        material.reference.save(folder / "reference")
    shutil.copyfile(run.folder / "config.yaml", folder / "config.yaml")
    write_json(folder / "result.json", result | ({} if step is None else {"snapshot_step": step, "test": None}))
    write_text(folder / "README.md", model_card(result, step))


def push_run(run: Run, result: Result, snapshots: Mapping[str, Path]) -> Result:
    try:
        hub_id = publish(Hub(), result["name"], run.model, snapshots)
    except (OSError, UserError) as error:
        raise UserError(
            f"The run is whole in {run.folder}, but the push to the hub failed: {error}\nThe same command pushes again."
        ) from error
    result = result | {"hub_id": hub_id}
    run.finish(result)
    return result
