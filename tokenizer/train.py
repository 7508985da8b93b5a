"""Train a tokenizer of each kind from stock `tokenizers` parts. The same text always gives the same tokenizer."""

import json
import string
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import tokenizers
from tokenizers import Regex, decoders, models, normalizers, pre_tokenizers, trainers
from tokenizers.pre_tokenizers import PreTokenizer

from . import case
from .codec import END, Tokenizer
from .patterns import PATTERNS, TO_BYTES, WORD_ENDS, breaking, in_turn, isolating, length_cap, phrase_cuts, word_cuts
from .phrases import WORDS_SHARE, phrase_merges
from .repeats import distinct_words
from .spans import spans
from .spec import Spec, TokenizerError
from .unigram import scored_pieces

LOWER_WORD = r"[\p{L}\p{M}\p{N}]+(?:'[\p{L}\p{M}\p{N}]+)*"
_PHRASE_BONUS = 1.0  # in nats: Unigram takes a phrase wherever it would have taken its two parts


def train_tokenizer(spec: Spec, texts: Iterable[str]) -> Tokenizer:
    """The vocabulary is smaller than `spec.size` where the text has too little variety to fill it."""
    spec = replace(spec, special_tokens=tuple(token for token in spec.special_tokens if token != END))
    return _TRAINERS[spec.kind](_Training(spec, [span for text in texts for span in spans(text, ends=WORD_ENDS)]))


class _Training:
    """The text, and the parts that every kind is built from."""

    def __init__(self, spec: Spec, texts: list[str]) -> None:
        self.spec, self.texts, self.specials = spec, texts, (END, *spec.special_tokens)
        self.room = spec.size - len(self.specials)
        self.has_phrases = "phrases" in spec.options
        self.room_for_words = max(round(self.room * WORDS_SHARE), 256) if self.has_phrases else self.room

    @cached_property
    def characters(self) -> list[str]:
        """Those beyond ASCII, the most frequent first."""
        counts = np.zeros(sys.maxunicode + 1, dtype=np.int64)
        for text in (text for text in self.texts if not text.isascii()):
            np.add.at(counts, np.frombuffer(text.encode("utf-32-le"), dtype="<u4"), 1)
        seen = np.flatnonzero(counts[0x80:]) + 0x80
        return [chr(point) for point in seen[np.argsort(-counts[seen], kind="stable")]]

    @cached_property
    def capitals(self) -> list[str]:
        return case.capitals_among([*string.ascii_uppercase, *self.characters]) if "case" in self.spec.options else []

    def counter(self, model: models.Model, *last: PreTokenizer) -> tokenizers.Tokenizer:
        """For a stock trainer."""
        return self.pipeline(model, [*word_cuts(self.spec), *breaking(self.specials), *length_cap(), *last])

    def pipeline(
        self, model: models.Model, cuts: list[PreTokenizer], *decoding: decoders.Decoder
    ) -> tokenizers.Tokenizer:
        backend = tokenizers.Tokenizer(model)
        steps = [*decoding, *(case.unmarking(self.capitals) if self.capitals else ())]
        if self.capitals:
            backend.normalizer = case.marking(self.capitals)
        if cuts:
            backend.pre_tokenizer = in_turn(cuts)
        backend.decoder = steps[0] if len(steps) == 1 else decoders.Sequence(steps)
        return backend

    def over_bytes(self, model: models.Model, cuts: list[PreTokenizer] | None = None) -> Tokenizer:
        cuts = (phrase_cuts if self.has_phrases else word_cuts)(self.spec) if cuts is None else cuts
        cap = length_cap() if isinstance(model, models.WordPiece) else []
        return self.finished(self.pipeline(model, [*cuts, *cap, TO_BYTES], decoders.ByteLevel()))

    def finished(self, backend: tokenizers.Tokenizer, end: str = END, unknown: str | None = None) -> Tokenizer:
        if clash := [token for token in self.spec.special_tokens if backend.token_to_id(token) is not None]:
            raise TokenizerError(f"{clash[0]} is an ordinary token, so it cannot be reserved. Choose another.")
        backend.add_special_tokens([end, *self.spec.special_tokens])
        return Tokenizer(backend, self.spec, end, unknown)

    def phrases(self, words: models.Model, count: int) -> list[tuple[str, str]]:
        if not self.has_phrases:
            return []
        spec = replace(self.spec, options=tuple(option for option in self.spec.options if option != "phrases"))
        first_round = Tokenizer(self.over_bytes(words, word_cuts(self.spec)).backend, spec)
        taken = {TO_BYTES.pre_tokenize_str(token)[0][0] for token in self.specials}
        return phrase_merges(first_round, self.texts, self.room - count, taken)


def _numbered(tokens: Iterable[str]) -> dict[str, int]:
    return {token: number for number, token in enumerate(dict.fromkeys(tokens))}


