"""Bounded pieces of work: `tokenizers` needs over a hundred times a text's size to encode it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

SPAN_CHARACTERS = 100_000
BATCH_CHARACTERS = 2_000_000

Item = TypeVar("Item")


def spans(text: str, limit: int = SPAN_CHARACTERS, ends: Sequence[str] = (r"\S(?=\s)",)) -> Iterator[str]:
    """At least one span of at most `limit`. Each closes with one of `ends`, which are tried in turn."""
    start = 0
    while len(text) - start > limit:
        found = (re.compile(f"(?s:.*)(?:{end})").match(text, start, start + limit + 1) for end in ends)
        stop = next((end.end() for end in found if end), start + limit)
        yield text[start:stop]
        start = stop
    yield text[start:]


def batches(items: Iterable[Item], size: Callable[[Item], int], limit: int) -> Iterator[list[Item]]:
    """Group `items`, closing each batch once its sizes add up to `limit`."""
    batch: list[Item] = []
    total = 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= limit:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def text_batches(texts: Iterable[str]) -> Iterator[list[str]]:
    return batches(texts, lambda text: len(text) + 16, BATCH_CHARACTERS)
