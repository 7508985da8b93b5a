"""The text that a model came from. A run's folder and this machine's data folder know it; a shared model does not."""

import contextlib
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lmlab.configs.errors import UserError
from lmlab.configs.schema import Settings, TrainSettings

from ..base.storage import atomic, cache_entry, checksum, data_root, digest, read_json
from ..corpus.corpus import Corpus, cached_corpus, load_corpus, open_source, short_name
from ..corpus.from_rows import Texts
from ..corpus.seen import Memory
from ..corpus.tokenized import pairs_corpus
from .folder import MANIFEST, is_finished, read_run, stored_settings, write_settings
from .migration import earlier_cache_entry
from .results import RunResult


def record_origin(run: Path | None, settings: Settings, fingerprint: str, memories: Sequence[Path]) -> None:
    """`memories` are of the model's own corpus, and of all that it had seen before."""
    if run:
        _keep(memories, run / "seen")
    with contextlib.suppress(PermissionError):  # with a home that cannot be written, the run folder has to do
        _keep(memories, data_root() / "seen")
        name = digest([settings.corpus.model_dump(), settings.train.pairs])[:12]
        write_settings(data_root() / "sources" / fingerprint / f"{name}.yaml", settings)


def _keep(files: Sequence[Path], folder: Path) -> None:
    for file in (file for file in files if checksum(folder / file.name) != checksum(file)):
        with atomic(folder / file.name) as draft:
            shutil.copyfile(file, draft)


@dataclass(frozen=True)
class Origin:
    model: Path  # the folder of one of lmlab's models or snapshots
    result: RunResult

    @classmethod
    def of(cls, place: Path | str) -> "Origin | None":
        is_ours = isinstance(place, Path) and is_finished(place) and "corpus" in read_json(place / "result.json")
        return cls(Path(place), read_run(Path(place))) if is_ours else None

    @property
    def fingerprint(self) -> str:
        return self.result.corpus.fingerprint

    @cached_property
    def run(self) -> Path | None:
        """The run folder that the model lies in."""
        runs = (folder for folder in self.model.absolute().parents[:2] if (folder / MANIFEST).is_file())
        return next((run for run in runs if (Origin.of(run) or self).fingerprint == self.fingerprint), None)

    @cached_property
    def settings(self) -> list[Settings]:
        """Those that say where its text was, the likeliest first."""
        recorded = sorted(data_root().glob(f"sources/{self.fingerprint}/*.yaml")) if self.fingerprint.isalnum() else []
        paths = [*([self.run / "config.yaml"] if self.run else []), *recorded, self.model / "config.yaml"]
        return [stored_settings(path) for path in paths if path.is_file()]

    @cached_property
    def training(self) -> TrainSettings:
        """Its own. `settings` may be those of another run on the same text."""
        return stored_settings(self.model / "config.yaml").train

    @cached_property
    def corpus(self) -> Corpus | None:
        """From the cache, or from its files if they are unchanged."""
        name = short_name(self.settings[0].train.pairs or self.settings[0].corpus.source) if self.settings else "text"
        entry = re.sub(r"\W", "", self.result.corpus.cache_name)
        if folder := cache_entry("corpus", entry):
            return cached_corpus(folder, name)
        if folder := earlier_cache_entry(entry, self.fingerprint):
            return Corpus(folder, self.result.corpus.but(name=name))
        return next(filter(None, map(self.reread, self.settings)), None)

    def reread(self, settings: Settings, texts: Texts | None = None) -> Corpus | None:
        """None unless `settings` give the model's own corpus."""
        base = [Memory.load(path) for path in self._kept_memories[1:]]
        try:
            if settings.train.pairs:
                corpus = pairs_corpus(Path(settings.train.pairs), settings.corpus, base)[0]
            else:
                corpus = load_corpus(settings.corpus, open_source(settings.corpus, texts), base)
        except UserError:
            return None
        return corpus if corpus.fingerprint == self.fingerprint else None

    @cached_property
    def _kept_memories(self) -> list[Path]:
        folders = [*([self.run] if self.run else []), data_root()]
        names = [self.fingerprint, *self.result.learned_before]
        places = ([folder / "seen" / f"{name}.safetensors" for folder in folders] for name in names if name.isalnum())
        return [found for some in places if (found := next(filter(Memory.is_whole, some), None))]

    @property
    def memories(self) -> list[Path]:
        """Of all that it has seen, as far as this machine knows."""
        kept = self._kept_memories
        if (kept and kept[0].stem == self.fingerprint) or not self.corpus:
            return kept
        return [self.corpus.memory_file(), *kept]
