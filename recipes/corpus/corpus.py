"""A corpus, split by document and cached by content."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from lmlab.configs.errors import UserError, no_effect
from lmlab.configs.schema import CorpusSettings
from lmlab.tokenizer.spans import spans

from ..base.storage import cached, read_json
from ..progress import listener
from .arrow import read_documents, read_texts
from .documents import Document
from .from_files import from_files, is_collection
from .from_rows import Texts, from_rows, hub_dataset, saved_dataset, sotu
from .prepare import prepare
from .readers.files import COMPRESSIONS
from .seen import Memory, seen_by, write_memory
from .source import Source
from .summary import CorpusSummary

if TYPE_CHECKING:
    from datasets import DatasetDict


@dataclass(frozen=True)
class Corpus:
    folder: Path
    summary: CorpusSummary = field(compare=False)
    files: dict[str, str] = field(default_factory=dict, compare=False)  # a hash of each that was read

    @cached_property
    def splits(self) -> "DatasetDict":
        """Columns `id`, `text` and `group`, mapped into memory. A split with no documents is absent."""
        from datasets import Dataset, DatasetDict

        files = {name: str(self.folder / f"{name}.arrow") for name in self.summary.splits}
        whole = DatasetDict({name: Dataset.from_file(file) for name, file in files.items()})
        return whole.select_columns(["id", "text", "group"])

    def __repr__(self) -> str:
        sizes = ", ".join(f"{split.documents:,} in {name}" for name, split in self.summary.splits.items())
        return f"{self.summary.read} {self.summary.document} There are {sizes}."

    @property
    def name(self) -> str:
        return self.summary.name

    @property
    def fingerprint(self) -> str:
        return self.summary.fingerprint

    def has(self, split: str) -> bool:
        return split in self.summary.splits

    def bytes(self, split: str) -> int:
        return self.summary.splits[split].bytes

    @property
    def held_out(self) -> str:
        """The split to look at while training: validation, or train where nothing else may be looked at."""
        return "validation" if self.has("validation") else "train"

    def documents(self, split: str) -> Iterator[Document]:
        return read_documents(self.folder / f"{split}.arrow")

    def texts(self, split: str) -> Iterator[str]:
        return read_texts(self.folder / f"{split}.arrow")

    def parts(self, split: str) -> set[str]:
        """The values of `corpus.by`, if it was read so."""
        found = {document.part for document in self.documents(split)}
        return found if any(found) else set()

    @property
    def has_answers(self) -> bool:
        """Whether every document is a conversation or a pair, and every split has an answer."""
        splits = self.summary.splits
        return all(d.answers for split in splits for d in self.documents(split)) and all(
            any(document.answers != "[]" for document in self.documents(split)) for split in splits
        )

    def sample(self, split: str, size: int) -> Iterator[Document]:
        return (piece for piece, _ in self.pieces(split, size))

    def pieces(self, split: str, size: int) -> Iterator[tuple[Document, bool]]:
        """All of the split if it is within `size` bytes, else a seeded sample of about that many, from all over it.

        Each comes with whether it ends its document.
        """
        if self.bytes(split) <= size:
            yield from ((document, True) for document in self.documents(split))
            return
        random, share = np.random.default_rng(0), size / self.bytes(split)
        for document in self.documents(split):
            pieces = list(spans(document.text, size // 40))
            for number, piece in enumerate(pieces, 1):
                if random.random() < share:
                    yield document._replace(text=piece), number == len(pieces)

    def memory_file(self) -> Path:
        """What a model that is trained on this corpus has seen."""
        name, length = f"{self.fingerprint}.safetensors", self.summary.section_length

        def build(folder: Path) -> None:
            with listener().task("Noting what the model has seen"):
                write_memory(folder / name, self.folder, self.bytes("train"), length)

        return cached("seen", self.fingerprint, build) / name

    def tell(self) -> None:
        """Say what was read."""
        listener().note(f"{self.summary.read}\n{self.summary.document}")
        for note in self.summary.notes:
            listener().note(note.text)


def cached_corpus(folder: Path, name: str) -> Corpus:
    summary = CorpusSummary.of(read_json(folder / "summary.json"))
    return Corpus(folder, summary.but(name=name, cache_name=folder.parent.name))


def open_source(settings: CorpusSettings, texts: Texts | None = None) -> Source:
    """`texts` from Python stand in for `settings.source`, which then only names them."""
    name, path = settings.source, Path(settings.source).expanduser()
    description = "the texts given"
    if texts is not None:
        pass
    elif name == "sotu":
        texts, description = sotu(), "the State of the Union addresses (sotu)"
    elif name.startswith("hf:"):
        texts, description = hub_dataset(name.removeprefix("hf:"), settings.limit), name
    elif not name or not path.exists():
        raise UserError(f"The corpus {name} does not exist. Give a file, a folder, hf:NAME or sotu.")
    else:
        texts, description = saved_dataset(path), f"the dataset saved in {path.name}"
    is_folder = texts is None and is_collection(path)
    has_encoding = texts is None and path.suffix != ".parquet"
    _require_effect(settings, "the corpus is not a folder", files=is_folder, ignore=is_folder)
    _require_effect(settings, "this corpus has no encoding to choose", encoding=has_encoding)
    return from_files(path, settings) if texts is None else from_rows(texts, settings, description)


def _require_effect(settings: CorpusSettings, reason: str, **has_effect: bool) -> None:
    for name in (name for name in has_effect if not has_effect[name] and settings.rules > 1):
        if getattr(settings, name) != CorpusSettings.model_fields[name].default:
            raise no_effect(name, reason)


def load_corpus(settings: CorpusSettings, source: Source, base: Sequence[Memory] = ()) -> Corpus:
    """Nothing that a model with the memories in `base` has trained on is held out."""
    is_complete = {"validation", "test"} <= set(source.parts)
    _require_effect(settings, "the corpus came with its own splits", held_out=not is_complete)

    def prepared(base: Sequence[Memory]) -> Corpus:
        reading = settings.model_dump(exclude=set() if settings.source == "sotu" else {"source"})
        key = [source.content, reading, [memory.name for memory in base]]
        folder = cached("corpus", key, lambda draft: prepare(source, settings, draft, base))
        summary = cached_corpus(folder, short_name(settings.source)).summary
        summary.read, summary.notes = f"Read {source.description}.", source.notes + summary.notes
        return Corpus(folder, summary.but(holds_keys=source.holds_keys), source.files)

    corpus = prepared(())
    others = [memory for memory in base if memory.name != corpus.fingerprint]
    held_out = (text for split in corpus.summary.splits if split != "train" for text in corpus.texts(split))
    return prepared(base) if others and seen_by(others, held_out).any() else corpus


def short_name(source: str) -> str:
    """A name that a folder and a hub repo can both have: `tales` for `../Tales.jsonl.gz`."""
    path = Path(source.removeprefix("hf:")).expanduser().resolve()
    stem = (path.with_suffix("") if path.suffix in COMPRESSIONS else path).stem if path.is_file() else path.name
    letters = unicodedata.normalize("NFKD", stem.lower()).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9_]+", "-", letters)[:32].strip("-") or "text"
