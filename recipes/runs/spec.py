"""What a run is asked to be, which gives it its name and its identity."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lmlab.configs.load import SHORT_NAMES, changed, differences, flatten, load_settings
from lmlab.configs.schema import Settings
from lmlab.configs.system import shell_command

from ..base.model import LanguageModel
from ..base.storage import digest
from ..corpus.corpus import short_name
from ..corpus.tokenized import TokenizedCorpus
from . import migration
from .folder import Identity, Run
from .results import Fit

FROM_PYTHON = "texts"  # the source of a corpus that has no name
# These change no figure. Text and tokenizers are known by their fingerprints, wherever they lie.
_INCIDENTAL = ("preset", "corpus.source", "train.report_to", "model.file")
_AS_FLAGS = ("tokenizer", "steps", "minutes", "flops", "seed", "init_from", "documents", "text_field", "group_by")


@dataclass(frozen=True)
class Fitted:
    model: LanguageModel
    fit: Fit
    save: Callable[[Path], object]  # makes the model's folder
    snapshots: Mapping[int, Path] = field(default_factory=dict)  # by step
    tidy: Callable[[], None] = lambda: None  # deletes what only a resume would need


@dataclass(frozen=True)
class ModelKind:
    """All that differs between the runs of one kind of model and another's."""

    name: str
    title: str
    command: str
    own_sections: tuple[str, ...]  # of the settings
    fit: Callable[["RunSpec", Run], Fitted]
    is_neural: bool  # so it has steps and a seed, and does not hold its text

    @property
    def sections(self) -> tuple[str, ...]:
        return "corpus", *self.own_sections, "score", "sample"


@dataclass(frozen=True)
class RunSpec:
    kind: ModelKind
    settings: Settings  # the model's shape, the budget and the seed
    data: TokenizedCorpus
    base_fingerprint: str | None = None  # of the model that is continued
    network: Any = None  # to start from, if the user gave one

    def but(self, changes: Mapping[str, object]) -> "RunSpec":
        return replace(self, settings=changed(self.settings, changes))

    @property
    def is_brief(self) -> bool:
        return self.kind.is_neural and self.settings.train.checks == 0

    @property
    def name(self) -> str:
        sections, tokenizer = self.kind.sections, self.settings.tokenizer
        if self.kind.is_neural:
            return self.named(sections, "continued" if self.settings.train.init_from else tokenizer)
        return self.but({"preset": "default"}).named(sections, tokenizer, self.kind.name)

    def named(self, sections: Collection[str], *words: str, extra: str | None = None) -> str:
        """The corpus and `words`, then the preset and a hash of the settings where those are not the default."""
        settings, corpus = self.settings, self.data.corpus
        # An earlier comparison finds its runs by their names.
        defaults = migration.defaults(settings.preset) if settings.corpus.rules == 1 else {}
        unusual = {k: value for k, value in _departures(settings, sections, defaults).items() if k not in _INCIDENTAL}
        text = f"{corpus.name}-{corpus.fingerprint[:6]}" if settings.corpus.source == FROM_PYTHON else corpus.name
        name = "-".join(map(short_name, [text, *words, *{settings.preset} - {"default"}]))
        return f"{name}-{digest([unusual, extra])[:6]}" if unusual or extra else name

    @property
    def identity(self) -> Identity:
        """Everything that decides the outcome."""
        return self.shared_identity(self.kind.command, self.kind.sections) | {
            "tokenizer_fingerprint": self.data.tokenizer.fingerprint,
            "reference_fingerprint": self.data.reference and self.data.reference.fingerprint,
            "base_fingerprint": self.base_fingerprint,
        }

    def shared_identity(self, command: str, sections: Collection[str]) -> Identity:
        """What the runs of a comparison have in common."""
        data, values = self.data, flatten(self.settings.model_dump(include=set(sections)))
        return {key: value for key, value in values.items() if key not in _INCIDENTAL} | {
            "command": command,
            "data_fingerprint": data.fingerprint,
        }


def _departures(settings: Settings, sections: Collection[str], defaults: Mapping[str, object]) -> dict[str, object]:
    """The settings in `sections` that differ from their preset's."""
    found = differences(load_settings(settings.preset, defaults=defaults), settings)
    return {key: value for key, value in found.items() if key.partition(".")[0] in sections}


def command_line(
    command: str, settings: Settings, sections: Collection[str], *options: str, out: str | Path | None = None
) -> str:
    """The command that repeats a run."""
    unusual = _departures(settings, sections, {})
    unusual.pop("model.fingerprint", None)
    if settings.train.init_from and not settings.train.pairs:  # or it would be the base's own text
        unusual["corpus.source"] = settings.corpus.source
    flags = {
        SHORT_NAMES[name]: f"--{name.replace('_', '-')}" for name in _AS_FLAGS if (command, name) != ("search", "steps")
    }
    flags |= {"corpus.source": "--corpus", "model.file": "--model"}
    if command == "compare" and settings.corpus.by == settings.corpus.stratify_by:
        unusual.pop("corpus.stratify_by", None)
        flags["corpus.by"] = "--by"
    # The option --flops is the whole budget. The setting may be a share of it, or only size the model.
    is_whole = command != "compare" or settings.compare.flops_share == 1
    if unusual.get("train.flops") and is_whole and not (settings.train.steps or settings.train.minutes):
        unusual.pop("compare.flops_share", None)
    else:
        del flags["train.flops"]
    words = ["--config", settings.preset] if settings.preset != "default" else []
    for key, value in unusual.items():
        is_round = isinstance(value, float) and float(f"{value:g}") == value
        text = "null" if value is None else format(value, "g" if is_round else "")
        words += [flags[key], text] if key in flags and value is not None else ["--set", f"{key}={text}"]
    return shell_command(["lmlab", command, *words, *options, *(["--out", str(out)] if out else [])])
