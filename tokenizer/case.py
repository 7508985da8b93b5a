"""`+case`: a capitalised word becomes a marker and the word in lower case, so " The" shares the token of " the"."""

import re
from collections.abc import Iterable

from tokenizers import Regex, decoders, normalizers

MARKER = "\x0e"  # ASCII's Shift Out, which is one byte and hardly ever in text
_ESCAPED = MARKER + "\x0f"  # where it is
_MARKED = re.compile(f"{MARKER}( ?)(.?)", re.DOTALL)
_MOST_CAPITALS = 128  # each is one more pass over the text


def capitals_among(characters: Iterable[str]) -> list[str]:
    """Those whose small letter is as long and leads back to them, which leaves out İ and ẞ."""

    def returns(capital: str) -> bool:
        small = capital.lower()
        return small != capital and small.upper() == capital and len(small.encode()) == len(capital.encode())

    return [character for character in characters if character.isalpha() and returns(character)][:_MOST_CAPITALS]


def marking(capitals: Iterable[str]) -> normalizers.Normalizer:
    """Only a word's first capital is marked, and not in words such as USA. The marker goes before its space."""
    lowering = (
        normalizers.Replace(Regex(rf"(?<![\p{{L}}\p{{M}}]){capital}(?!\p{{Lu}})"), MARKER + capital.lower())
        for capital in capitals
    )
    escape, swap = normalizers.Replace(MARKER, _ESCAPED), normalizers.Replace(f" {MARKER}", f"{MARKER} ")
    return normalizers.Sequence([escape, *lowering, swap])


def unmarking(capitals: Iterable[str]) -> list[decoders.Decoder]:
    return [
        decoders.Replace(f"{MARKER} ", f" {MARKER}"),
        *(decoders.Replace(MARKER + capital.lower(), capital) for capital in capitals),
        decoders.Replace(Regex(f"{MARKER}(?!\x0f)"), ""),  # a model may write one anywhere
        decoders.Replace(_ESCAPED, MARKER),
    ]


def unmarked(text: str) -> str:
    """The same as those decoders, for text that is not whole tokens."""
    return _MARKED.sub(lambda found: found[1] + (MARKER if found[2] == "\x0f" else found[2].upper()), text)


def ends_open(text: str) -> bool:
    """Whether what follows decides how its end is read."""
    return text.endswith((MARKER, f"{MARKER} "))
