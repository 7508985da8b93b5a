"""Find exact and near copies with MinHash, in time linear in the text."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
import xxhash
from numpy.typing import NDArray
from rensa import RMinHash

from .shingles import Hashes, folded, shingles

Labels = NDArray[np.int64]  # documents with equal labels belong together

# Changing one word in twenty leaves a similarity of 0.6 or more; unrelated documents stay under 0.2.
SIMILARITY = 0.42
_SHINGLE_WIDTH = 12
_PERMUTATIONS = 126
_BAND = 3  # a pair at 0.6 shares none of the 42 bands once in 27,000 times; one at 0.75, never in practice
_OVERLAP = 0.1
_PASSAGE_WIDTH = 32
_MOST_PASSAGES = 2_000_000  # of more text than this, the same share of passages is looked at in each text


def label_copies(texts: Iterable[str], content: Hashes, only_equal: NDArray[np.bool_], scratch: Path) -> Labels:
    """`content` has one hash for each text. It breaks ties, so that the order of the texts does not matter.

    A text marked in `only_equal` is a copy only of those that equal it but for white space and letter case.
    """
    keys, compared = content.copy(), np.flatnonzero(~only_equal)

    def to_compare() -> Iterator[str]:
        for number, (text, is_marked) in enumerate(zip(texts, only_equal.tolist(), strict=True)):
            if is_marked:
                keys[number] = xxhash.xxh3_64_intdigest(folded(text))
            else:
                yield text

    with tempfile.TemporaryFile(dir=scratch) as file:
        _write_signatures(to_compare(), file)
        labels = np.unique(keys, return_inverse=True)[1]
        if not len(compared):
            return labels
        signatures = np.asarray(np.memmap(file, dtype=np.uint32, mode="r", shape=(len(compared), _PERMUTATIONS)))
        by_content = np.argsort(content[compared])
        for start in range(0, _PERMUTATIONS, _BAND):
            left, right = _candidates(signatures[:, start : start + _BAND], by_content)
            apart = labels[compared[left]] != labels[compared[right]]
            left, right = left[apart], right[apart]
            alike = np.zeros(len(left), dtype=bool)
            for first in range(0, len(left), 10_000):
                some = slice(first, first + 10_000)
                alike[some] = (signatures[left[some]] == signatures[right[some]]).mean(axis=1) >= SIMILARITY
            labels = joined(labels, compared[left[alike]], compared[right[alike]])
    return labels


def _write_signatures(texts: Iterable[str], file: IO[bytes]) -> None:
    """With plain writes: on a full disk, a write through a map kills the process."""
    numbers, rows = np.zeros(0, dtype=np.int64), np.zeros((0, _PERMUTATIONS), dtype=np.uint32)
    for new_numbers, sizes, hashes in shingles(texts, _SHINGLE_WIDTH):
        offsets = np.cumulative_sum(sizes, include_initial=True).astype(np.uint64)
        new_rows = RMinHash.digest_matrix_from_flat_token_hashes(hashes, offsets, _PERMUTATIONS, 0).to_rows()
        # A long text has several rows, and the last of a batch may go on in the next.
        numbers = np.append(numbers[-1:], new_numbers)
        rows = np.concatenate([rows[-1:], np.array(new_rows, dtype=np.uint32)])
        rows = np.minimum.reduceat(rows, np.unique(numbers, return_index=True)[1])
        file.write(rows[:-1].tobytes())
    file.write(rows[-1:].tobytes())
    file.flush()


def _candidates(band: NDArray[np.uint32], by_content: Labels) -> tuple[Labels, Labels]:
    """Pair each document with the next few that have the same values in this band."""
    keys = (band.astype(np.uint64) @ np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 1], dtype=np.uint64))[by_content]
    rank = np.argsort(keys, kind="stable")
    keys, order = keys[rank], by_content[rank]
    pairs = [order[np.flatnonzero(keys[:-gap] == keys[gap:])[:, None] + np.array([0, gap])] for gap in (1, 2, 3)]
    left, right = np.concatenate(pairs).T
    return left, right


def join_overlapping(labels: Labels, texts: Iterable[str], size: int) -> Labels:
    """Also join texts of which one holds a good part of the other. `size` is that of all the texts together.

    Where two editions of a book are cut in different places, their sections overlap without being near copies.
    """
    highest, parts = np.iinfo(np.uint64).max // (size // _MOST_PASSAGES + 1), []
    for numbers, sizes, hashes in shingles(texts, _PASSAGE_WIDTH):
        chosen = hashes <= highest
        parts.append((np.repeat(numbers, sizes)[chosen], hashes[chosen]))
    owners, hashes = (np.concatenate(column) for column in zip(*parts, strict=True))
    order, passages = np.argsort(hashes, kind="stable"), np.bincount(owners)
    owners, hashes = owners[order], hashes[order]
    shared = (hashes[1:] == hashes[:-1]) & (owners[1:] != owners[:-1])
    pairs, counts = np.unique(owners[:-1][shared] * len(labels) + owners[1:][shared], return_counts=True)
    left, right = np.divmod(pairs, len(labels))
    enough = counts > _OVERLAP * np.minimum(passages[left], passages[right])
    return joined(labels, left[enough], right[enough])


def joined(labels: Labels, left: Labels, right: Labels) -> Labels:
    """Give one label to documents left[i] and right[i], and to all that belonged with either."""
    if not len(left):
        return labels
    from scipy.sparse import coo_array, csgraph

    links = coo_array((np.ones(len(left), dtype=bool), (labels[left], labels[right])), shape=(len(labels),) * 2)
    return np.asarray(csgraph.connected_components(links, directed=False)[1], dtype=np.int64)[labels]
