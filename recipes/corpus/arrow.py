"""Documents on disk, in the Arrow files that `datasets` maps into memory."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow

from ...tokenizer.spans import batches
from .documents import Document

SCHEMA = pyarrow.schema([(column, pyarrow.string()) for column in Document._fields])
_BATCH_CHARACTERS = 1_000_000


def write_documents(path: Path, documents: Iterable[Document]) -> None:
    with pyarrow.ipc.new_stream(str(path), SCHEMA) as writer:
        for batch in batches(documents, lambda document: len(document.text) + 100, _BATCH_CHARACTERS):
            writer.write_batch(pyarrow.record_batch([list(column) for column in zip(*batch, strict=True)], SCHEMA))


def read_batches(path: Path) -> Iterator[pyarrow.RecordBatch]:
    with pyarrow.OSFile(str(path)) as file:
        yield from pyarrow.ipc.open_stream(file)


def documents_in(record_batches: Iterable[pyarrow.RecordBatch]) -> Iterator[Document]:
    for batch in record_batches:
        yield from map(Document, *(column.to_pylist() for column in batch.columns))