def _byte(training: _Training) -> Tokenizer:
    return training.over_bytes(models.BPE(_numbered(sorted(TO_BYTES.alphabet())), []), [])


def _merged(training: _Training) -> tuple[dict[str, int], list[tuple[str, str]]]:
    backend = training.counter(models.BPE(), TO_BYTES)
    # A merge seen once would hide its parts from the model, which needs them for words it has not met.
    trainer = trainers.BpeTrainer(
        vocab_size=training.room_for_words, min_frequency=2, initial_alphabet=TO_BYTES.alphabet(), show_progress=False
    )
    backend.train_from_iterator(training.texts, trainer)
    words = json.loads(backend.to_str())["model"]
    phrases = training.phrases(backend.model, len(words["vocab"]))
    merges = dict.fromkeys([*((left, right) for left, right in words["merges"]), *phrases])
    return _numbered([*words["vocab"], *map("".join, phrases)]), list(merges)


def _bpe(training: _Training) -> Tokenizer:
    return training.over_bytes(models.BPE(*_merged(training)))


def _wordpiece(training: _Training) -> Tokenizer:
    """As in the stock trainer, the vocabulary is BPE's. Every byte is in it, so the unknown token is never used."""
    vocabulary, _ = _merged(training)
    return training.over_bytes(
        models.WordPiece(vocabulary, unk_token="?", continuing_subword_prefix="", max_input_chars_per_word=1000)
    )


def _unigram(training: _Training) -> Tokenizer:
    by_word = training.spec.pattern in (None, *PATTERNS)
    pieces = scored_pieces(training.counter, training.texts, training.characters, training.room_for_words, by_word)
    scores = dict(pieces)
    for left, right in training.phrases(models.Unigram(pieces, None, False), len(pieces)):
        scores.setdefault(left + right, round(scores[left] + scores[right] + _PHRASE_BONUS, 4))
    return training.over_bytes(models.Unigram(list(scores.items()), None, False))


def _spelling(training: _Training, tokens: Sequence[str], cuts: list[PreTokenizer]) -> Tokenizer:
    """Look a word up whole; else spell it in characters; else spell a character in bytes."""
    base = [*map(chr, range(0x80)), *(f"<0x{byte:02X}>" for byte in range(0x80, 0x100))]
    model = models.BPE(_numbered([*base, *tokens]), [], byte_fallback=True, ignore_merges=bool(cuts))
    return training.finished(training.pipeline(model, cuts, decoders.ByteFallback(), decoders.Fuse()))


def _most_frequent(counter: tokenizers.Tokenizer, texts: Iterable[str], least_count: int) -> list[str]:
    trainer = trainers.WordLevelTrainer(vocab_size=2**31, min_frequency=least_count, show_progress=False)
    counter.train_from_iterator(texts, trainer)
    ranks: dict[str, int] = counter.get_vocab()
    return sorted(ranks, key=ranks.__getitem__)


def _char(training: _Training) -> Tokenizer:
    smalls = (capital.lower() for capital in training.capitals if not capital.isascii())
    return _spelling(training, list(dict.fromkeys([*training.characters, *smalls]))[: training.room - 256], [])


def _word(training: _Training) -> Tokenizer:
    room = training.room - 256
    # Under another pattern than its own, a word might spell the token of a byte.
    guard = isolating([r"<(?=0x..>)"]) if training.spec.pattern not in (None, "words") else []
    # Words seen once stay out, so that the model gets practice at spelling.
    seen = _most_frequent(training.counter(models.WordLevel(), *guard), training.texts, least_count=2)
    words = [word for word in seen if len(word) > 1]
    characters = training.characters[: max(room * 3 // 4, room - len(words))]
    return _spelling(training, [*characters, *words][:room], [*word_cuts(training.spec), *guard])


def _classic(training: _Training) -> Tokenizer:
    backend = tokenizers.Tokenizer(models.WordLevel())
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    if training.spec.kind == "lower-word":
        backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), normalizers.Replace("’", "'")])
        backend.pre_tokenizer = pre_tokenizers.Split(Regex(LOWER_WORD), "removed", invert=True)
    words = sorted(_most_frequent(backend, distinct_words(training.texts), least_count=1))
    # Where the text has a word of the same spelling, a space sets the special token apart: no word holds one.
    unknown, end = (f"{name} " if name in words else name for name in ("<unk>", END))
    backend.model = models.WordLevel(_numbered([*words, unknown]), unk_token=unknown)
    return training.finished(backend, end, unknown)


_TRAINERS: dict[str, Callable[[_Training], Tokenizer]] = {
    "word": _word,
    "char": _char,
    "bpe": _bpe,
    "unigram": _unigram,
    "wordpiece": _wordpiece,
    "byte": _byte,
    "plain-word": _classic,
    "lower-word": _classic,
}
