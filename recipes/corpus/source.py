"""A corpus before it is split: its documents, and an account of how they were read."""

import datetime
import itertools
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from lmlab.configs.errors import UserError
from lmlab.configs.record import Note
from lmlab.configs.schema import CorpusSettings

from ..base.formatting import joined_by
from .documents import Counts, Document, in_units
from .readers.fields import at_row, checked, choose_text, read_fields
from .readers.rows import JsonNumber, Row, find_field, path_within

WHOLE = "all"  # the one part of a corpus that did not come split
_OPENING_ROWS = 20


@dataclass
class Tally:
    """What one reading met on its way."""

    with_fields: bool = False  # whether documents carry their rows' other fields
    counts: Counts = field(default_factory=Counts)
    kinds: Counter[str] = field(default_factory=Counter)  # of documents, by what one is
    with_keys: list[str] = field(default_factory=list)  # documents left out for holding a key

    def units(self, document: Document, kind: str, unit: str) -> Iterator[Document]:
        """The documents that `--documents` makes of one, less the blank ones."""
        kind = f"a {unit.replace('list', 'line')} of {kind}" if unit in ("list", "line", "paragraph") else kind
        for part in in_units(document, unit):
            if part.text and not part.text.isspace():
                self.kinds[kind] += 1
                yield part
            else:
                self.counts["blank documents skipped"] += 1

    def sentence(self) -> str:
        counted = [kind + f" ({count:,})" * (len(self.kinds) > 1) for kind, count in self.kinds.most_common(5)]
        return f"One document is {joined_by('or', counted)}."


@dataclass(frozen=True)
class Source:
    parts: Mapping[str, Callable[[Tally], Iterator[Document]]]  # WHOLE, or the splits that it came in
    content: str  # changes when anything read does
    description: str  # what was read
    notes: list[Note] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # a hash of each
    may_be_cut: bool = True
    holds_keys: bool = False  # which only `corpus.rules: 1` reads

    @property
    def is_split(self) -> bool:
        return WHOLE not in self.parts


def labelling(settings: CorpusSettings) -> dict[str, str]:
    """The field that fills each of a document's labels."""
    fields = {"group": settings.group_by, "part": settings.by, "stratum": settings.stratify_by}
    return {column: field for column, field in fields.items() if field}


def file_labels(name: str) -> dict[str, str]:
    """What stands for a field where a document has none."""
    return {"file": name, "folder": name.rpartition("/")[0] or "."}


def row_documents(
    rows: Iterator[Row],
    origin: str,
    name: str,
    settings: CorpusSettings,
    tally: Tally,
    is_shareable: Callable[[Document], bool] = bool,
    is_file: bool = True,
) -> Iterator[Document]:
    """Errors name the rows' `origin`, and a row with no id of its own is called after `name`."""
    opening = list(itertools.islice(rows, min(settings.limit or _OPENING_ROWS, _OPENING_ROWS)))
    if not opening:
        return
    text, within = choose_text(opening, origin, settings), opening[0].within
    identifier, of_file = find_field(opening[0].values, "id"), file_labels(name) if is_file else {}

    def label(row: Row, field: str) -> str:
        if field in of_file and not find_field(opening[0].values, field):
            return of_file[field]
        return checked(read_fields(row.values, [path_within(field, within)])).strip()

    fields = f"field{'s' * (len(text.fields) > 1)} {joined_by('and', text.fields)}"
    kind = f"the {fields} of " + (f"an item of {within}" if within else "a row")
    for row in itertools.chain(opening, rows):
        given = row.values.get(identifier) if identifier else None
        try:
            document = Document(
                f"{name}:{row.number}" if given in (None, "") else printable(str(given)),
                checked(text.read(row.values)),
                answers=text.answers(row.values),
                fields=_other_fields(row, text.fields) if tally.with_fields else "",
                **{column: label(row, field) for column, field in labelling(settings).items()},
            )
        except UserError as error:
            raise at_row(origin, row, error) from error
        if row.document:
            document = document._replace(part=document.part or row.document.part, answers=row.document.answers)
        if is_shareable(document):
            yield from tally.units(document, kind, settings.documents)


def _other_fields(row: Row, text_fields: tuple[str, ...]) -> str:
    def plain(value: object) -> object:
        if isinstance(value, dict):
            return {key: plain(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(plain, value))
        if isinstance(value, float) and value != value:  # pandas has NaN for a null
            return None
        return json.loads(value) if isinstance(value, JsonNumber) else value

    def other(value: object) -> object:
        if hasattr(value, "tolist"):
            return value.tolist()
        return value.isoformat() if isinstance(value, datetime.date) else str(value)

    own = find_field(row.values, text_fields[0]) if len(text_fields) == 1 else None
    kept = {key: value for key, value in row.values.items() if key != own or not isinstance(value, str)}
    return json.dumps(plain(kept), default=other)


def printable(name: str) -> str:
    """A file's name need not be UTF-8."""
    return name.encode(errors="replace").decode()
