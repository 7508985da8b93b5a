"""N-gram counts as sorted arrays: one level for each length, each n-gram pointing to its prefix on the level below."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lmlab.tokenizer.codec import Ids

Indices = NDArray[np.integer]  # of n-grams on one level; ABSENT where there is none
ABSENT = -1
BYTES_PER_NGRAM = 40  # at the peak of counting and smoothing


@dataclass(frozen=True)
class Level:
    """The marker's id stands for the start where it opens an n-gram, and for the end where it closes one."""

    keys: NDArray[np.int64]  # sorted: the prefix's index × vocabulary + the last id
    counts: Indices
    suffixes: Indices  # the n-gram without its first id, on the level below
    vocabulary: int

    @property
    def prefixes(self) -> Indices:
        return self.keys // self.vocabulary

    def find(self, prefixes: Indices, ids: Ids) -> Indices:
        wanted = prefixes.astype(np.int64) * self.vocabulary + ids  # negative where the prefix is absent
        found = np.full(len(wanted), ABSENT)
        asked = np.flatnonzero(wanted >= 0)
        if len(self.keys):
            asked = asked[np.argsort(wanted[asked])]  # a search in order stays in the processor's cache
            places = np.searchsorted(self.keys, wanted[asked]).clip(max=len(self.keys) - 1)
            found[asked] = np.where(self.keys[places] == wanted[asked], places, ABSENT)
        return found


def count_levels(ids: Ids, marker: int, vocabulary: int) -> Iterator[Level]:
    """Yield the counts of 1-grams, 2-grams and so on without end, of a stream with a marker around each document."""
    yield Level(
        np.arange(vocabulary), np.bincount(ids[1:], minlength=vocabulary), np.zeros(vocabulary, int), vocabulary
    )
    ending_at = ids.astype(np.int32)  # the n-gram that ends at each place
    places = np.arange(1, len(ids), dtype=np.int32)  # where one of the next length ends
    while True:
        keys, order = _sorted(ending_at[places - 1].astype(np.int64) * vocabulary + ids[places])
        new = np.ones(len(keys), dtype=bool)
        new[1:] = keys[1:] != keys[:-1]
        firsts, ordered_places = np.flatnonzero(new), places[order]
        counts = np.diff(firsts, append=len(keys)).astype(np.int32)
        yield Level(keys[firsts], counts, ending_at[ordered_places[firsts]], vocabulary)
        ending_at[ordered_places] = np.cumsum(new, dtype=np.int32) - 1
        places = places[ids[places] != marker] + 1


def _sorted(keys: NDArray[np.int64]) -> tuple[NDArray[np.int64], Indices]:
    """The keys in order, and where each came from."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        order = np.argsort(keys)
        return keys[order], order
    # Sorting values is several times faster than argsort, so each key carries its place in its low bits.
    keys <<= bits
    keys |= np.arange(len(keys), dtype=np.int32)
    keys.sort()
    places = (keys & (1 << bits) - 1).astype(np.int32)
    keys >>= bits
    return keys, places
