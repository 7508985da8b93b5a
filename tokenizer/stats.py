"""What can be said of a tokenizer with no model."""

import time
from collections.abc import Iterable

import numpy as np
import regex

from lmlab.configs.record import Record

from .codec import Ids, Tokenizer
from .losses import Change, Losses
from .spans import text_batches
from .spec import KINDS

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
    places: int | None = None  # that the vocabulary was allowed
    changed_documents: float | None = None  # from here on, only where the round trip fails
    changed_characters: float | None = None
    changes: list[Change] | None = None  # the commonest


def measure(tokenizer: Tokenizer, texts: Iterable[str]) -> Stats:
    """In bounded memory, however much text there is."""
    counts, losses = np.zeros(tokenizer.size, dtype=np.int64), Losses()
    size, words, fallback, seconds = 0, 0, 0, 0.0
    for batch in text_batches(texts):
        started = time.perf_counter()
        encoded = list(tokenizer.encode_all(batch))
        seconds += time.perf_counter() - started
        counts += np.bincount(np.concatenate(encoded), minlength=tokenizer.size)
        for text, ids in zip(batch, encoded, strict=True):
            size, words = size + len(text.encode()), words + len(WORDS.findall(text))
            fallback += _fallback_bytes(tokenizer, text, ids)
            losses.add(tokenizer, text, ids)
    tokens, spec = max(int(counts.sum()), 1), tokenizer.spec
    entropy = np.log(np.sum((counts / tokens) ** RENYI_ALPHA) or 1) / (1 - RENYI_ALPHA)
    stats = Stats(
        vocabulary=tokenizer.size,
        bytes_per_token=size / tokens,
        tokens_per_word=tokens / max(words, 1),
        fallback_share=fallback / size,
        vocabulary_used=int(np.count_nonzero(counts)) / tokenizer.size,
        renyi_efficiency=float(entropy / np.log(tokenizer.size)),
        round_trip=not losses.changed_documents,
        megabytes_per_second=size / seconds / 1e6,
        places=spec.size if spec and KINDS[spec.kind].size == "by text" else None,
    )
    if not stats.round_trip:
        stats.changed_documents, stats.changed_characters = losses.shares
        stats.changes = losses.commonest()
    return stats


def _fallback_bytes(tokenizer: Tokenizer, text: str, ids: Ids) -> int:
    """Bytes in units that the vocabulary lacks: words for the word tokenizers, characters for the others."""
    backend = tokenizer.backend
    if tokenizer.kind == "word" or tokenizer.lossy:
        normalized = backend.normalizer.normalize_str(text) if backend.normalizer else text
        words = (word for word, _ in backend.pre_tokenizer.pre_tokenize_str(normalized))
        return sum(len(word.encode()) for word in words if backend.token_to_id(word) is None)
    pieces = (tokenizer.pieces[token_id] for token_id in ids.tolist())
    return sum(len(piece) - len(piece.decode(errors="ignore").encode()) for piece in pieces)
