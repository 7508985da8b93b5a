"""The run folder: what it is called, who may write to it, and whether it holds this very experiment."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from ..configs.errors import UserError
from ..configs.load import differences, flatten, load_settings, preset_names
from ..configs.schema import Settings
from ..configs.system import shell_command
from . import migration
from .corpus.corpus import short_name
from .corpus.source import printable
from .figures import some_of
from .progress import listener
from .storage import digest, read_json, sweep, write_json, write_text, writing_to

FORMAT = 2
MANIFEST = "lmlab.json"
Result = dict[str, Any]

# The sections of the settings that each kind of run depends on.
GPT2_SECTIONS = ("corpus", "model", "train", "score", "sample")
NGRAM_SECTIONS = ("corpus", "ngram", "score", "sample")

# These change no figure. Text and tokenizers are known by their fingerprints, wherever they lie.
_INCIDENTAL = ("preset", "corpus.source", "train.report_to")
_DATA = "the data's fingerprint"


class AnotherRun(UserError):
    """The folder holds a run with other settings or text."""


def departures(settings: Settings, sections: Collection[str]) -> dict[str, Any]:
    """The settings in `sections` that differ from their preset's."""
    preset = load_settings(settings.preset if settings.preset in preset_names() else "default")
    return {key: new for key, (_, new) in differences(preset, settings).items() if key.partition(".")[0] in sections}


def run_name(settings: Settings, sections: Collection[str], *words: str, extra: Any = None) -> str:
    """`words`, then the preset and a hash of the settings where those are not the default."""
    if "train" not in sections:  # a count model has no use for a preset's name
        settings = settings.model_copy(update={"preset": "default"})
    unusual = {key: value for key, value in departures(settings, sections).items() if key not in _INCIDENTAL}
    if settings.corpus.rules == 1:  # an earlier comparison finds its runs by their names
        unusual = {key: value for key, value in unusual.items() if (key, value) not in migration.DEFAULTS.items()}
    preset = [settings.preset] if settings.preset != "default" else []
    name = "-".join(short_name(word) for word in [*words, *preset])
    return f"{name}-{digest([unusual, extra])[:6]}" if unusual or extra else name


def command_line(command: str, settings: Settings, sections: Collection[str], *options: str) -> str:
    """The command that repeats a run."""
    unusual = departures(settings, sections)
    source = unusual.pop("corpus.source", None)
    words = ["lmlab", command, *(["--corpus", source] if source else []), *options]
    if settings.preset != "default" and settings.preset in preset_names():
        words += ["--config", settings.preset]
    for key, value in unusual.items():
        words += ["--set", f"{key}={'null' if value is None else value}"]
    return shell_command(words)


def identity(settings: Settings, sections: Collection[str], fingerprints: Mapping[str, Any]) -> dict[str, Any]:
    """Everything that decides a run's outcome."""
    values = flatten(settings.model_dump(include=set(sections)))
    return {key: value for key, value in values.items() if key not in _INCIDENTAL} | dict(fingerprints)


def write_settings(path: Path, settings: Settings) -> None:
    write_text(path, yaml.safe_dump(settings.model_dump(), sort_keys=False, allow_unicode=True))


def stored_settings(config: Path) -> Settings:
    return load_settings(config, migration.predated_settings(config))


@dataclass(frozen=True)
class Run:
    folder: Path
    identity: dict[str, Any]
    files: Mapping[str, str]  # a hash of each that the corpus was read from

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def settings(self) -> Settings | None:
        """As resolved when the run began, or None if it has not."""
        return stored_settings(self.folder / "config.yaml") if (self.folder / "config.yaml").is_file() else None

    @property
    def result(self) -> Result | None:
        return read_result(self.folder)

    def begin(self, resolved: Settings, resolved_identity: dict[str, Any] | None = None) -> None:
        """The run answers from now on to the settings as asked for, and as resolved."""
        if not (self.folder / MANIFEST).is_file():
            identities = [self.identity, resolved_identity or self.identity]
            write_json(self.folder / MANIFEST, {"format": FORMAT, "identities": identities, "files": self.files})
        elif resolved_identity and resolved_identity != self.identity and not _is_same(self.folder, resolved_identity):
            raise UserError(f"{self.folder / 'config.yaml'} was edited or damaged. Delete that file, and try again.")
        write_settings(self.folder / "config.yaml", resolved)

    def is_reused(self) -> bool:
        """Whether it is finished already, which the listener is told."""
        if finished := bool(self.result):
            listener().note(f"{self.folder} is finished, and this is its result. To start afresh, give another --out.")
        return finished

    def finish(self, result: Result) -> None:
        write_json(self.folder / "result.json", result)


def read_result(folder: Path) -> Result | None:
    return read_json(folder / "result.json", FORMAT) if (folder / "result.json").is_file() else None


@contextmanager
def open_run(folder: Path, wanted: dict[str, Any], files: Mapping[str, str]) -> Iterator[Run]:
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
        raise UserError(
            f"Another process is using {folder}. Wait for it, or choose another folder with --out."
        ) from None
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


def _is_same(folder: Path, wanted: dict[str, Any]) -> bool:
    return any(old.items() <= wanted.items() for old in read_json(folder / MANIFEST)["identities"])


def _require_same(folder: Path, wanted: dict[str, Any], files: Mapping[str, str]) -> None:
    manifest = read_json(folder / MANIFEST, FORMAT)
    stored = manifest["identities"]

    def changes(old: dict[str, Any]) -> list[str]:
        # A setting that the run predates cannot have changed it. Tokenizers change because the text does.
        keys = [key for key in old if old[key] != wanted.get(key)]
        keys = keys[: keys.index(_DATA) + 1] if _DATA in keys else keys
        return [f"{key} was {old[key]} and is now {wanted.get(key)}" for key in keys]

    if not (nearest := min(map(changes, stored), key=len)):
        return
    if stored[0]["the command"] != wanted["the command"]:
        nearest = [f"it was made by `lmlab {stored[0]['the command']}`"]
    elif stored[0][_DATA] != wanted[_DATA] and (before := manifest.get("files")):
        edits = [
            f"{name} ({'new' if name not in before else 'edited' if name in files else 'gone'})"
            for name in sorted({*before, *files})
            if before.get(name) != files.get(name)
        ]
        nearest += [f"the files that changed are {some_of(edits, 6)}"] * bool(edits)
    resume = "" if read_result(folder) else "To resume it, undo that change. "
    raise AnotherRun(
        f"{folder} holds another run: {'; '.join(nearest)}.\n{resume}For a new run, choose another folder with --out."
    )
