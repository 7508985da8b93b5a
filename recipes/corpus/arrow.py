"""Documents on disk, in the Arrow files that `datasets` maps into memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.compute
import xxhash
from numpy.typing import NDArray

from lmlab.tokenizer.spans import batches

from .documents import Document
from .shingles import Hashes

SCHEMA = pyarrow.schema([(column, pyarrow.string()) for column in Document._fields])
_BATCH_CHARACTERS = 1_000_000


def write_documents(path: Path, documents: Iterable[Document]) -> None:
    with path.open("wb") as file, pyarrow.ipc.new_stream(file, SCHEMA) as writer:
        for batch in batches(documents, lambda document: len(document.text) + 100, _BATCH_CHARACTERS):
            writer.write_batch(pyarrow.record_batch([list(column) for column in zip(*batch, strict=True)], SCHEMA))


def read_batches(path: Path) -> Iterator[pyarrow.RecordBatch]:
    with path.open("rb") as file:
        yield from pyarrow.ipc.open_stream(file)


def read_documents(path: Path) -> Iterator[Document]:
    for batch in read_batches(path):
        yield from map(Document, *(column.to_pylist() for column in batch.columns))


def read_texts(path: Path, column: str = "text") -> Iterator[str]:
    return (text for batch in read_batches(path) for text in batch[column].to_pylist())


def read_hashes(path: Path, column: str = "text") -> Hashes:
    values: Iterable[bytes] = (
        value for batch in read_batches(path) for value in batch[column].cast(pyarrow.binary()).to_pylist()
    )
    return np.fromiter(map(xxhash.xxh3_64_intdigest, values), dtype=np.uint64)


def read_sizes(path: Path) -> NDArray[np.int64]:
    """Of each document, in bytes."""
    lengths = [pyarrow.compute.binary_length(batch["text"]).to_numpy() for batch in read_batches(path)]
    return np.concatenate([np.zeros(0, dtype=np.int64), *lengths])
