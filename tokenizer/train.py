"""Train a tokenizer of each kind from stock `tokenizers` parts. The same text always gives the same tokenizer."""

import sys
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import tokenizers
from tokenizers import Regex, decoders, models, normalizers, pre_tokenizers, trainers

from .codec import END, Tokenizer
from .repeats import distinct_words
from .spans import spans
from .spec import SMALLEST_SIZE, Spec
from .unigram import scored_pieces

# Marks stay inside their word, and indentation is one piece. No piece can spell a byte token or the end marker.
# The cap on length keeps BPE training, which is quadratic in it, fast on scripts without spaces.
WORD = r" ?[\p{L}\p{M}]{1,64}| ?\p{N}{1,64}| ?[^\s\p{L}\p{M}\p{N}]| {1,32}(?= )|\s"
LOWER_WORD = r"[\p{L}\p{M}\p{N}]+(?:'[\p{L}\p{M}\p{N}]+)*"


def train_tokenizer(spec: Spec, texts: Iterable[str]) -> Tokenizer:
    """The vocabulary is smaller than `spec.size` where the text has too little variety to fill it."""
    return _TRAINERS[spec.kind](spec, (span for text in texts for span in spans(text)))


def _word_split() -> pre_tokenizers.PreTokenizer:
    return pre_tokenizers.Split(Regex(WORD), "isolated")


def _byte_level(model: models.Model, *, words: bool = True) -> tokenizers.Tokenizer:
    backend = tokenizers.Tokenizer(model)
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    backend.pre_tokenizer = pre_tokenizers.Sequence([_word_split(), to_bytes]) if words else to_bytes
    backend.decoder = decoders.ByteLevel()
    return backend


def _numbered(tokens: Iterable[str]) -> dict[str, int]:
    return {token: number for number, token in enumerate(tokens)}


def _byte(spec: Spec, texts: Iterable[str]) -> Tokenizer:
    vocabulary = _numbered(sorted(pre_tokenizers.ByteLevel.alphabet()))
    return Tokenizer(_byte_level(models.BPE(vocabulary, []), words=False), spec.kind)


def _bpe(spec: Spec, texts: Iterable[str]) -> Tokenizer:
    backend = _byte_level(models.BPE())
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    # A merge seen once would hide its parts from the model, which needs them for words it has not met.
    trainer = trainers.BpeTrainer(
        vocab_size=spec.size - 1, min_frequency=2, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator(texts, trainer)
    return Tokenizer(backend, spec.kind)


def _unigram(spec: Spec, texts: Iterable[str]) -> Tokenizer:
    texts = list(texts)
    pieces = scored_pieces(_word_split(), texts, _characters_beyond_ascii(texts), spec.size - 1)
    return Tokenizer(_byte_level(models.Unigram(pieces, None, False)), spec.kind)


def _spelling(tokens: Sequence[str], *, words: bool) -> tokenizers.Tokenizer:
    """Look a word up whole; else spell it in characters; else spell a character in bytes."""
    base = [*map(chr, range(0x80)), *(f"<0x{byte:02X}>" for byte in range(0x80, 0x100))]
    model = models.BPE(_numbered([*base, *tokens]), [], byte_fallback=True, ignore_merges=words)
    backend = tokenizers.Tokenizer(model)
    if words:
        backend.pre_tokenizer = _word_split()
    backend.decoder = decoders.Sequence([decoders.ByteFallback(), decoders.Fuse()])
    return backend


def _characters_beyond_ascii(texts: Iterable[str]) -> list[str]:
    """The most frequent first."""
    counts = np.zeros(sys.maxunicode + 1, dtype=np.int64)
    for text in texts:
        if not text.isascii():
            np.add.at(counts, np.frombuffer(text.encode("utf-32-le"), dtype="<u4"), 1)
    seen = np.flatnonzero(counts[0x80:]) + 0x80
    return [chr(point) for point in seen[np.argsort(-counts[seen], kind="stable")]]


def _words(pipeline: tokenizers.Tokenizer, texts: Iterable[str], least_count: int) -> list[str]:
    """The most frequent first."""
    trainer = trainers.WordLevelTrainer(vocab_size=2**31, min_frequency=least_count, show_progress=False)
    pipeline.train_from_iterator(texts, trainer)
    ranks: dict[str, int] = pipeline.get_vocab()
    return sorted(ranks, key=ranks.__getitem__)


def _char(spec: Spec, texts: Iterable[str]) -> Tokenizer:
    return Tokenizer(_spelling(_characters_beyond_ascii(texts)[: spec.size - SMALLEST_SIZE], words=False), spec.kind)


def _word(spec: Spec, texts: Iterable[str]) -> Tokenizer:
    texts, room = list(texts), spec.size - SMALLEST_SIZE
    counter = tokenizers.Tokenizer(models.WordLevel())
    counter.pre_tokenizer = _word_split()
    # Words seen once stay out, so that the model gets practice at spelling.
    words = [word for word in _words(counter, texts, least_count=2) if len(word) > 1]
    characters = _characters_beyond_ascii(texts)[: max(room * 3 // 4, room - len(words))]
    return Tokenizer(_spelling([*characters, *words][:room], words=True), spec.kind)


def _classic(spec: Spec, texts: Iterable[str]) -> Tokenizer:
    backend = tokenizers.Tokenizer(models.WordLevel())
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    if spec.kind == "lower-word":
        backend.normalizer = normalizers.Sequence([normalizers.Lowercase(), normalizers.Replace("’", "'")])
        backend.pre_tokenizer = pre_tokenizers.Split(Regex(LOWER_WORD), "removed", invert=True)
    words = sorted(_words(backend, distinct_words(texts), least_count=1))
    # Where the text has a word of the same spelling, a space sets the special token apart: no word holds one.
    unknown, end = (f"{name} " if name in words else name for name in ("<unk>", END))
    backend.model = models.WordLevel(_numbered([*words, unknown]), unk_token=unknown)
    return Tokenizer(backend, spec.kind, end, unknown)


_TRAINERS: dict[str, Callable[[Spec, Iterable[str]], Tokenizer]] = {
    "word": _word,
    "char": _char,
    "bpe": _bpe,
    "unigram": _unigram,
    "byte": _byte,
    "plain-word": _classic,
    "lower-word": _classic,
}
