"""What to train: a name such as `bpe:16384+phrases+case`, or a YAML file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from lmlab.configs.errors import UserError

OPTIONS = ("phrases", "case", "digits1", "digits3")
COMPARED_KINDS = ("word", "char", "bpe")  # unless others are named
SMALLEST_SIZE = 257  # every byte, and the end marker
LARGEST_SIZE = 1_000_000
SPELLING_BYTES = 2  # with fewer in a token, a model has to put words together by itself
SAMPLE_BYTES = 16_000_000  # of a larger train split, tokenizers and evidence about samples see a seeded sample


class Kind(NamedTuple):
    size: Literal["by text", "all", "fixed"]  # where the name gives none; a fixed one takes none
    options: tuple[str, ...] = ()
    pattern: str | None = None  # the default one, if it cuts text into words by one
    is_lossless: bool = True


KINDS = {
    "word": Kind("by text", OPTIONS[1:], "words"),
    "char": Kind("all", ("case",)),
    "bpe": Kind("by text", OPTIONS, "deepseek-v3"),
    "unigram": Kind("by text", OPTIONS, "deepseek-v3"),
    "wordpiece": Kind("by text", OPTIONS, "deepseek-v3"),
    "byte": Kind("fixed", ("case",)),
    "plain-word": Kind("fixed", is_lossless=False),
    "lower-word": Kind("fixed", is_lossless=False),
}
LOSSLESS_KINDS = tuple(name for name, kind in KINDS.items() if kind.is_lossless)


class TokenizerError(UserError):
    """A tokenizer that cannot be made or found."""


@dataclass(frozen=True)
class Spec:
    kind: str
    size: int
    options: tuple[str, ...] = ()
    pattern: str | None = None  # a name or a regular expression; None is the kind's own
    special_tokens: tuple[str, ...] = ()
    sample_bytes: int = SAMPLE_BYTES

    def __post_init__(self) -> None:
        kind, least = KINDS[self.kind], SMALLEST_SIZE + len(self.special_tokens)
        for option in self.options:
            if option not in OPTIONS:
                raise TokenizerError(f"No option is called +{option}. The options are +{', +'.join(OPTIONS)}.")
            if option not in kind.options:
                able = ", ".join(name for name in KINDS if option in KINDS[name].options)
                raise TokenizerError(f"{self.kind} does not take +{option}. These kinds do: {able}.")
        if {"digits1", "digits3"} <= {*self.options}:
            raise TokenizerError("Give +digits1 or +digits3, not both.")
        if self.pattern and not kind.pattern:
            raise TokenizerError(f"The {self.kind} tokenizer takes no pattern.")
        if not least <= self.size <= LARGEST_SIZE:
            raise TokenizerError(
                f"{self.kind}:{self.size} must hold its alphabet of 256 bytes and its special tokens. "
                f"Ask for a whole number from {least} to {LARGEST_SIZE:,}."
            )


def is_kind(name: str) -> bool:
    """As against the path or id of a file, which may be private."""
    return name.partition("+")[0].partition(":")[0] in KINDS and not Path(name).suffix and "/" not in name


def parse_spec(name: str, default_size: int = 4096) -> Spec | None:
    """None for the name of an existing tokenizer."""
    from .spec_file import SpecFile, spec_file  # pydantic would slow `lmlab --help`

    file = spec_file(name)
    if file.file if file else not is_kind(name):
        return None
    sized, *options = (file.kind if file else name).split("+")
    kind, colon, size = sized.partition(":")
    if kind not in KINDS:
        raise TokenizerError(f"{name}: no kind is called {kind}. The kinds are {', '.join(KINDS)}.")
    file = file or SpecFile()
    if (size := file.size or size) or colon:
        if KINDS[kind].size == "fixed":
            raise TokenizerError(f"The {kind} tokenizer takes no size. Write just {kind}.")
        if not size.isdecimal():
            raise TokenizerError(f"The size in {name} must be a whole number, as in {kind}:4096.")
    if file.sample_bytes < 1000 or any(len(token) < 2 or not token.strip() for token in file.special_tokens):
        raise TokenizerError(f"{name}: sample_bytes must be 1000 or more, and a special token two characters or more.")
    return Spec(
        kind,
        int(size) if size else default_size if KINDS[kind].size == "by text" else LARGEST_SIZE,
        tuple(sorted({option.strip().removeprefix("+") for option in (*options, *file.options)})),
        file.pattern,
        tuple(dict.fromkeys(file.special_tokens)),
        int(file.sample_bytes),
    )
