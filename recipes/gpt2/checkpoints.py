"""A run's checkpoints/ folder: `step-N` is a loadable model, and `checkpoint-N` is what `Trainer` resumes from."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..storage import flush, read_json, remove, write_json

FORMAT = 1
_PROGRESS = "progress.json"  # written last: a checkpoint without it was cut short


@dataclass(frozen=True)
class Checkpoints:
    folder: Path

    def model(self, step: int) -> Path:
        return self.folder / f"step-{step}"

    def resumable(self, step: int) -> Path:
        return self.folder / f"checkpoint-{step}"

    def latest(self) -> dict[str, Any]:
        """The progress at the last whole checkpoint: `step`, `seconds` and `checks`."""
        saved = [read_json(path, FORMAT) for path in self.folder.glob(f"checkpoint-*/{_PROGRESS}")]
        return max(saved, key=lambda progress: progress["step"], default={"step": 0, "seconds": 0.0, "checks": []})

    def seal(self, progress: dict[str, Any]) -> None:
        flush(self.resumable(progress["step"]))
        write_json(self.resumable(progress["step"]) / _PROGRESS, {"format": FORMAT, **progress})

    def prune(self, models: Collection[int], resumable: int | None) -> None:
        wanted = {*map(self.model, models), *([self.resumable(resumable)] if resumable else [])}
        for path in {*self.folder.glob("step-*"), *self.folder.glob("checkpoint-*")} - wanted:
            remove(path)
