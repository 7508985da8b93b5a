"""A corpus under a tokenizer: the tokenizer trained on its train split, and each split as a stream of ids."""

import importlib.metadata
import inspect
import math
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lmlab.tokenizer.codec import Ids, Tokenizer
from lmlab.tokenizer.load import load_tokenizer
from lmlab.tokenizer.spans import batches
from lmlab.tokenizer.spec import KINDS, SAMPLE_BYTES, Spec
from lmlab.tokenizer.train import train_tokenizer

from ..base.storage import cached, checksum
from ..progress import listener
from .corpus import Corpus


@dataclass(frozen=True)
class Stream:
    """Documents end to end: marker, document, marker, document, ..., marker."""

    ids: Ids
    starts: NDArray[np.int64]  # the place of every marker

    @classmethod
    def of(cls, documents: Iterable[Ids], marker: int) -> "Stream":
        parts = [np.array([marker]), *(np.append(ids, marker) for ids in documents)]
        return cls(np.concatenate(parts).astype(np.int32), np.cumsum([len(part) for part in parts]) - 1)

    @property
    def documents(self) -> int:
        return len(self.starts) - 1

    @property
    def targets(self) -> int:
        """Every token, and one end marker for each document."""
        return len(self.ids) - 1

    def counts(self, vocabulary: int) -> NDArray[np.int64]:
        """Of each token, plus one. In a long stream, of an even sample."""
        return np.bincount(self.ids[:: len(self.ids) // 16_000_000 | 1], minlength=vocabulary) + 1

    def document(self, index: int) -> Ids:
        """With a marker at each end."""
        return self.ids[self.starts[index] : self.starts[index + 1] + 1]

    def sample(self, tokens: int) -> "Stream":
        """The stream itself if it is within `tokens`, else a seeded sample of its documents."""
        if self.targets <= tokens:
            return self
        order = np.random.default_rng(0).permutation(self.documents)
        count = int(np.searchsorted(np.cumsum(np.diff(self.starts)[order]), tokens))
        chosen = (self.document(index)[1:-1][:tokens] for index in np.sort(order[: max(count, 1)]))
        return Stream.of(chosen, int(self.ids[0]))


def vocabulary_for(corpus: Corpus) -> int:
    """The default size: eight times the root of the training text's bytes, to the nearest power of two."""
    if corpus.summary.is_list:
        return 512  # in a list of names or words, hardly any comes twice
    return 1 << max(round(math.log2(8 * math.sqrt(min(corpus.bytes("train"), SAMPLE_BYTES)))), 9)


def trained_tokenizer(spec: Spec, corpus: Corpus) -> Tokenizer:
    def build(folder: Path) -> None:
        size = spec.sample_bytes if KINDS[spec.kind].is_lossless else corpus.bytes("train")  # those keep every word
        with listener().task(f"Training the {spec.kind} tokenizer"):
            train_tokenizer(spec, (document.text for document in corpus.sample("train", size))).save(folder)

    return load_tokenizer(cached("tokenizer", [corpus.fingerprint, asdict(spec), _trainer_version()], build))


@cache
def _trainer_version() -> list[str | None]:
    """Changes with the code that trains, ours or a library's."""
    ours = sorted(Path(inspect.getfile(train_tokenizer)).parent.glob("*.py"))
    return [*map(checksum, ours), *map(importlib.metadata.version, ("tokenizers", "sentencepiece"))]


def token_stream(corpus: Corpus, split: str, tokenizer: Tokenizer) -> Stream:
    """Mapped from a file, so that it need not fit in memory."""
    dtype: Any = np.dtype("<u2" if tokenizer.size <= 2**16 else "<i4")
    marker = np.array([tokenizer.end_id], dtype=dtype)

    def build(folder: Path) -> None:
        lengths = array("q")
        documents = corpus.summary.splits[split].documents
        with listener().task(f"Tokenizing {split}", documents) as advance, (folder / "ids").open("wb") as file:
            marker.tofile(file)
            encoded: Iterator[Ids] = tokenizer.encode_all(corpus.texts(split))
            for batch in batches(encoded, lambda ids: len(ids) + 20, 500_000):
                np.concatenate([part for ids in batch for part in (ids, marker)]).astype(dtype).tofile(file)
                lengths.extend(len(ids) + 1 for ids in batch)
                advance(len(batch), "")
        np.save(folder / "starts.npy", np.cumulative_sum(np.frombuffer(lengths, dtype=np.int64), include_initial=True))

    folder = cached("tokens", [corpus.fingerprint, split, tokenizer.fingerprint], build)
    return Stream(np.asarray(np.memmap(folder / "ids", dtype=dtype, mode="r")), np.load(folder / "starts.npy"))
