"""The run folder: what it is called, who may write to it, and whether it holds this very experiment."""

import shlex
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from ..configs.errors import UserError
from ..configs.load import differences, flatten, load_settings, preset_names, read_yaml
from ..configs.schema import Settings
from .corpus.corpus import short_name
from .progress import listener
from .storage import digest, read_json, sweep, write_json, write_text

FORMAT = 1
MANIFEST = "lmlab.json"
Result = dict[str, Any]

# The sections of the settings that each kind of run depends on.
GPT2_SECTIONS = ("corpus", "model", "train", "score", "sample")
NGRAM_SECTIONS = ("corpus", "ngram", "score", "sample")

# These change no figure. Text and tokenizers are known by their fingerprints, wherever they lie.
_INCIDENTAL = ("preset", "corpus.source", "train.report_to")
_PREDATED = {"corpus.trim_gutenberg": False}


def departures(settings: Settings, sections: Collection[str]) -> dict[str, Any]:
    """The settings in `sections` that differ from their preset's."""
    preset = load_settings(settings.preset if settings.preset in preset_names() else "default")
    return {key: new for key, (_, new) in differences(preset, settings).items() if key.partition(".")[0] in sections}


def run_name(settings: Settings, sections: Collection[str], *words: str, extra: Any = None) -> str:
    """`words`, then the preset and a hash of the settings where those are not the default."""
    if "train" not in sections:  # a count model has no use for a preset's name
        settings = settings.model_copy(update={"preset": "default"})
    unusual = {key: value for key, value in departures(settings, sections).items() if key not in _INCIDENTAL}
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
    return shlex.join(words)


def identity(settings: Settings, sections: Collection[str], fingerprints: Mapping[str, Any]) -> dict[str, Any]:
    """Everything that decides a run's outcome."""
    values = flatten(settings.model_dump(include=set(sections)))
    return {key: value for key, value in values.items() if key not in _INCIDENTAL} | dict(fingerprints)


def write_settings(path: Path, settings: Settings) -> None:
    write_text(path, yaml.safe_dump(settings.model_dump(), sort_keys=False, allow_unicode=True))


def stored_settings(folder: Path, changes: Mapping[str, Any] | None = None) -> Settings:
    """A run's or a model's own settings. One that it predates gets the value that it ran with."""
    path = folder / "config.yaml"
    stored = flatten(read_yaml(path)) if path.is_file() else {}
    return load_settings(
        path, {key: value for key, value in _PREDATED.items() if key not in stored} | dict(changes or {})
    )


@dataclass(frozen=True)
class Run:
    folder: Path
    identity: dict[str, Any]

    @property
    def model(self) -> Path:
        return self.folder / "model"

    @property
    def settings(self) -> Settings | None:
        """As resolved when the run began, or None if it has not."""
        return stored_settings(self.folder) if (self.folder / "config.yaml").is_file() else None

    @property
    def result(self) -> Result | None:
        return read_result(self.folder)

    def begin(self, resolved: Settings, resolved_identity: dict[str, Any] | None = None) -> None:
        """The run answers from now on to the settings as asked for, and as resolved."""
        if not (self.folder / MANIFEST).is_file():
            identities = [self.identity, resolved_identity or self.identity]
            write_json(self.folder / MANIFEST, {"format": FORMAT, "identities": identities})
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
def open_run(folder: Path, wanted: dict[str, Any]) -> Iterator[Run]:
    """Hold the folder for this process alone. One that holds anything else is refused, and left as it is."""
    is_new = not folder.exists()
    if not is_new and not (folder / MANIFEST).is_file() and (folder.is_file() or any(folder.glob("[!.]*"))):
        raise UserError(f"{folder} exists and is not an lmlab run. Choose another folder with --out.")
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
            _require_same(folder, wanted)
        for drafts in (folder, folder / "checkpoints"):
            sweep(drafts)
        yield Run(folder, wanted)
    finally:
        lock.release()
        if is_new and not any(folder.glob("[!.]*")):  # refused before it began
            (folder / ".lock").unlink(missing_ok=True)
            folder.rmdir()


def _require_same(folder: Path, wanted: dict[str, Any]) -> None:
    stored = read_json(folder / MANIFEST, FORMAT)["identities"]

    def changes(old: dict[str, Any]) -> list[str]:
        # A setting that the run predates cannot have changed it.
        return [f"{key} was {old[key]} and is now {wanted.get(key)}" for key in old if old[key] != wanted.get(key)]

    if nearest := min(map(changes, stored), key=len):
        kind_changed = stored[0]["the command"] != wanted["the command"]
        reason = f"it was made by `lmlab {stored[0]['the command']}`" if kind_changed else "; ".join(nearest)
        raise UserError(f"{folder} holds another run: {reason}.\nChoose another folder with --out, or delete this one.")
