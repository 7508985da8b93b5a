"""Rows of JSONL, JSON, CSV, TSV and Parquet files, with every value as it was written."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ...configs.errors import UserError
from .tables import Number, Row, plain_name, read_table
from .text import LONGEST_DOCUMENT, canonical, form, read_chunks, read_lines

RECORD_FORMS = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet")
LARGEST_JSON = 250_000_000  # characters: unlike the other forms, one JSON value is parsed whole

_NAMES_OF_ROWS = {"data", "documents", "items", "records", "rows", "texts"}  # a list called tags is not the rows
_IDENTIFIER = re.compile(r"(?i)(.*[_ ])?(id|uuid|url)")
_JSON = json.JSONDecoder(parse_int=Number, parse_float=Number, strict=False)


def read_rows(path: Path, encoding: str, field: str) -> Iterator[Row]:
    """`field` is the column expected in a table's header, which tells the header from a title above it."""
    match form(path):
        case ".csv" | ".tsv":
            return read_table(path, encoding, field)
        case ".parquet":
            return _parquet_rows(path)
        case _ if not _holds_json_lines(path, encoding):
            return _json_rows(path, encoding, field)
    return (_json_row(path, number, line) for number, line in enumerate(read_lines(path, encoding), 1) if line.strip())


def _json_row(path: Path, number: int, text: str) -> Row:
    return as_row("line", number, _parse(path, number, text))


def _parse(path: Path, first_line: int, text: str) -> Any:
    try:
        return _JSON.decode(text.rstrip().lstrip("\ufeff"))  # joined files carry a mark each
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UserError(f"{path}, line {line} is not valid JSON: {error.msg} (column {error.colno}).") from error


def as_row(unit: str, number: int, value: Any) -> Row:
    return Row(unit, number, value if isinstance(value, dict) else {"text": value})


def _holds_json_lines(path: Path, encoding: str) -> bool:
    """`datasets` and pandas write JSON Lines under the extension .json, and people save arrays as .jsonl."""
    opening = list(itertools.islice(filter(str.strip, read_lines(path, encoding)), 2))
    if form(path) != ".json":
        return not (opening and opening[0].lstrip().startswith("["))
    return len(opening) == 2 and all(line[0] == "{" and line.rstrip()[-1] == "}" for line in opening)


def _json_rows(path: Path, encoding: str, field: str) -> Iterator[Row]:
    text = ""
    for chunk in read_chunks(path, encoding):
        text += chunk
        if len(text) > LARGEST_JSON:
            raise UserError(
                f"{path} is over {LARGEST_JSON // 10**6} MB, the limit for one JSON value. Save it as JSONL."
            )
    value = _parse(path, 1, text)
    if isinstance(value, dict):
        lists = {key: items for key, items in value.items() if isinstance(items, list)}
        named = find_field(value, field)
        if named in lists:  # columns
            columns = {key: items for key, items in lists.items() if len(items) == len(value[named])}
            value = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        elif named is None and len(lists) == 1 and (len(value) == 1 or lists.keys() <= _NAMES_OF_ROWS):
            [value] = lists.values()
    return (
        as_row("item", number, item) for number, item in enumerate(value if isinstance(value, list) else [value], 1)
    )


def _parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file:
            values = (row for batch in file.iter_batches(batch_size=64) for row in batch.to_pylist())
            yield from (Row("row", number, row) for number, row in enumerate(values, 1))
    except pyarrow.ArrowException as error:
        raise UserError(f"{path} is not a whole Parquet file: {error}") from error


def find_field(fields: Iterable[str], name: str) -> str | None:
    """Match `name` exactly, else in any letter case."""
    return name if name in fields else next((field for field in fields if plain_name(field) == plain_name(name)), None)


def text_field(opening: Sequence[Row], origin: str, wanted: str | None) -> str:
    """The field named, else `text`, else the only field of strings."""
    fields = list({field: None for row in opening for field in row.values})
    if found := find_field(fields, wanted or "text"):
        return found
    strings = [field for field in fields if any(type(row.values.get(field)) is str for row in opening)]
    if wanted is None and len(strings) == 1 and not _IDENTIFIER.fullmatch(strings[0]):
        return strings[0]
    raise UserError(
        f"{origin} has no field called {wanted or 'text'}. Its fields are {', '.join(fields) or 'none'}: "
        "name the one that holds the text with --text-field."
    )


def cell(row: Row, field: str, origin: str) -> str:
    """The canonical text of one field. A null is empty."""
    try:
        key = find_field(row.values, field)
        if key is None:
            raise UserError(f"It has no field called {field}, only {', '.join(row.values) or 'none'}.")
        value = row.values[key]
        if isinstance(value, bool) or not isinstance(value, str | int | float | None):
            raise UserError(f"Its field {field} holds a {type(value).__name__}, not text.")
        text = "" if value is None or value != value else str(value)  # pandas has NaN for a null
        if len(text) > LONGEST_DOCUMENT:
            raise UserError(f"It has over {LONGEST_DOCUMENT:,} characters. Cut it into several documents.")
        return canonical(text)
    except UserError as error:
        raise UserError(f"{origin}, {row.unit} {row.number}: {error}") from error
