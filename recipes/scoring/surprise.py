"""Where the bits go: a model's cost laid over the characters of the text, so that any two models line up."""

import math
from collections.abc import Sequence

import numpy as np
import regex

from lmlab.configs.record import Record
from lmlab.tokenizer.case import MARKER
from lmlab.tokenizer.stats import WORDS

from ..base.model import Floats, LanguageModel
from ..corpus.examples import Example
from ..corpus.words import WordIndex
from .score import encode_examples
from .windows import token_nll

FREQUENT = 20  # times in the training text
KINDS = ("frequent words", "rare words", "unseen words", "numbers", "punctuation", "white space")
# One space belongs to the word after it, as in most tokens. Only other white space is a kind of its own.
_UNITS = regex.compile(rf" ?(?:(?P<word>{WORDS.pattern})|(?P<mark>\S))|\s+?(?= ?\S|\Z)", regex.VERSION1)
_PASSAGE_CHARACTERS = 420


class Surprise(Record):
    document: str
    units: list[str]  # of one passage of it
    bits: list[float]  # for each of those
    kinds: dict[str, float]


def measure_surprise(model: LanguageModel, held_out: Sequence[Example], training: WordIndex) -> Surprise | None:
    texts = [example.text for example in held_out]
    longest = max(held_out[:20], key=lambda example: min(len(example.text), 4 * _PASSAGE_CHARACTERS))
    if (bits := unit_bits(model, texts)) is None:
        return None
    # The passage starts a little way in, where every model has some context to go on.
    parts = units(longest.text)
    start = max(min(len(longest.text) - _PASSAGE_CHARACTERS, _PASSAGE_CHARACTERS), 0)
    shown = slice(*np.searchsorted(np.cumsum(list(map(len, parts))), [start, start + _PASSAGE_CHARACTERS], "right"))
    costs = bits[held_out.index(longest)][shown].round(2).tolist()
    return Surprise(document=longest.id, units=parts[shown], bits=costs, kinds=bits_by_kind(texts, bits, training))


def units(text: str) -> list[str]:
    """Words, marks and white space, which join to give `text`."""
    return [match[0] for match in _UNITS.finditer(text)]


def unit_bits(model: LanguageModel, texts: Sequence[str]) -> list[Floats] | None:
    """The bits spent on each of `units(text)`. None where the tokens do not spell the text, or a cost is not finite."""
    sequences = encode_examples(model.tokenizer, model.start_id, [Example("", "", text, False) for text in texts])
    bits = []
    for text, sequence, nll in zip(texts, sequences, token_nll(model, sequences), strict=True):
        pieces = [model.tokenizer.pieces[token_id] for token_id in sequence.ids[1:]]
        if b"".join(pieces) != model.tokenizer.marked(text).encode() or not np.isfinite(nll).all():
            return None
        # A token that reaches over several units shares its cost among them by bytes.
        spent = np.interp(
            np.cumsum([0, *(len(unit.encode()) for unit in units(text))]),
            _token_ends(pieces, model.tokenizer.marks_case),
            np.cumulative_sum(nll, include_initial=True),
        )
        bits.append(np.diff(spent) / math.log(2))
    return bits


def _token_ends(pieces: Sequence[bytes], marks_case: bool) -> Floats:
    """In the text's bytes. A marker of case has none, so it is put just inside the word that it belongs to."""
    marker = MARKER.encode() if marks_case else b"\xff\xff"
    ends = np.cumsum([0, *(len(piece) - piece.count(marker) for piece in pieces)])
    inside: Floats = ends + 1e-6 * np.array([0, *(piece == marker for piece in pieces)])
    return inside


def bits_by_kind(texts: Sequence[str], bits: Sequence[Floats], training: WordIndex) -> dict[str, float]:
    """Each kind's part of the bits per byte. The parts add up to the whole."""
    matches = [match for text in texts for match in _UNITS.finditer(text)]
    counts = training.counts([(match["word"] or "").lower() for match in matches])
    size = sum(len(text.encode()) for text in texts)
    parts = dict.fromkeys(KINDS, 0.0)
    for match, count, cost in zip(matches, counts, np.concatenate(bits).tolist(), strict=True):
        if not match["word"]:
            kind = "punctuation" if match["mark"] else "white space"
        elif match["word"].isnumeric():
            kind = "numbers"
        else:
            kind = "frequent words" if count >= FREQUENT else "rare words" if count else "unseen words"
        parts[kind] += cost / size
    return parts
