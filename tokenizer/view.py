"""Tokens as a person can read them, white space and partial characters included."""

import re

import regex

from lmlab.configs.record import Record

from .case import MARKER
from .codec import Tokenizer

LEGEND = (
    "· is a space, ↵ a line end, and → a tab. ‹E1› is one byte of a character, and ‹U+FE0F› a character that cannot be "
    "seen, by its code point. ◌ carries an accent that stands alone, and ⇧ means that a capital follows."
)
_NO_INK = regex.compile(r"[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]")
_SIGNS = {" ": "·", "\n": "↵", "\t": "→"}
_RAW_BYTE = re.compile("[\udc80-\udcff]")


class Token(Record):
    id: int
    label: str


def cut(tokenizer: Tokenizer, text: str) -> list[Token]:
    return [Token(id=token_id, label=label(tokenizer, token_id)) for token_id in tokenizer.encode(text).tolist()]


def token_text(tokenizer: Tokenizer, token_id: int) -> str:
    """The token's own text. A byte that is only part of a character is written ‹E6›."""
    if token_id == tokenizer.end_id:
        return "<end>"
    text = tokenizer.pieces[token_id].decode(errors="surrogateescape")
    text = text.replace(MARKER, "⇧") if tokenizer.marks_case else text
    return _RAW_BYTE.sub(lambda byte: f"‹{ord(byte[0]) - 0xDC00:02X}›", text.lstrip() if tokenizer.lossy else text)


def label(tokenizer: Tokenizer, token_id: int) -> str:
    return visible(token_text(tokenizer, token_id))


def visible(text: str) -> str:
    """Give a sign to every character that has no ink, and a base to an accent that stands alone."""
    signed = _NO_INK.sub(lambda found: _SIGNS.get(found[0]) or f"‹U+{ord(found[0]):04X}›", text)
    return f"◌{signed}" if regex.match(r"\p{M}", signed) else str(signed)
