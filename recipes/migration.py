"""What a run of format 1, made by lmlab 0.1 or 0.2, needs to open as it was."""

from pathlib import Path
from typing import Any

from ..configs.load import flatten, read_yaml
from .storage import read_json

DEFAULTS = {"corpus.rules": 1, "corpus.documents": "file"}  # those of format 1, where they have changed since
_PREDATED = {"corpus.rules": 1, "corpus.trim_gutenberg": False}


def is_format_1(run: Path) -> bool:
    return (run / "lmlab.json").is_file() and read_json(run / "lmlab.json")["format"] == 1


def predated_settings(config: Path) -> dict[str, Any]:
    """The values that a run ran with, of the settings that came after its config.yaml was written."""
    stored = flatten(read_yaml(config))
    return {key: value for key, value in _PREDATED.items() if key not in stored}


def earlier_defaults(config: str | Path, out: str | Path | None, is_repeat: bool) -> dict[str, Any]:
    """What a command starts from, if it goes on with an earlier run in `out`, or repeats one from its `config`."""
    path = Path(config).expanduser()
    is_a_runs = path.name == "config.yaml" and any(path.with_name(n).is_file() for n in ("lmlab.json", "result.json"))
    predated = predated_settings(path) if is_repeat and is_a_runs and path.is_file() else {}
    return (DEFAULTS if out and is_format_1(Path(out)) else {}) | predated


def default_folder(name: str) -> Path:
    """Where an earlier release's run has the name, both are kept."""
    return Path("runs", f"{name}-2" if is_format_1(Path("runs", name)) else name)


def stopped_run(name: str) -> Path | None:
    """An earlier release's unfinished run of this name, which the same command is to resume."""
    folder = Path("runs", name)
    return folder if is_format_1(folder) and not (folder / "result.json").is_file() else None


def saved_tokenizer(run: Path) -> Path | None:
    """An earlier run's own tokenizer, which today's trainer may not make again."""
    folders = (run / "model", run / "checkpoints" / "step-0") if is_format_1(run) else ()
    return next((folder for folder in folders if folder.is_dir()), None)
