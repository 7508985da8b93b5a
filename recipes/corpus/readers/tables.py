"""CSV and TSV as spreadsheets save them and people type them."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from lmlab.configs.errors import UserError

from .files import LONGEST_DOCUMENT, File, read_lines
from .rows import Number, Row, plain_name

_OPENING_LINES = 200
_NUMBER = re.compile(r"\s*[-+]?[\d.,]*\s*")  # or an empty cell


class _Layout(NamedTuple):
    delimiter: str
    header_line: int  # counted from 0
    header: list[str]


def read_table(file: File, encoding: str, field: str) -> Iterator[Row]:
    csv.field_size_limit(LONGEST_DOCUMENT)
    opening = list(itertools.islice(read_lines(file, encoding), _OPENING_LINES))
    if not "".join(opening).strip():
        return iter(())
    layout = _find_layout(file, opening, field)
    quoting: Any = csv.QUOTE_MINIMAL
    if layout.delimiter == "\t":
        # Spreadsheets quote their tab-separated cells and programs mostly don't: only the whole file tells which.
        quoted, plain = (_count_rows(file, encoding, layout, way) for way in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE))
        if quoted < 0 or (plain > quoted and len(layout.header) > 1):
            quoting = csv.QUOTE_NONE
    return _rows(file, encoding, layout, quoting)


def _count_rows(file: File, encoding: str, layout: _Layout, quoting: Any) -> int:
    """-1 where the file cannot be read that way."""
    try:
        return sum(1 for _ in _rows(file, encoding, layout, quoting))
    except UserError:
        return -1


def _filled(cells: list[str]) -> int:
    """The number of cells, less the empty ones at the end."""
    return max((position for position, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _find_layout(file: File, lines: list[str], field: str) -> _Layout:
    delimiters = "\t,;" if file.form == ".tsv" else ",;\t|"
    each_line = [
        _Layout(delimiter, number, next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
        for number, line in enumerate(lines[:20])
        for delimiter in delimiters
    ]
    widths = {(layout.delimiter, layout.header_line): _filled(layout.header) for layout in each_line}

    def continues_a_table(layout: _Layout) -> bool:
        """Whether the line above is just as wide, and no title: a title's commas have spaces after them."""
        delimiter, number, cells = layout
        if _filled(cells) < 2 or widths.get((delimiter, number - 1), 0) < _filled(cells):
            return False
        return (
            f"{delimiter} " in lines[number]
            or f"{delimiter} " not in lines[number - 1]
            or any(map(_looks_like_data, cells))
        )

    def starts_a_table(layout: _Layout) -> bool:
        return _filled(layout.header) == widths.get((layout.delimiter, layout.header_line + 1), 0) > 1

    named = [each for each in each_line if plain_name(field) in map(plain_name, each.header)]
    if named := [each for each in named if not continues_a_table(each)]:
        # A title that reads just "Text" may stand above a header of several columns.
        near = (each for each in named if each.header_line <= named[0].header_line + 3)
        return named[0] if _filled(named[0].header) > 1 else next(filter(starts_a_table, near), named[0])

    # With no known name to look for, the header is the first line as wide as most rows are.
    def shape(delimiter: str) -> tuple[bool, int]:
        counts = Counter(filter(None, map(_filled, csv.reader(lines, delimiter=delimiter))))
        width, rows = counts.most_common(1)[0] if counts else (0, 0)
        return width > 1 and rows > counts.total() / 2, width

    delimiter = max(delimiters, key=lambda delimiter: shape(delimiter)[0])
    candidates = [layout for layout in each_line if layout.delimiter == delimiter and _filled(layout.header)]
    layout = next((layout for layout in candidates if _filled(layout.header) >= shape(delimiter)[1]), None)
    if layout is None or any(_looks_like_data(name.strip()) for name in layout.header):
        raise UserError(
            f"{file} seems to have no header. Add a first line that names the columns, one of them {field}."
        )
    return layout


def _looks_like_data(name: str) -> bool:
    return len(name.split()) > 3 or name.isdecimal() or name.endswith((".", "?", "!", "。"))


def _rows(file: File, encoding: str, layout: _Layout, quoting: Any) -> Iterator[Row]:
    latest_line = ""

    def lines() -> Iterable[str]:
        nonlocal latest_line
        for latest_line in itertools.islice(read_lines(file, encoding), layout.header_line, None):  # noqa: UP028
            yield latest_line

    header = [name.strip() for name in layout.header[: _filled(layout.header)]]
    names = [name for name in map(plain_name, header) if name]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise UserError(f"{file} has two columns called {twice}. Rename one.")
    # Someone who types "id, text" in the header means no space at the start of each cell either.
    spaced = f"{layout.delimiter} " in next(iter(lines())) and len(header) > 1
    reader = csv.reader(lines(), delimiter=layout.delimiter, quoting=quoting, skipinitialspace=spaced, strict=True)
    line = layout.header_line + 1
    try:
        for cells in reader:
            first_line, line = line, layout.header_line + reader.line_num + 1
            repeats_header = len(header) > 1 and cells == layout.header  # as in files that were joined
            if first_line == layout.header_line + 1 or not _filled(cells) or repeats_header:
                continue
            if len(layout.header) == 1 and len(cells) > 1 and line == first_line + 1:
                cells = [latest_line.removesuffix("\n")]  # in a file of one column, a comma is text
            if len(cells) < len(header) or _filled(cells) > len(header):
                raise UserError(
                    f"{file}, line {first_line} has {len(cells)} cells where the header has {len(header)}. "
                    f"Give it every cell, with quotes around one that holds {layout.delimiter!r} or a line break."
                )
            values = (Number(cell) if _NUMBER.fullmatch(cell) else cell for cell in cells)
            yield Row("line", first_line, dict(zip(header, values, strict=False)))
    except csv.Error as error:
        raise UserError(f"{file}, line {line} is a broken row: {error}. Check its quotes.") from error
