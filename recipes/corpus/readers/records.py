"""Rows of JSONL, JSON, CSV, TSV and Parquet files."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from lmlab.configs.errors import UserError
from lmlab.configs.parsing import split_commas

from .conversations import exchange_fields
from .files import File, read_chunks, read_lines
from .rows import JsonNumber, Row, as_row, find_field, path_within, text_size, values_at
from .tables import read_table

RECORD_FORMS = (".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".parquet")
LARGEST_JSON = 250_000_000  # characters: unlike the other forms, one JSON value is parsed whole

_NAMES_OF_ROWS = {"data", "documents", "items", "records", "rows", "texts"}  # a list called tags is not the rows
_JSON = json.JSONDecoder(parse_int=JsonNumber, parse_float=JsonNumber, strict=False)


def read_rows(file: File, encoding: str, field: str | None, nested: bool = True) -> Iterator[Row]:
    """`field` is the one expected, which tells a table's header from its title, and a JSON file's rows from the rest.

    With `nested`, those rows may lie at any depth.
    """
    match file.form:
        case ".csv" | ".tsv":
            return read_table(file, encoding, field or "text")
        case ".parquet":
            return _parquet_rows(file)
        case _ if not _holds_json_lines(file, encoding):
            return _json_rows(read_json(file, encoding), field, nested)
    lines = enumerate(read_lines(file, encoding), 1)
    return (as_row("line", number, _parse(file, number, line)) for number, line in lines if line.strip())


def looks_like_json(opening: str, is_all: bool) -> bool:
    """Whether a file whose name does not tell holds JSON objects: on lines of their own, or in a list."""
    opening = opening.lstrip()
    if not opening.startswith(("{", "[")):
        return False
    first, line_end, _ = opening.partition("\n")
    for text in (first, opening):
        try:
            value = _JSON.decode(text)
        except (ValueError, RecursionError):
            continue
        return isinstance(value[0] if isinstance(value, list) and value else value, dict)
    # Too long to parse from its opening.
    return not is_all and "".join(opening[:40].split()).startswith(('[{"', *(() if line_end else ('{"',))))


def _parse(file: File, first_line: int, text: str) -> Any:
    try:
        return _JSON.decode(text.rstrip().lstrip("\ufeff"))  # joined files carry a mark each
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UserError(f"{file}, line {line} is not valid JSON: {error.msg} (column {error.colno}).") from error


def _holds_json_lines(file: File, encoding: str) -> bool:
    """`datasets` and pandas write JSON Lines under the extension .json, and people save arrays as .jsonl."""
    opening = [line.strip() for line in itertools.islice(filter(str.strip, read_lines(file, encoding)), 2)]
    if file.form in (".jsonl", ".ndjson"):
        return not (opening and opening[0].startswith("["))
    return len(opening) == 2 and all(line[0] == "{" and line[-1] == "}" for line in opening)


def read_json(file: File, encoding: str) -> Any:
    text = ""
    for chunk in read_chunks(file, encoding):
        text += chunk
        if len(text) > LARGEST_JSON:
            raise UserError(
                f"{file} is over {LARGEST_JSON // 10**6} MB, the limit for one JSON value. Save it as JSONL."
            )
    return _parse(file, 1, text)


def _json_rows(value: Any, field: str | None, nested: bool) -> Iterator[Row]:
    within = ""
    if isinstance(value, dict):
        lists = {key: items for key, items in value.items() if isinstance(items, list)}
        named = find_field(value, field or "text")
        if named in lists and not any(isinstance(item, dict) for item in lists[named]):  # columns
            columns = {key: items for key, items in lists.items() if len(items) == len(value[named])}
            value = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        elif nested and exchange_fields(value):
            pass
        elif named is None and len(lists) == 1 and (len(value) == 1 or lists.keys() <= _NAMES_OF_ROWS):
            [(within, value)] = lists.items()
        elif nested and (named is None or named in lists) and (wrapped := _wrapped_rows(value, field)):
            within, value = wrapped
    items = value if isinstance(value, list) else [value]
    return (as_row("item", number, item, within) for number, item in enumerate(items, 1))


def _wrapped_rows(value: dict[str, Any], field: str | None, path: str = "") -> tuple[str, list[Any]] | None:
    """The list of objects that holds most of the text, as a chat's export has one, and its path."""
    sizes = {key: text_size(inner) for key, inner in value.items() if isinstance(inner, list | dict)}
    key = max(sizes, key=sizes.__getitem__, default="")
    if not sizes or sizes[key] <= text_size(value) / 2 or sum(sizes.values()) > 1.05 * sizes[key]:
        return None
    inner, path = value[key], f"{path}.{key}" if path else key
    if isinstance(inner, dict):
        return _wrapped_rows(inner, field, path)
    has_fields = all(values_at(inner, wanted) for wanted in split_commas(path_within(field or "", path)))
    return (path, inner) if isinstance(inner[0], dict) and has_fields else None


def _parquet_rows(file: File) -> Iterator[Row]:
    import pyarrow
    import pyarrow.parquet

    try:
        with file.open() as data, pyarrow.parquet.ParquetFile(data, buffer_size=1 << 20, pre_buffer=False) as table:
            # Sound and pictures are stored as bytes.
            columns = [field.name for field in table.schema_arrow if "binary" not in str(field.type)]
            values = (row for batch in table.iter_batches(64, columns=columns) for row in batch.to_pylist())
            yield from (Row("row", number, row) for number, row in enumerate(values, 1))
    except pyarrow.ArrowException as error:
        raise UserError(f"{file} is not a whole Parquet file: {error}") from error


def notebook_text(file: File, encoding: str) -> str:
    """The sources of a Jupyter notebook's cells, with none of their outputs."""
    cells = values_at(read_json(file, encoding), "cells.source")
    return "\n\n".join(filter(None, ("".join(source).strip("\n") for source in cells)))
