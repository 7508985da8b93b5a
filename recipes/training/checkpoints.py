"""A run's checkpoints/ folder.

`step-N` is a loadable model, `checkpoint-N` is what `Trainer` resumes from, and `backup-N` is the checkpoint before it.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from lmlab.configs.errors import UserError
from lmlab.configs.record import Record

from ..base.storage import checksum, flush, read_json, remove, write_json
from ..runs.migration import is_whole_checkpoint
from ..sampling.inspection import Check

FORMAT = 2
_PROGRESS = "progress.json"  # written last: a checkpoint without it was cut short


_NO_CHECK = Check(step=0, validation_nll=None, validation_bits_per_byte=None)  # a brief run's, before its end


class Progress(Record):
    step: int
    seconds: float
    checks: list[Check]
    checksums: dict[str, str | None] | None = None

    @property
    def kept(self) -> Check:
        """The best on validation; with no validation text, the last snapshot."""
        saved = (check for check in reversed(self.checks) if check.validation_nll or check.samples)
        return min(saved, key=lambda check: check.validation_nll or math.inf, default=_NO_CHECK)


@dataclass(frozen=True)
class Checkpoints:
    folder: Path

    def model(self, check: Check) -> Path:
        return self.folder / f"step-{check.step}"

    def resumable(self, step: int) -> Path:
        return self.folder / f"checkpoint-{step}"

    def snapshots(self, progress: Progress) -> dict[int, Path]:
        return {c.step or 0: self.model(c) for c in progress.checks if c.samples and self.model(c).is_dir()}

    def _saved(self) -> list[Path]:
        """The latest first."""
        found = [*self.folder.glob("checkpoint-*"), *self.folder.glob("backup-*")]
        return sorted(found, key=lambda path: -int(path.name.partition("-")[2]))

    def _progress(self, folder: Path) -> Progress | None:
        """None unless the checkpoint is whole, and so is the model that it would keep."""
        try:
            read_json(folder / _PROGRESS)
        except (OSError, UserError):
            return None
        progress = Progress.of(read_json(folder / _PROGRESS, FORMAT))
        if progress.checksums is None:
            return progress if is_whole_checkpoint(folder, self.model(progress.kept)) else None
        return progress if progress.checksums == self._checksums(folder, progress) else None

    def _checksums(self, folder: Path, progress: Progress) -> dict[str, str | None]:
        files = {path.name: path for path in folder.glob("[!.]*") if path.name != _PROGRESS}
        files["kept"] = self.model(progress.kept) / "model.safetensors"
        return {name: checksum(path) for name, path in files.items()}

    def latest(self) -> Progress:
        """At the last whole checkpoint."""
        return next(filter(None, map(self._progress, self._saved())), Progress(step=0, seconds=0.0, checks=[]))

    def restore(self) -> list[str]:
        """Make the last whole checkpoint the one to resume from. Returns the names of later ones that are damaged."""
        damaged = []
        for folder in self._saved():
            if progress := self._progress(folder):
                if folder != (wanted := self.resumable(progress.step)):
                    remove(wanted)
                    folder.rename(wanted)
                break
            damaged.append(folder.name)
        return damaged

    def seal(self, progress: Progress) -> None:
        """Mark the checkpoint of this step as whole. Of the others, only the last whole one stays."""
        folder = self.resumable(progress.step)
        flush(folder)
        write_json(folder / _PROGRESS, progress | {"format": FORMAT, "checksums": self._checksums(folder, progress)})
        wanted = {folder, self.model(progress.kept)}
        for earlier in (path for path in self._saved() if path != folder):
            if (before := self._progress(earlier)) and before.step < progress.step:
                wanted |= {earlier.rename(self.folder / f"backup-{before.step}"), self.model(before.kept)}
                break
        self.prune(progress, wanted)

    def prune(self, progress: Progress, wanted: Collection[Path] = ()) -> None:
        """Delete all but the snapshots and what is `wanted`."""
        for path in {*self.folder.glob("step-*"), *self._saved()} - {*self.snapshots(progress).values(), *wanted}:
            remove(path)
