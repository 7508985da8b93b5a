"""A row of a table, of JSON or of a dataset, with every value as it was written."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ..documents import Document


class Number(str):
    """A number kept as it was written, so that `1.50` stays `1.50`."""


class JsonNumber(Number):
    """One that an export writes as a number again."""


class Row(NamedTuple):
    unit: str  # what `number` counts: line, item or row
    number: int
    values: Mapping[str, Any]
    within: str = ""  # the path of the list that it came from, in a JSON file that wraps its rows
    document: Document | None = None  # that it stands for, in a corpus that was read before


def as_row(unit: str, number: int, value: object, within: str = "") -> Row:
    if isinstance(value, Document):
        return Row(unit, number, value._asdict(), within, value)
    return Row(unit, number, value if isinstance(value, dict) else {"text": value}, within)


def plain_name(field: str) -> str:
    return unicodedata.normalize("NFC", str(field)).strip().casefold()


def find_field(fields: Iterable[str], name: str) -> str | None:
    """Match `name` exactly, else in any letter case."""
    return name if name in fields else next((field for field in fields if plain_name(field) == plain_name(name)), None)


def values_at(value: Any, path: str) -> list[Any]:
    """What `a.b` or `a[0].b` leads to. With no number, a path goes through every item of a list."""
    if isinstance(value, dict) and (key := find_field(value, path)) is not None:
        return [value[key]]
    first, _, rest = re.sub(r"\[(-?\d+)]", r".\1", re.sub(r"\[\*?]", "", path)).strip(".").partition(".")
    if isinstance(value, list):
        if not re.fullmatch(r"-?\d+", first):
            return [found for item in value for found in values_at(item, path)]
        inner = value[int(first) :][:1]
    else:
        inner = [value[key]] if isinstance(value, dict) and (key := find_field(value, first)) is not None else []
    return [found for item in inner for found in values_at(item, rest)] if rest else inner


def strings_in(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Every string at any depth, with its path."""
    if type(value) is str:
        yield path, value
    elif isinstance(value, dict):
        for key, inner in value.items():
            yield from strings_in(inner, f"{path}.{key}" if path else str(key))
    elif isinstance(value, list):
        for inner in value:
            yield from strings_in(inner, path)


def text_size(value: Any) -> int:
    return sum(len(text) for _, text in strings_in(value))


def path_within(paths: str, within: str) -> str:
    """Paths from the top of a file, as seen from the rows in `within`: `text` for `messages.text`."""
    return re.sub(rf"(?i)(^|,) *{re.escape(within)}(\[\*?])?(\.|$)", r"\1", paths) if within else paths
