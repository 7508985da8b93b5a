"""A corpus, split by document and cached by content."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...configs.errors import UserError
from ...configs.schema import CorpusSettings
from ...tokenizer.spans import spans
from ..storage import atomic, cache_folder, cached, read_json
from .arrow import documents_in
from .documents import Document
from .prepare import prepare
from .sources import Texts, open_source

if TYPE_CHECKING:
    from datasets import DatasetDict


@dataclass(frozen=True)
class Corpus:
    name: str
    folder: Path
    summary: dict[str, Any] = field(compare=False)

    @cached_property
    def splits(self) -> "DatasetDict":
        """Columns `id`, `text` and `group`, mapped into memory. A split with no documents is absent."""
        from datasets import Dataset, DatasetDict

        return DatasetDict(
            {name: Dataset.from_file(str(self.folder / f"{name}.arrow")) for name in self.summary["splits"]}
        )

    @property
    def fingerprint(self) -> str:
        return str(self.summary["fingerprint"])

    @property
    def cache_name(self) -> str:
        return self.folder.parent.name

    def has(self, split: str) -> bool:
        return split in self.summary["splits"]

    def bytes(self, split: str) -> int:
        return int(self.summary["splits"][split]["bytes"])

    @property
    def held_out(self) -> str:
        """The split to look at while training: validation, or train where nothing else may be looked at."""
        return "validation" if self.has("validation") else "train"

    def documents(self, split: str) -> Iterator[Document]:
        return documents_in(self.splits[split].data.to_batches())

    def texts(self, split: str) -> Iterator[str]:
        return (text for batch in self.splits[split].data.to_batches() for text in batch["text"].to_pylist())

    def sample(self, split: str, size: int) -> Iterator[Document]:
        """All of the split if it is within `size` bytes, else a seeded sample of about that many, from all over it."""
        if self.bytes(split) <= size:
            yield from self.documents(split)
            return
        random, share = np.random.default_rng(0), size / self.bytes(split)
        for document in self.documents(split):
            for piece in spans(document.text, size // 40):
                if random.random() < share:
                    yield document._replace(text=piece)

    def export(self, folder: Path) -> None:
        paths = {name: folder / f"{name}.jsonl" for name in ("train", "validation", "test")}
        if taken := next((path for path in paths.values() if path.exists()), None):
            raise UserError(f"{taken} exists. Export to another folder, or delete it.")
        for name in self.summary["splits"]:
            with atomic(paths[name]) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
                for document in self.documents(name):
                    row = {"id": document.id, "text": document.text} | (
                        {"group": document.group} if document.group else {}
                    )
                    file.write(json.dumps(row, ensure_ascii=False) + "\n")


def load_corpus(settings: CorpusSettings, texts: Texts | None = None) -> Corpus:
    """`texts` from Python stand in for `settings.source`, which then only names them."""
    source = open_source(settings, texts)
    key = [source.content, settings.model_dump(exclude={"source"})]
    folder = cached("corpus", key, lambda draft: prepare(source, settings, draft))
    return Corpus(short_name(settings.source), folder, read_json(folder / "summary.json"))


def cached_corpus(name: str, cache_name: str) -> Corpus | None:
    """A corpus that was loaded before, whatever has become of its files."""
    folder = cache_folder("corpus", cache_name)
    return (
        Corpus(name, folder, read_json(folder / "summary.json")) if cache_name.isalnum() and folder.is_dir() else None
    )


def short_name(source: str) -> str:
    """A name that a folder and a hub repo can both have: `tales` for `../Tales.jsonl.gz`."""
    path = Path(source.removeprefix("hf:")).expanduser().resolve()
    stem = Path(path.name.removesuffix(".gz")).stem if path.is_file() else path.name
    letters = unicodedata.normalize("NFKD", stem.lower()).encode("ascii", "ignore").decode()
    return re.sub(r"[^a-z0-9_]+", "-", letters)[:32].strip("-") or "text"
