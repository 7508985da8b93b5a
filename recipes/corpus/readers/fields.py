"""Which fields of a row hold its text."""

import json
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from lmlab.configs.errors import UserError
from lmlab.configs.parsing import split_commas
from lmlab.configs.schema import CorpusSettings

from ..text import canonical
from .conversations import (
    Turn,
    answer_spans,
    content_text,
    exchange_fields,
    is_conversation,
    read_exchange,
    transcript,
    turns_in,
)
from .files import LONGEST_DOCUMENT
from .rows import Row, find_field, path_within, strings_in, text_size, values_at

_IDENTIFIER = re.compile(r"(?i)(.*[_ ])?(id|uuid|url)")
_A_FEW_TAGS = 10  # characters of nested text in a row that are no rival to a field of strings


class TextField(NamedTuple):
    fields: tuple[str, ...]
    read: Callable[[Mapping[str, Any]], str]
    answers: Callable[[Mapping[str, Any]], str] = lambda _: ""


def choose_text(opening: Sequence[Row], origin: str, settings: CorpusSettings) -> TextField:
    """The fields named, else `text`, else a conversation, else the only field of strings."""
    rows, within = [row.values for row in opening], opening[0].within
    fields = list({field: None for row in rows for field in row})
    if wanted := path_within(settings.text_field or "", within):
        paths = (wanted,) if find_field(fields, wanted) else tuple(split_commas(wanted))
        wanted = next((path for path in paths if not any(values_at(row, path) for row in rows)), "")
        if paths and not wanted:
            return TextField(paths, partial(read_fields, paths=paths, lists=True))
    elif found := find_field(fields, "text"):
        return TextField((found,), partial(read_fields, paths=(found,)))
    elif settings.rules > 1 and (exchange := next(filter(None, map(exchange_fields, rows)), None)):
        return TextField(exchange, lambda values: transcript(_turns(values)), _answers)
    elif found := _only_strings(rows, fields, settings.rules):
        return TextField((found,), partial(read_fields, paths=(found,)))
    sizes = Counter[str]()
    for path, text in (found for row in rows for found in strings_in(row)):
        sizes[path] += len(text)
    raise UserError(
        f"{origin} has no field called {wanted or 'text'}. Its fields are {', '.join(map(str, fields)) or 'none'}: "
        "name the one that holds the text with --text-field."
        + "".join(f" The largest is {path}." for path, _ in sizes.most_common(1))
    )


def _only_strings(rows: Sequence[Mapping[str, Any]], fields: Sequence[str], rules: int) -> str | None:
    strings = [field for field in fields if any(type(row.get(field)) is str for row in rows)]
    if len(strings) != 1 or _IDENTIFIER.fullmatch(str(strings[0])):
        return None
    sizes = {field: sum(text_size(row.get(field)) for row in rows) for field in fields}
    return None if rules > 1 and max(sizes.values()) > sizes[strings[0]] + _A_FEW_TAGS * len(rows) else strings[0]


def _turns(values: Mapping[str, Any]) -> list[Turn]:
    turns = read_exchange(values)
    if turns is None and not any(value == [] for value in values.values()):
        raise UserError("It holds no conversation, as the rows before it do.")
    return [Turn(canonical(turn.role), canonical(turn.content)) for turn in turns or ()]


def _answers(values: Mapping[str, Any]) -> str:
    return json.dumps(answer_spans(_turns(values)))


def read_fields(values: Mapping[str, Any], paths: Sequence[str], lists: bool = False) -> str:
    """A line break stands between several values. A list of plain strings is text only with `lists`."""
    if len(paths) == 1 and type(text := values.get(paths[0])) is str:
        return text
    found = [(path, value) for path in paths for value in values_at(values, path)]
    if not found and not any(find_field(values, re.split(r"[.\[]", path)[0]) for path in paths):
        raise UserError(f"It has no field called {paths[0]}, only {', '.join(values) or 'none'}.")
    return "\n".join(filter(None, (_as_text(value, path, lists) for path, value in found)))


def _as_text(value: Any, path: str, lists: bool) -> str:
    if isinstance(value, str | int | float | None) and not isinstance(value, bool):
        return content_text(value)
    if is_conversation(value):
        return transcript(turns_in(value))
    if isinstance(value, list):
        objects = [item for item in value if isinstance(item, dict)]
        if any("text" in item for item in objects) or (lists and not objects) or not value:
            return content_text(value)
    inner = "".join(f" Try --text-field {found}." for found, _ in sorted(strings_in(value, path), key=_longest)[:1])
    raise UserError(f"Its field {path} holds a {type(value).__name__}, not text.{inner}")


def _longest(found: tuple[str, str]) -> int:
    return -len(found[1])


def checked(text: str) -> str:
    if len(text) > LONGEST_DOCUMENT:
        raise UserError(f"It has over {LONGEST_DOCUMENT:,} characters. Cut it into several documents.")
    return canonical(text)


def at_row(origin: str, row: Row, problem: object) -> UserError:
    return UserError(f"{origin}, {row.unit} {row.number}: {problem}")
