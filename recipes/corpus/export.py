"""A corpus's splits as JSON Lines, with each row's other fields."""

import itertools
import json
import tempfile
from pathlib import Path

from lmlab.configs.errors import UserError
from lmlab.configs.schema import CorpusSettings

from ..base.storage import atomic, cache_root
from .arrow import read_documents
from .documents import Document
from .prepare import prepare
from .private import EXPORT_MARK
from .source import Source
from .split import SPLITS


def export_splits(source: Source, settings: CorpusSettings, folder: Path) -> None:
    """The source is read again: the cache holds only text."""
    if taken := next((path for name in SPLITS if (path := folder / f"{name}.jsonl").exists()), None):
        raise UserError(f"{taken} exists. Export to another folder, or delete it.")
    with tempfile.TemporaryDirectory(dir=cache_root()) as scratch:
        prepare(source, settings, Path(scratch), with_fields=True)
        for path in Path(scratch).glob("*.arrow"):
            with atomic(folder / f"{path.stem}.jsonl") as draft, draft.open("wb") as file:
                lines = (json.dumps(_row(document), ensure_ascii=False) + "\n" for document in read_documents(path))
                first = next(lines).replace('{"id": ', EXPORT_MARK, 1)
                file.writelines(line.encode(errors="replace") for line in itertools.chain([first], lines))


def _row(document: Document) -> dict[str, object]:
    """A field of the row's own that one of ours would hide gets `original_` before its name."""
    row: dict[str, object] = {"id": document.id, "text": document.text}
    for key, value in json.loads(document.fields or "{}").items():
        row[f"original_{key}" if key in row and str(value) != row[key] else key] = value
    return row | ({"group": document.group} if document.group and "group" not in row else {})
