"""A run's checkpoints/ folder.

`step-N` is a loadable model, `checkpoint-N` is what `Trainer` resumes from, and `backup-N` is the checkpoint before it.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...configs.errors import UserError
from ..migration import is_whole_checkpoint
from ..storage import checksum, flush, read_json, remove, write_json

FORMAT = 2
_PROGRESS = "progress.json"  # written last: a checkpoint without it was cut short


def kept_step(checks: Sequence[dict[str, Any]]) -> int:
    """The best on validation; with no validation text, the last."""
    return int(min(reversed(checks), key=lambda check: check["validation_nll"] or math.inf)["step"])


@dataclass(frozen=True)
class Checkpoints:
    folder: Path

    def model(self, step: int) -> Path:
        return self.folder / f"step-{step}"

    def resumable(self, step: int) -> Path:
        return self.folder / f"checkpoint-{step}"

    def _saved(self) -> list[Path]:
        """The latest first."""
        found = [*self.folder.glob("checkpoint-*"), *self.folder.glob("backup-*")]
        return sorted(found, key=lambda path: -int(path.name.partition("-")[2]))

    def _progress(self, folder: Path) -> dict[str, Any] | None:
        """None unless the checkpoint is whole, and so is the model that it would keep."""
        try:
            progress: dict[str, Any] = read_json(folder / _PROGRESS)
        except (OSError, UserError):
            return None
        read_json(folder / _PROGRESS, FORMAT)
        recorded = progress.pop("checksums", None)
        if recorded is None:
            return progress if is_whole_checkpoint(folder, self._kept_weights(progress)) else None
        return progress if recorded == self._checksums(folder, progress) else None

    def _kept_weights(self, progress: dict[str, Any]) -> Path:
        # With no validation text, only snapshots are saved.
        saved = [check for check in progress["checks"] if check["validation_nll"] is not None or "samples" in check]
        return self.model(kept_step(saved)) / "model.safetensors"

    def _checksums(self, folder: Path, progress: dict[str, Any]) -> dict[str, str | None]:
        files = {path.name: path for path in folder.glob("[!.]*") if path.name != _PROGRESS}
        return {name: checksum(path) for name, path in (files | {"kept": self._kept_weights(progress)}).items()}

    def latest(self) -> dict[str, Any]:
        """The progress at the last whole checkpoint: `step`, `seconds` and `checks`."""
        found = filter(None, map(self._progress, self._saved()))
        return next(found, {"step": 0, "seconds": 0.0, "checks": []})

    def restore(self) -> list[str]:
        """Make the last whole checkpoint the one to resume from. Returns the names of later ones that are damaged."""
        damaged = []
        for folder in self._saved():
            if progress := self._progress(folder):
                if folder != (wanted := self.resumable(progress["step"])):
                    remove(wanted)
                    folder.rename(wanted)
                break
            damaged.append(folder.name)
        return damaged

    def seal(self, progress: dict[str, Any], snapshots: Collection[int]) -> None:
        """Mark the checkpoint of this step as whole. Of the others, only the last whole one stays."""
        folder = self.resumable(progress["step"])
        flush(folder)
        write_json(folder / _PROGRESS, progress | {"format": FORMAT, "checksums": self._checksums(folder, progress)})
        wanted = {folder, self._kept_weights(progress).parent}
        for earlier in (path for path in self._saved() if path != folder):
            if (before := self._progress(earlier)) and before["step"] < progress["step"]:
                backup = earlier.rename(self.folder / f"backup-{before['step']}")
                wanted |= {backup, self._kept_weights(before).parent}
                break
        self.prune(snapshots, wanted)

    def prune(self, snapshots: Collection[int], others: Collection[Path] = ()) -> None:
        for path in {*self.folder.glob("step-*"), *self._saved()} - {*map(self.model, snapshots), *others}:
            remove(path)
