"""The base of every result."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from types import UnionType
from typing import Any, Self, dataclass_transform, get_args, get_origin, get_type_hints


@dataclass_transform(kw_only_default=True, field_specifiers=(dataclasses.field,))
class Record(dict[str, Any]):
    """Typed fields, read by attribute or by key. It is a dict too, so `json.dumps` takes it.

    As in transformers' `ModelOutput`, a field whose default is None has a key only when it has a value.
    """

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(cls, kw_only=True, eq=False, repr=False)

    def __setattr__(self, name: str, value: object) -> None:
        super().__setattr__(name, value)
        self[name] = value
        if value is None and getattr(type(self), name, False) is None:
            del self[name]

    def __missing__(self, key: str) -> None:
        if key not in _field_types(type(self)):
            raise KeyError(key)

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """From JSON, or from another record. Keys that are not its fields are left out."""
        types = _field_types(cls)
        return cls(**{name: _typed(types[name], value) for name, value in values.items() if name in types})

    def but(self, **changes: Any) -> Self:
        return type(self)(**{**self, **changes})


_field_types = cache(get_type_hints)


def _typed(kind: Any, value: Any) -> Any:
    if value is None or isinstance(value, Record):
        return value
    if get_origin(kind) is UnionType:
        return _typed(get_args(kind)[0], value)
    if get_origin(kind) is list:
        return [_typed(get_args(kind)[0], item) for item in value]
    if get_origin(kind) is dict:
        return {key: _typed(get_args(kind)[1], item) for key, item in value.items()}
    return kind.of(value) if isinstance(kind, type) and issubclass(kind, Record) else value


class Note(Record):
    code: str  # for programs, since the wording may change
    text: str
