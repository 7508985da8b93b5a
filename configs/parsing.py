"""Lists and assignments, as people type them."""

from collections.abc import Sequence

from .errors import UserError


def split_commas(names: str | Sequence[str]) -> list[str]:
    """A string has commas between its names. A name that stands twice counts once."""
    parts = names.split(",") if isinstance(names, str) else names
    return list(dict.fromkeys(name.strip() for name in parts if name.strip()))


def assignments(items: Sequence[str]) -> dict[str, str]:
    if malformed := [item for item in items if "=" not in item]:
        raise UserError(f"{malformed[0]} has no value. Write KEY=VALUE, as in train.lr=0.01.")
    return {key.strip(): value for key, _, value in (item.partition("=") for item in items)}
