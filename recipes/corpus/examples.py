"""Text to be scored: whole documents, or prompt/continuation pairs read from a file or cut from documents."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...configs.errors import UserError
from .documents import Document
from .records import cell, read_rows

_WORD_END = re.compile(r"(?<=\S)\s|(?<=[。、，！？])")
_PROMPT_CHARACTERS = _CONTINUATION_CHARACTERS = 200


class Example(NamedTuple):
    id: str
    prompt: str  # context only
    text: str  # scored
    ends: bool  # whether an end marker is scored after the text
    group: str = ""


def whole(documents: Iterable[Document]) -> Iterator[Example]:
    return (Example(document.id, "", document.text, True, document.group) for document in documents)


def pair(name: str, prompt: str, continuation: str) -> Example:
    """Trailing spaces move to the continuation, since most tokenizers join a space to the word after it."""
    trimmed = prompt.rstrip(" ")
    return Example(name, trimmed, prompt[len(trimmed) :] + continuation, False)


def read_pairs(path: Path, encoding: str = "utf-8") -> list[Example]:
    if not path.is_file():
        raise UserError(f"The file of pairs {path} does not exist.")
    pairs = []
    for row in read_rows(path, encoding, "prompt"):
        prompt, continuation = (cell(row, field, str(path)) for field in ("prompt", "continuation"))
        if not continuation:
            raise UserError(
                f"{path}, {row.unit} {row.number}: the continuation is empty, so there is nothing to score."
            )
        pairs.append(pair(f"{path.name}:{row.number}", prompt, continuation))
    if not pairs:
        raise UserError(f"{path} holds no pairs. Each row needs a prompt and a continuation.")
    return pairs


def cut_pairs(documents: Sequence[Document], count: int = 200) -> list[Example]:
    """Cut about `count` pairs at word boundaries, spread evenly over the text. Every tokenizer gets the same ones."""
    spacing = max(sum(len(d.text) for d in documents) // count, _PROMPT_CHARACTERS + _CONTINUATION_CHARACTERS + 100)
    pairs = []
    for document in documents[:: len(documents) // count + 1]:
        text = document.text
        for place in range(0, max(len(text) - spacing // 2, 1), spacing):
            start = word_end(text, place) if place else 0
            middle = word_end(text, start + min(_PROMPT_CHARACTERS, (len(text) - start) // 2))
            prompt, continuation = text[start:middle], text[middle : word_end(text, middle + _CONTINUATION_CHARACTERS)]
            if prompt.strip() and continuation.strip():
                pairs.append(pair(f"{document.id}@{start}", prompt.lstrip(), continuation))
    return pairs


def word_end(text: str, place: int) -> int:
    """The first end of a word from `place` on; `place` itself in a script that marks none."""
    found = _WORD_END.search(text, place, place + 40)
    return found.start() if found else min(place, len(text))
