"""What a run of format 1, made by lmlab 0.1 or 0.2, needs to open as it was."""

import contextlib
import math
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import safetensors

from lmlab.configs.load import preset_names, read_config
from lmlab.tokenizer.spec import KINDS, Spec

from ..base.storage import cache_root, read_json
from ..corpus.corpus import Corpus
from ..corpus.prepare import fingerprint
from ..scoring.pool import REASONS

_PREDATED = {"corpus.rules": 1, "corpus.trim_gutenberg": False, "model.vocabulary": 4096, "train.softmax_tokens": 0}
_PROBLEMS = {reason: problem for problem, reason in REASONS.items()}
_KEYS = {
    "the command": "command",
    "the data's fingerprint": "data_fingerprint",
    "the tokenizer's fingerprint": "tokenizer_fingerprint",
    "the reference's fingerprint": "reference_fingerprint",
    "the base model's fingerprint": "base_fingerprint",
}
_OF_THE_FIRST_TOKENIZER = (
    "the first tokenizer, which sets the budget,",
    "the tokenizer's fingerprint",
    "the reference's fingerprint",
)


def upgraded(stored: Any, key: str = "") -> Any:
    """A result or an identity, with codes where format 1 had only words."""
    if isinstance(stored, list):
        return [upgraded(item, key) for item in stored]
    if isinstance(stored, dict):
        if stored.get("the command") == "compare":  # a comparison's identity holds no tokenizer
            stored = {key: value for key, value in stored.items() if key not in _OF_THE_FIRST_TOKENIZER}
        if stored.get("format") == 1 and "verdict" in stored:
            stored = stored | {"rows": _with_gaps(stored["rows"])}
        problem = {"problem": _PROBLEMS.get(stored["reason"])} if stored.get("reason") else {}
        return problem | {_KEYS.get(key, key): upgraded(value, key) for key, value in stored.items()}
    if key == "notes":
        return {"code": "discounts" if "Kneser-Ney" in stored else "earlier", "text": stored}
    return stored


def _with_gaps(rows: list[Any]) -> list[Any]:
    """Format 1 has a row's distance from the best only in perplexity."""
    lowest = next((row["test"]["reference_perplexity"] for row in rows if row["best"]), 0)

    def gap(row: Any) -> dict[str, object]:
        differences = [row["difference"], *(row["difference_interval"] or ())]
        share, *ends = (math.log(max(lowest + difference, 1e-9), lowest) - 1 for difference in differences)
        return {"share": share, "interval": ends or None}

    return [row if row["difference"] is None else row | {"gap": gap(row)} for row in rows]


def is_format_1(run: Path) -> bool:
    return (run / "lmlab.json").is_file() and read_json(run / "lmlab.json")["format"] == 1


def predated_settings(config: Path) -> dict[str, object]:
    """The values that a run ran with, of the settings that came after its config.yaml was written."""
    stored = read_config(config)
    label = {} if stored.get("preset", "default") in preset_names() else {"preset": "default"}  # it could be any word
    return {**{key: value for key, value in _PREDATED.items() if key not in stored}, **label}


def defaults(preset: str) -> dict[str, object]:
    """Those of format 1, where they have changed since."""
    shape = (6, 6, 384, 512, 32) if preset == "gpu" else (3, 3, 192, 128, 16)
    keys = ("model.layers", "model.heads", "model.width", "model.context_tokens", "train.batch_rows")
    changed = {"corpus.documents": "file", "corpus.trim_gutenberg": True, "train.flops": 8e13, "train.max_epochs": 12}
    return {**_PREDATED, **changed, "train.checks": 10, **dict(zip(keys, shape, strict=True))}


def earlier_defaults(config: str | Path, out: str | Path | None, is_repeat: bool) -> dict[str, object]:
    """What a command starts from, if it goes on with an earlier run in `out`, or repeats one from its `config`."""
    path = Path(config).expanduser()
    is_a_runs = path.name == "config.yaml" and any(path.with_name(n).is_file() for n in ("lmlab.json", "result.json"))
    predated = predated_settings(path) if is_repeat and is_a_runs and path.is_file() else {}
    return (defaults(str(config)) if out and is_format_1(Path(out).expanduser()) else {}) | predated


def run_folder(out: str | Path | None, name: str) -> Path:
    """Where an earlier release's run has the default name, both are kept."""
    return Path(out).expanduser() if out else Path("runs", f"{name}-2" if is_format_1(Path("runs", name)) else name)


def stopped_run(name: str) -> Path | None:
    """An earlier release's unfinished run of this name, which the same command is to resume."""
    folder = Path("runs", name)
    return folder if is_format_1(folder) and not (folder / "result.json").is_file() else None


def earlier_spec(spec: Spec, corpus: Corpus) -> Spec:
    """Where a corpus is read as it was, it is cut into words as it was."""
    is_earlier = corpus.summary.rules == 1 and KINDS[spec.kind].pattern and not spec.pattern
    return replace(spec, pattern="words") if is_earlier else spec


def saved_tokenizer(run: Path) -> Path | None:
    """An earlier run's own tokenizer, which today's trainer may not make again."""
    folders = (run / "model", run / "checkpoints" / "step-0") if is_format_1(run) else ()
    return next((folder for folder in folders if folder.is_dir()), None)


def earlier_cache_entry(name: str, data_fingerprint: str) -> Path | None:
    """Texts from Python are nowhere else."""
    folder = cache_root() / "v1" / "corpus" / name / "whole"
    with contextlib.suppress(OSError, ValueError):
        return folder if read_json(folder / "summary.json") and fingerprint(folder) == data_fingerprint else None
    return None


def is_whole_checkpoint(folder: Path, kept_weights: Path) -> bool:
    """For one that recorded no checksums."""
    try:
        for weights in (folder / "model.safetensors", kept_weights):
            safetensors.safe_open(weights, "numpy")  # checks its length
        read_json(folder / "trainer_state.json")
    except Exception:  # safetensors raises nothing narrower
        return False
    states = [folder / "optimizer.pt", folder / "scheduler.pt", *folder.glob("rng_state*.pth")]
    return len(states) > 2 and all(map(zipfile.is_zipfile, states))
