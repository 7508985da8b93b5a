"""How a run ends: its model folder, result and report are written, and its model goes to the hub."""

import shutil
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from ..configs.errors import UserError
from .corpus.corpus import short_name
from .corpus.material import Material
from .gpt2.checkpoints import Checkpoints
from .hub.names import NAMESPACE
from .hub.publish import publish, push
from .hub.store import Hub
from .load import locate
from .report.pages import model_card, write_run_report
from .runs import Result, Run, read_result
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


def publish_run(folder: Path, result: Result) -> str:
    """`folder` is a run's, with its snapshots, or just its model's. Returns the hub id."""
    checkpoints = Checkpoints(folder / "checkpoints")
    snapshots = [checkpoints.model(check["step"]) for check in result["checks"] if "samples" in check]
    return publish(
        Hub(), result["name"], Path(locate(folder)), {path.name: path for path in snapshots if path.is_dir()}
    )


def push_run(run: Run) -> Result:
    result = run.result or {}
    try:
        result["hub_id"] = publish_run(run.folder, result)
    except (OSError, UserError) as error:
        raise UserError(
            f"The run is whole in {run.folder}, but the push to the hub failed: {error}\nThe same command pushes again."
        ) from error
    run.finish(result)
    return result


def push_folder(source: Path, repo_id: str | None, message: str | None, tag: str | None) -> tuple[str, str]:
    """Return the repo and the commit. With no `repo_id`, a run goes where `pretrain` would put it."""
    if not source.is_dir():
        raise UserError(f"{source} is not a folder. Give a run, a model folder or a tokenizer folder.")
    model = Path(locate(source))
    if repo_id is None:
        result = read_result(model)
        repo_id = publish_run(source, result) if result else short_name(str(source))
    repo_id = repo_id if "/" in repo_id else f"{NAMESPACE}/{repo_id}"
    return repo_id, push(Hub(), model, repo_id, message, tag)["id"]
