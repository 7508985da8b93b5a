"""Put folders on the hub."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from lmlab.configs.record import Record

from ..base.storage import digest, read_json
from .ignore import GITIGNORE, Ignored
from .names import NAMESPACE, Content, HubError, content_of
from .repo import Change, Commit, File, Repo, identify
from .store import Hub

_SCORES = ("bits_per_byte", "reference_perplexity", "perplexity")


def _checked_files(folder: Path) -> dict[str, Path]:
    """What a push of `folder` holds, by name. It is sure to load."""
    from .loadable import check_loads  # `hub list` has no need of numpy

    ignored = Ignored((folder / GITIGNORE).read_bytes() if (folder / GITIGNORE).is_file() else b"")
    paths = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*")) if path.is_file()}
    files = {name: path for name, path in paths.items() if "/." not in f"/{name}" and name not in ignored}
    try:
        if left_out := check_loads(folder) - files.keys():
            raise HubError(f"It needs {min(left_out)}, which is hidden or listed in its {GITIGNORE}.")
    except HubError as error:
        raise HubError(f"{folder} would not load, so nothing was pushed. {error}") from error
    return files


def _store(change: Change, files: Mapping[str, Path]) -> dict[str, File]:
    return {name: change.store(path) for name, path in files.items()}


def push(hub: Hub, folder: Path, repo_id: str, message: str | None = None, tag: str | None = None) -> Commit:
    """Make a model's or a tokenizer's folder the new `main`."""
    files = _checked_files(folder)
    with hub.repo(repo_id).changing(create=True) as change:
        commit = change.commit(_store(change, files), message or f"Push {folder.absolute().name}")
        if tag and change.refs["tags"].get(tag) != commit["id"]:
            change.add_ref("tags", tag, commit["id"])
    return commit


def publish(hub: Hub, name: str, model: Path, snapshots: Mapping[str, Path]) -> str:
    """Push a run: each snapshot as a tagged commit, then the kept model. Returns the repo's id.

    A repo holds one experiment. Where `name` holds another, a hash of this one's weights and tokenizer is added.
    """
    kept, earlier = _checked_files(model), {tag: _checked_files(folder) for tag, folder in snapshots.items()}
    experiment = {path.name: identify(path) for path in [*model.glob("*.safetensors"), *model.glob("tokenizer.json")]}
    for suffix in ("", f"-{digest(experiment)[:8]}"):
        repo = hub.repo(f"{NAMESPACE}/{name[:80].rstrip('-')}{suffix}")
        with repo.changing(create=True) as change:
            head = change.head("main")
            if not head["parent"]:
                for tag, files in earlier.items():
                    change.add_ref("tags", tag, change.commit(_store(change, files), f"Snapshot {tag}")["id"])
                change.commit(_store(change, kept), "The kept model")
            elif any(head["files"].get(path) != file for path, file in experiment.items()):
                continue
        return repo.id
    raise HubError(f"{repo.id} holds another experiment. Remove it with `lmlab hub rm`.")


class RepoSummary(Record):
    id: str
    kind: Content
    bits_per_byte: float | None
    reference_perplexity: float | None
    perplexity: float | None
    data: str | None  # its fingerprint
    tags: list[str]
    bytes: int
    updated: str


def summarize(repo: Repo) -> RepoSummary:
    head, scores, data = repo.resolve("main"), dict.fromkeys(_SCORES), None
    with contextlib.suppress(KeyError, TypeError, ValueError, OSError):  # anyone may push a file of that name
        result = read_json(repo.blob(head["files"]["result.json"]))
        scores = {key: result["test"][key] and float(result["test"][key]) for key in _SCORES}
        data = str(result["corpus"]["fingerprint"])
    size, tags = sum(file["size"] for file in head["files"].values()), list(repo.refs()["tags"])
    kind = content_of(head["files"])
    return RepoSummary(id=repo.id, kind=kind, data=data, tags=tags, bytes=size, updated=head["date"], **scores)
