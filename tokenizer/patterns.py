"""How text is cut into words before it is cut into tokens. No token reaches across a cut."""

import re
from collections.abc import Iterable

from tokenizers import Regex, pre_tokenizers
from tokenizers.pre_tokenizers import PreTokenizer, Split

from .case import MARKER
from .spec import KINDS, Spec, TokenizerError

TO_BYTES = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)  # the last step of a byte-level tokenizer

_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_CONTRACTIONS = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_UPPER, _LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
# Each is applied in turn. All but the first are those of the models that they are named after.
PATTERNS = {
    "words": [r" ?[\p{L}\p{M}]{1,64}| ?\p{N}{1,64}| ?[^\s\p{L}\p{M}\p{N}]| {1,32}(?= )|\s"],
    "deepseek-v3": [
        r"\p{N}{1,3}",
        "[一-龥぀-ゟ゠-ヿ]+",
        r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+"""
        # As llama.cpp has it, where ~ is no symbol.
        r"|(?:~|[^\r\n\p{L}\p{P}\p{S}])?[\p{L}\p{M}]+| ?[\p{P}\p{S}&&[^~]]+[\r\n]*|" + _SPACES,
    ],
    "qwen3.5": [_CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|" + _SPACES],
    "gpt2": [r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"],
    "cl100k": [_CONTRACTIONS + r"|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + _SPACES],
    "o200k": [
        rf"[^\r\n\p{{L}}\p{{N}}]?(?:{_UPPER}*{_LOWER}+|{_UPPER}+{_LOWER}*){_CONTRACTIONS}?"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|" + _SPACES
    ],
}
_DIGITS = {
    "digits1": [r"\p{N}"],
    # From the right, as in 1,234,567. The cap bounds the lookahead.
    "digits3": [r"\p{N}{1,60}", r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))"],
}
# Training and greedy matching take time that grows with the square of a word's length.
_LONG_WORD = r"(?m).{1,66}\z|.{1,66}(?= )|.{66}"

# Where no token of a tokenizer reaches across, so that text can be encoded in pieces. The likeliest comes first.
WORD_ENDS = (r"\S(?= )", r"\n(?=\w)", r"\w(?=[,.，。、])")
SENTENCE_ENDS = (r"[.!?](?= )|\n(?=\w)", *WORD_ENDS)  # after a whole span with no sentence's end, any will do


def regular_expressions(pattern: str) -> list[str]:
    if pattern.lower() == "none" or pattern in PATTERNS:
        return PATTERNS.get(pattern, [])
    if re.fullmatch(r"\w[\w.-]*", pattern):
        raise TokenizerError(f"No pattern is called {pattern}. Give {', '.join(PATTERNS)}, none, or an expression.")
    try:
        Regex(pattern)
    except Exception as error:  # `tokenizers` raises nothing narrower
        raise TokenizerError(f"The pattern {pattern} is not a regular expression: {error}.") from error
    return [pattern]


def isolating(expressions: Iterable[str]) -> list[PreTokenizer]:
    return [Split(Regex(expression), "isolated") for expression in expressions]


def _digits(spec: Spec) -> list[str]:
    return [expression for option in spec.options for expression in _DIGITS.get(option, ())]


def word_cuts(spec: Spec) -> list[PreTokenizer]:
    marker = [MARKER] if "case" in spec.options else []
    return isolating(
        [*marker, *_digits(spec), *regular_expressions(spec.pattern or KINDS[spec.kind].pattern or "none")]
    )


def phrase_cuts(spec: Spec) -> list[PreTokenizer]:
    """Phrases end at numbers, sentences and lines."""
    ends = Split(Regex(rf"[.!?](?={MARKER}? )|\n(?=\S)"), "merged_with_previous")
    return [*isolating(_digits(spec) or [r"\p{N}{1,3}"]), ends]


def length_cap() -> list[PreTokenizer]:
    return isolating([_LONG_WORD])


def breaking(tokens: Iterable[str]) -> list[PreTokenizer]:
    """Cuts each of these after its first character, so that no model can learn it or find it in text."""
    firsts = "|".join(f"{re.escape(token[0])}(?={re.escape(token[1:])})" for token in tokens)
    return [Split(Regex(firsts), "merged_with_previous")]


def in_turn(steps: list[PreTokenizer]) -> PreTokenizer:
    return steps[0] if len(steps) == 1 else pre_tokenizers.Sequence(steps)
