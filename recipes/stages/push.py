"""Put a run, a model or a tokenizer on the local hub."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from lmlab.configs.errors import UserError, no_effect

from ..corpus.corpus import short_name
from ..hub.names import NAMESPACE
from ..hub.publish import publish, push
from ..hub.store import Hub
from ..load import locate
from ..ngram.files import DESCRIPTION
from ..runs.folder import Run, is_finished, read_run, stored_settings
from ..runs.origins import Origin, record_origin
from .save import describe


def push_run(run: Run) -> None:
    try:
        hub_id = _publish_run(run.folder)
    except (OSError, UserError) as error:
        raise UserError(f"The run is whole in {run.folder}, but the push to the hub failed: {error}") from error
    if (result := read_run(run.folder)).hub_id != hub_id:
        run.finish(result.but(hub_id=hub_id))


def push_folder(
    source: Path, repo_id: str | None, message: str | None, tag: str | None, with_text: bool
) -> tuple[str, str]:
    """Return the repo and the commit. With no `repo_id`, a run goes where `pretrain` would put it."""
    if not source.is_dir():
        raise UserError(f"{source} is not a folder. Give a run, a model folder or a tokenizer folder.")
    model = Path(locate(source))
    run = model.absolute().parent
    is_runs = model.name == "model" and is_finished(run)
    holds_keys, holds_text = is_runs and read_run(run).corpus.holds_keys, any(model.rglob(DESCRIPTION))
    if holds_keys and not with_text:
        raise UserError(f"{source} was trained on keys or passwords. To push it all the same, add --with-text.")
    if with_text and not holds_text and not holds_keys:
        raise no_effect("with_text", "only a count model holds its text")
    if holds_text and not with_text:
        raise UserError(
            f"{source} holds a count model, and anyone who has one can read all of its training text. "
            "To push it all the same, add --with-text."
        )
    if repo_id is None:
        repo_id = _publish_run(run) if is_runs else short_name(str(source))
    repo_id = repo_id if "/" in repo_id else f"{NAMESPACE}/{repo_id}"
    with _shareable(model) as shared:
        return repo_id, push(Hub(), shared, repo_id, message, tag)["id"]


def _publish_run(folder: Path) -> str:
    result = read_run(folder)
    snapshots = [folder / "checkpoints" / f"step-{check.step}" for check in result.checks if check.samples]
    with ExitStack() as stack:
        tagged = {path.name: stack.enter_context(_shareable(path)) for path in snapshots if path.is_dir()}
        return publish(Hub(), result.name, stack.enter_context(_shareable(folder / "model")), tagged)


@contextmanager
def _shareable(model: Path) -> Iterator[Path]:
    """The folder itself, or a cleaned copy of one of format 1, whose card, result and settings hold private text."""
    origin = Origin.of(model)
    if not origin or origin.result.format > 1:
        yield model
        return
    settings = stored_settings(model / "config.yaml")
    record_origin(None, settings, origin.fingerprint, origin.memories)
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(model, Path(scratch, model.name), copy_function=shutil.copyfile)
        describe(copy, origin.result, settings)
        yield copy
