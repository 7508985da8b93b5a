"""Conversations and instructions, in the shapes that training data is shared in."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .rows import find_field, plain_name

ASSISTANT = "assistant"
_ROLES = {"human": "user", "gpt": ASSISTANT, "model": ASSISTANT, "bot": ASSISTANT}
_TURN_KEYS = (("role", "content"), ("from", "value"))  # OpenAI's, and ShareGPT's
_SHAPES = (
    ("messages",),
    ("conversations",),
    ("conversation",),
    ("instruction", "input", "output"),  # Alpaca
    ("instruction", "context", "response"),  # Dolly
    *((question, answer) for question in ("instruction", "prompt") for answer in ("output", "response")),
    ("prompt", "continuation"),
    ("prompt", "completion"),
)
_OPTIONAL = ("input", "context")


class Turn(NamedTuple):
    role: str  # empty for a prompt and its continuation, which are running text
    content: str


def exchange_fields(values: Mapping[str, Any]) -> tuple[str, ...] | None:
    """The fields that hold a conversation, or a prompt and its answer."""
    for shape in _SHAPES:
        found = {name: find_field(values, name) for name in shape}
        if all(key or name in _OPTIONAL for name, key in found.items()):
            keys = tuple(filter(None, found.values()))
            if len(shape) > 1 or is_conversation(values[keys[0]]):
                return keys
    return None


def _turn_keys(item: object) -> tuple[str, str] | None:
    return next((keys for keys in _TURN_KEYS if isinstance(item, dict) and keys[0] in item and keys[1] in item), None)


def is_conversation(value: object) -> bool:
    return isinstance(value, list) and any(map(_turn_keys, value))


def content_text(content: Any) -> str:
    """Rich text is a list of parts: strings, and objects of which some have a `text`."""
    if not isinstance(content, list):
        return "" if content is None or content != content else str(content)  # pandas has NaN for a null
    parts = [part.get("text") if isinstance(part, dict) else part for part in content]
    is_inline = {type(part) for part in content} == {str, dict}
    return ("" if is_inline else "\n").join(filter(None, map(content_text, parts)))


def turns_in(messages: Sequence[Any]) -> list[Turn]:
    """A turn with no text, such as a call to a tool, is left out."""
    said = ((plain_name(item[keys[0]]), item[keys[1]]) for item in messages if (keys := _turn_keys(item)))
    return [Turn(_ROLES.get(role, role), text) for role, content in said if (text := content_text(content))]


def read_exchange(values: Mapping[str, Any]) -> list[Turn] | None:
    if not (fields := exchange_fields(values)):
        return None
    *asked, answer = parts = [values[field] for field in fields]
    if any(map(is_conversation, parts)):
        turns = [turn for part in parts if is_conversation(part) for turn in turns_in(part)]
        return turns if is_conversation(answer) else [*turns, Turn(ASSISTANT, content_text(answer))]
    question = "\n\n".join(filter(None, map(content_text, asked)))
    if fields[-1].lower() in ("continuation", "completion"):
        return [Turn("", question), Turn("", content_text(answer))]
    system = content_text(values.get("system"))
    opening = [Turn("system", system)] if system else []
    return [*opening, Turn("user", question), Turn(ASSISTANT, content_text(answer))]


def transcript(turns: Sequence[Turn]) -> str:
    """Each turn under a line that names its speaker. A prompt and its continuation run on, but not into one word."""
    if not turns or turns[0].role:
        return "\n\n".join(f"{turn.role}:\n{turn.content}" for turn in turns)
    prompt, continuation = (turn.content for turn in turns)
    return prompt + ("\n" if prompt[-1:].strip() and continuation[:1].isalnum() else "") + continuation


def answer_spans(turns: Sequence[Turn]) -> list[tuple[int, int]]:
    """Where each answer starts and stops in the transcript."""
    if turns and not turns[0].role:
        return [(len(turns[0].content), len(transcript(turns)))] if turns[1].content else []
    stops = itertools.accumulate(len(transcript([turn])) + 2 for turn in turns)
    return [
        (stop - 2 - len(turn.content), stop - 2)
        for turn, stop in zip(turns, stops, strict=True)
        if turn.role == ASSISTANT and turn.content
    ]


def prompts_and_answers(turns: Sequence[Turn]) -> list[tuple[str, str]]:
    """One pair for each of the assistant's turns, with all that came before as its prompt."""
    if turns and not turns[0].role:
        return [(turns[0].content, turns[1].content)]
    return [
        (transcript([*turns[:place], Turn(ASSISTANT, "")]), turn.content)
        for place, turn in enumerate(turns)
        if turn.role == ASSISTANT
    ]
