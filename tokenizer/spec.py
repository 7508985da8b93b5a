"""The names of the tokenizers that lmlab trains: a kind, with an optional size."""

from dataclasses import dataclass

LOSSLESS_KINDS = ("word", "char", "bpe", "unigram", "byte")
LOSSY_KINDS = ("plain-word", "lower-word")
KINDS = LOSSLESS_KINDS + LOSSY_KINDS
SPELLING_KINDS = ("char", "byte")  # no token is longer than a character
COMPARED_KINDS = ("word", "char", "bpe")  # unless others are named
SMALLEST_SIZE = 257  # every byte, and the end marker
LARGEST_SIZE = 1_000_000
_SIZED_KINDS = ("word", "bpe", "unigram")


class TokenizerError(ValueError):
    """A tokenizer that cannot be made or found. The message names the cause and the remedy."""


@dataclass(frozen=True)
class Spec:
    kind: str
    size: int


def parse_spec(name: str, default_size: int = 4096) -> Spec | None:
    """Read `bpe` or `bpe:8192`. Any other name gives None: it stands for an existing tokenizer."""
    kind, colon, size = name.partition(":")
    if kind not in KINDS:
        return None
    if not colon:
        return Spec(kind, default_size if kind in _SIZED_KINDS else LARGEST_SIZE)
    if kind == "byte" or kind in LOSSY_KINDS:
        raise TokenizerError(f"The {kind} tokenizer takes no size. Write just {kind}.")
    if not size.isdecimal() or int(size) > LARGEST_SIZE:
        raise TokenizerError(f"The size in {name} must be a whole number up to {LARGEST_SIZE:,}, as in {kind}:4096.")
    if int(size) < SMALLEST_SIZE:
        raise TokenizerError(
            f"{name} is smaller than its alphabet of 256 bytes and the end marker. Ask for {SMALLEST_SIZE} or more."
        )
    return Spec(kind, int(size))
