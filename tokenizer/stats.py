"""What can be said of a tokenizer with no model."""

import time
from collections.abc import Sequence

import numpy as np
import regex

from lmlab.configs.record import Record

from .codec import Ids, Tokenizer

RENYI_ALPHA = 2.5
# A word is a run of letters, marks and digits; in scripts written without spaces, each character counts as one.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
SPACED_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]"
WORDS = regex.compile(rf"{SPACED_LETTER}+|[{_UNSPACED}]\p{{M}}*", regex.VERSION1)


class Stats(Record):
    vocabulary: int
    bytes_per_token: float
    tokens_per_word: float
    fallback_share: float
    vocabulary_used: float
    renyi_efficiency: float  # Rényi entropy over the log of the whole vocabulary, used or not
    round_trip: bool
    megabytes_per_second: float


def measure(tokenizer: Tokenizer, texts: Sequence[str]) -> Stats:
    started = time.perf_counter()
    encoded = list(tokenizer.encode_all(texts))
    seconds = time.perf_counter() - started
    counts = np.bincount(np.concatenate(encoded), minlength=tokenizer.size)
    tokens, size = max(int(counts.sum()), 1), sum(len(text.encode()) for text in texts)
    entropy = np.log(np.sum((counts / tokens) ** RENYI_ALPHA) or 1) / (1 - RENYI_ALPHA)
    return Stats(
        vocabulary=tokenizer.size,
        bytes_per_token=size / tokens,
        tokens_per_word=tokens / max(sum(len(WORDS.findall(text)) for text in texts), 1),
        fallback_share=sum(_fallback_bytes(tokenizer, *pair) for pair in zip(texts, encoded, strict=True)) / size,
        vocabulary_used=int(np.count_nonzero(counts)) / tokenizer.size,
        renyi_efficiency=float(entropy / np.log(tokenizer.size)),
        round_trip=all(map(tokenizer.round_trips, texts, encoded)),
        megabytes_per_second=size / seconds / 1e6,
    )


def _fallback_bytes(tokenizer: Tokenizer, text: str, ids: Ids) -> int:
    """Bytes in units that the vocabulary lacks: words for the word tokenizers, characters for the others."""
    backend = tokenizer.backend
    if tokenizer.kind == "word" or tokenizer.lossy:
        normalized = backend.normalizer.normalize_str(text) if backend.normalizer else text
        words = (word for word, _ in backend.pre_tokenizer.pre_tokenize_str(normalized))
        return sum(len(word.encode()) for word in words if backend.token_to_id(word) is None)
    pieces = (tokenizer.pieces[token_id] for token_id in ids.tolist())
    return sum(len(piece) - len(piece.decode(errors="ignore").encode()) for piece in pieces)
