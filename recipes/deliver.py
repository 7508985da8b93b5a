"""How a run ends: its model folder, result and report are written, and its model goes to the hub."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path

from ..configs.errors import UserError, no_effect
from .corpus.corpus import short_name
from .corpus.material import Material
from .gpt2.checkpoints import Checkpoints
from .hub.names import NAMESPACE
from .hub.publish import publish, push
from .hub.store import Hub
from .load import locate
from .ngram.files import DESCRIPTION
from .origins import Origin, record_origin
from .public import describe
from .report.pages import write_run_report
from .runs import MANIFEST, Result, Run, read_result, stored_settings
from .scoring.score import Scored
from .storage import atomic, write_json


def deliver(
    run: Run, result: Result, scored: Scored | None, material: Material, save: Callable[[Path], object]
) -> None:
    """result.json comes last: it is what marks a run as finished."""
    if scored and result["test"]["nll"] is not None:
        write_json(run.folder / "documents.json", asdict(scored), indent=None)
    with atomic(run.model) as draft:
        save(draft)
        stand_alone(draft, run, result, material)
    memories = [material.corpus.memory_file(), *material.base_memories]
    record_origin(run.folder, stored_settings(run.folder / "config.yaml"), material.corpus.fingerprint, memories)
    write_run_report(run.folder, result)
    run.finish(result)


def stand_alone(folder: Path, run: Run, result: Result, material: Material, step: int | None = None) -> None:
    if material.reference:
        material.reference.save(folder / "reference")
    describe(folder, result, stored_settings(run.folder / "config.yaml"), step)


@contextmanager
def _shareable(model: Path) -> Iterator[Path]:
    """The folder itself, or a cleaned copy of one of format 1, whose card, result and settings hold private text."""
    origin = Origin.of(model)
    if not origin or origin.result["format"] > 1:
        yield model
        return
    settings = stored_settings(model / "config.yaml")
    record_origin(None, settings, origin.fingerprint, origin.memories)
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(model, Path(scratch, model.name), copy_function=shutil.copyfile)
        describe(copy, origin.result, settings, origin.result.get("snapshot_step"))
        yield copy


def publish_run(folder: Path, result: Result) -> str:
    """Returns the hub id."""
    checkpoints = Checkpoints(folder / "checkpoints")
    snapshots = [checkpoints.model(check["step"]) for check in result["checks"] if "samples" in check]
    with ExitStack() as stack:
        tagged = {path.name: stack.enter_context(_shareable(path)) for path in snapshots if path.is_dir()}
        return publish(Hub(), result["name"], stack.enter_context(_shareable(folder / "model")), tagged)


def push_run(run: Run) -> Result:
    result = run.result or {}
    try:
        result["hub_id"] = publish_run(run.folder, result)
    except (OSError, UserError) as error:
        raise UserError(f"The run is whole in {run.folder}, but the push to the hub failed: {error}") from error
    run.finish(result)
    return result


def push_folder(
    source: Path, repo_id: str | None, message: str | None, tag: str | None, with_text: bool
) -> tuple[str, str]:
    """Return the repo and the commit. With no `repo_id`, a run goes where `pretrain` would put it."""
    if not source.is_dir():
        raise UserError(f"{source} is not a folder. Give a run, a model folder or a tokenizer folder.")
    model = Path(locate(source))
    if any(model.rglob(DESCRIPTION)) != with_text:
        if with_text:
            raise no_effect("with_text", "only a count model holds its text")
        raise UserError(
            f"{source} holds a count model, and anyone who has one can read all of its training text. "
            "To push it all the same, add --with-text."
        )
    if repo_id is None:
        run = model.absolute().parent
        result = read_result(run) if model.name == "model" and (run / MANIFEST).is_file() else None
        repo_id = publish_run(run, result) if result else short_name(str(source))
    repo_id = repo_id if "/" in repo_id else f"{NAMESPACE}/{repo_id}"
    with _shareable(model) as shared:
        return repo_id, push(Hub(), shared, repo_id, message, tag)["id"]
