"""Canonical text: LF line ends and composed accents."""

import unicodedata

from lmlab.configs.errors import UserError


def canonical(text: str) -> str:
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if text.isascii():
        return text
    try:
        text.encode()
    except UnicodeEncodeError as error:
        raise UserError(f"The text holds half a character (U+{ord(text[error.start]):04X}). Remove it.") from error
    return unicodedata.normalize("NFC", text)
