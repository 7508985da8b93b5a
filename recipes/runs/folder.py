"""The run folder: who may write to it, and whether it holds this very run."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import yaml
from filelock import FileLock, Timeout

from lmlab.configs.errors import UserError
from lmlab.configs.load import load_settings
from lmlab.configs.schema import Settings
from lmlab.configs.system import lmlab_command

from ..base.formatting import some_of
from ..base.storage import read_json, sweep, write_json, write_text, writing_to
from ..corpus.source import printable
from . import migration
from .results import FORMAT, Comparison, Result, RunResult, Search

MANIFEST = "lmlab.json"
Identity = dict[str, object]  # settings by their dotted keys, and fingerprints
Kind = TypeVar("Kind", bound=Result)


class AnotherRun(UserError):
    """The folder holds a run with other settings or text."""


def write_settings(path: Path, settings: Settings) -> None:
    write_text(path, yaml.safe_dump(settings.model_dump(), sort_keys=False, allow_unicode=True))


def stored_settings(config: Path) -> Settings:
    return load_settings(config, migration.predated_settings(config))


def is_finished(folder: Path) -> bool:
    return (folder / "result.json").is_file()


def read_run(folder: Path) -> RunResult:
    return _read(RunResult, folder)


def read_comparison(folder: Path) -> Comparison:
    return _read(Comparison, folder)


def read_search(folder: Path) -> Search:
    return _read(Search, folder)


def _read(kind: type[Kind], folder: Path) -> Kind:
    stored = read_json(folder / "result.json", FORMAT)
    try:
        return kind.of(migration.upgraded(stored) | {"folder": str(folder)})
    except (TypeError, AttributeError) as error:
        raise UserError(f"{folder / 'result.json'} is damaged, or is not the result that is wanted here.") from error


@dataclass(frozen=True)
class Run:
    folder: Path
    identity: Identity
    files: Mapping[str, str]  # a hash of each that the corpus was read from

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def settings(self) -> Settings | None:
        """As resolved when the run began, or None if it has not."""
        return stored_settings(self.folder / "config.yaml") if (self.folder / "config.yaml").is_file() else None

    def begin(self, resolved: Settings, identity: Identity) -> None:
        """Store the identity of the requested and of the `resolved` settings, so that either reopens the run."""
        if not (self.folder / MANIFEST).is_file():
            manifest = {"format": FORMAT, "identities": [self.identity, identity], "files": self.files}
            write_json(self.folder / MANIFEST, manifest)
        elif not any(old.items() <= identity.items() for old in _identities(self.folder)):
            raise UserError(f"{self.folder / 'config.yaml'} was edited or damaged. Delete that file, and try again.")
        write_settings(self.folder / "config.yaml", resolved)

    def finish(self, result: Result) -> None:
        """result.json comes last: it is what marks a run as finished."""
        write_json(self.folder / "result.json", {key: value for key, value in result.items() if key != "folder"})


@contextmanager
def open_run(folder: Path, wanted: Identity, files: Mapping[str, str]) -> Iterator[Run]:
    """Hold the folder for this process alone. One that holds anything else is refused, and left as it is."""
    is_new = not folder.exists()
    if printable(str(folder)) != str(folder):
        raise UserError(f"Models cannot be loaded from {folder}, whose name is not UTF-8. Choose another with --out.")
    if not is_new and not (folder / MANIFEST).is_file() and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise UserError(f"{folder} exists and is not an lmlab run. Choose another folder with --out.")
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"Another process is using {folder}. Wait for it, or choose another with --out.") from None
    try:
        if (folder / MANIFEST).is_file():
            _require_same(folder, wanted, files)
        for drafts in (folder, folder / "checkpoints"):
            sweep(drafts)
        yield Run(folder, wanted, files)
    finally:
        lock.release()
        if is_new and not any(folder.glob("[!.]*")):  # refused before it began
            (folder / ".lock").unlink(missing_ok=True)
            folder.rmdir()


def _identities(folder: Path) -> list[Identity]:
    return list(map(migration.upgraded, read_json(folder / MANIFEST, FORMAT)["identities"]))


def _require_same(folder: Path, wanted: Identity, files: Mapping[str, str]) -> None:
    def changes(old: Identity) -> list[str]:
        # A setting that the run predates cannot have changed it. Tokenizers change because the text does.
        keys = [key for key in old if old[key] != wanted.get(key)]
        keys = keys[: keys.index("data_fingerprint") + 1] if "data_fingerprint" in keys else keys
        names = (key if "." in key else f"the {key.replace('_', ' ')}" for key in keys)
        return [f"{name} was {old[key]} and is now {wanted.get(key)}" for name, key in zip(names, keys, strict=True)]

    stored, before = _identities(folder), read_json(folder / MANIFEST).get("files")
    if not (nearest := min(map(changes, stored), key=len)):
        return
    if stored[0]["command"] != wanted["command"]:
        nearest = [f"it was made by `lmlab {stored[0]['command']}`"]
    elif before and stored[0]["data_fingerprint"] != wanted["data_fingerprint"]:
        edits = [
            f"{name} ({'new' if name not in before else 'edited' if name in files else 'gone'})"
            for name in sorted({*before, *files})
            if before.get(name) != files.get(name)
        ]
        nearest += [f"the files that changed are {some_of(edits, 6)}"] if edits else []
    advice = ["For a new run, choose another folder with --out."]
    if not is_finished(folder):
        advice.append("To resume this one, undo that change.")
    elif stored[0]["command"] == "pretrain":
        advice.append(f"To train this one longer: {lmlab_command('pretrain', '--init-from', str(folder))}")
    raise AnotherRun(f"{folder} holds another run: {'; '.join(nearest)}.\n{' '.join(advice)}")
