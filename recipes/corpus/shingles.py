"""Hashes of every short run of characters, whatever the script, spacing or ASCII letter case."""

from collections.abc import Iterable, Iterator

import numpy as np
import xxhash
from numpy.typing import NDArray

from lmlab.tokenizer.spans import batches

Hashes = NDArray[np.uint64]

_BATCH_BYTES = 250_000  # its hashes fit in a processor's cache
_MIX = np.uint64(0x9E3779B97F4A7C15)
_LOWER_CASE = bytes(range(256)).lower()
# What is left of UTF-8 without these is a byte a letter in alphabets, and three for a Chinese character or an emoji.
_DROPPED = bytes([*range(0x21), *range(0xC2, 0xE0)])


def folded(text: str) -> bytes:
    kept = text.encode().translate(_LOWER_CASE, _DROPPED)
    if b"\xe0" not in kept and b"\xe1" not in kept:
        return kept
    data = np.frombuffer(kept, dtype=np.uint8)
    lead = (data | 1) == 0xE1  # Indic scripts, Thai and Vietnamese vowels: three bytes for one letter
    return bytes(data[~(lead | np.roll(lead, 1))])


def shingles(texts: Iterable[str], width: int) -> Iterator[tuple[NDArray[np.int64], NDArray[np.int64], Hashes]]:
    """Yield, in bounded batches: the texts' numbers, how many hashes each has, and those hashes.

    A long text appears in several rows. One shorter than `width` has a single hash, of all of it.
    """

    def pieces() -> Iterator[tuple[int, bytes]]:
        for number, text in enumerate(texts):
            data = folded(text)
            if len(data) < width:
                data = xxhash.xxh3_64_digest(data).ljust(width)
            for start in range(0, len(data) - width + 1, _BATCH_BYTES):
                yield number, data[start : start + _BATCH_BYTES + width - 1]

    for batch in batches(pieces(), lambda piece: len(piece[1]) + 100, _BATCH_BYTES):
        data = b"".join(piece for _, piece in batch)
        lengths = np.array([len(piece) for _, piece in batch])
        words = np.ndarray((len(data) - 7,), dtype="<u8", buffer=data, strides=(1,)).copy()  # 8 bytes from each place
        hashes = np.zeros(len(data) - width + 1, dtype=np.uint64)
        for offset in (*range(0, width - 8, 8), width - 8):
            hashes += words[offset : offset + len(hashes)]
            hashes *= _MIX
            hashes ^= hashes >> np.uint64(32)
        inside = np.ones(len(hashes), dtype=bool)
        inside[(np.cumsum(lengths)[:-1, None] - np.arange(1, width)).ravel()] = False
        yield np.array([number for number, _ in batch]), lengths - width + 1, hashes[inside]
