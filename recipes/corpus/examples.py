"""Text to be scored: whole documents, or prompt/continuation pairs read from a file or cut from documents."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from lmlab.configs.errors import UserError

from .documents import Document
from .readers.conversations import prompts_and_answers, read_exchange
from .readers.fields import at_row, checked
from .readers.files import File
from .readers.records import read_rows
from .source import printable

_WORD_END = re.compile(r"(?<=\S)\s|(?<=[。、，！？])")
_PROMPT_CHARACTERS = _CONTINUATION_CHARACTERS = 200


class Example(NamedTuple):
    id: str
    prompt: str  # context only
    text: str  # scored
    ends: bool  # whether an end marker is scored after the text
    group: str = ""
    part: str = ""


def whole(documents: Iterable[Document]) -> Iterator[Example]:
    return (Example(d.id, "", d.text, True, d.group, d.part) for d in documents)


def pair(name: str, prompt: str, continuation: str) -> Example:
    """Trailing spaces move to the continuation, since most tokenizers join a space to the word after it."""
    trimmed = prompt.rstrip(" ")
    return Example(name, trimmed, prompt[len(trimmed) :] + continuation, False)


def answers_in(documents: Iterable[Document]) -> Iterator[Example]:
    """Each with all that came before it as its prompt."""
    for document in documents:
        for number, (start, stop) in enumerate(json.loads(document.answers), 1):
            found = pair(f"{document.id}.{number}", document.text[:start], document.text[start:stop])
            yield found._replace(group=document.group or document.id, part=document.part)


def read_pairs(path: Path, encoding: str = "utf-8") -> list[Example]:
    """The pairs of a conversation share a group."""
    if not path.is_file():
        raise UserError(f"The file of pairs {path} does not exist.")
    pairs = []
    for row in read_rows(File.at(path), encoding, "prompt"):
        try:
            if (turns := read_exchange(row.values)) is None:
                raise UserError(
                    f"Its fields are {', '.join(row.values) or 'none'}. A pair has prompt and continuation (or "
                    "completion), instruction and output, or a conversation under messages."
                )
            found = [(checked(prompt), checked(answer)) for prompt, answer in prompts_and_answers(turns)]
            if not all(answer for _, answer in found):
                raise UserError("the continuation is empty, so there is nothing to score.")
        except UserError as error:
            raise at_row(str(path), row, error) from error
        name = printable(f"{path.name}:{row.number}")
        if len(found) == 1:
            pairs.append(pair(name, *found[0]))
        else:
            pairs += [pair(f"{name}.{turn}", *both)._replace(group=name) for turn, both in enumerate(found, 1)]
    if not pairs:
        raise UserError(f"{path} holds no pairs. Each row needs a prompt and an answer to it.")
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
