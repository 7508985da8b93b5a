"""Assign documents to train, validation and test by a hash, so that no document's side depends on the others."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .copies import Labels
from .shingles import Hashes

SPLITS = ("train", "validation", "test")
HELD_OUT_SHARE = 0.05


def assign(units: Labels, keys: Hashes, sizes: NDArray[np.int64], held_out: Sequence[str]) -> NDArray[np.int8] | None:
    """Return each document's place in SPLITS, or None where there are too few units to fill them.

    Documents of one unit stay together, and the least of their keys decides where.
    """
    names, units = np.unique(units, return_inverse=True)
    if len(names) <= len(held_out):
        return None
    unit_keys = np.full(len(names), np.iinfo(np.uint64).max, dtype=np.uint64)
    np.minimum.at(unit_keys, units, keys)
    draws = (unit_keys % np.uint64(2**32)) / 2**32  # the low bits, which taking the least has not biased
    unit_sizes = np.bincount(units, weights=sizes)
    draws[unit_sizes > sizes.sum() / 2] = -1  # most of the text is never held out
    sides = np.zeros(len(names), dtype=np.int8)
    for name in held_out:
        side = SPLITS.index(name)
        sides[(draws >= 1 - side * HELD_OUT_SHARE) & (draws < 1 - (side - 1) * HELD_OUT_SHARE)] = side
    for side in (0, *map(SPLITS.index, held_out)):
        if not np.any(sides == side):  # a tiny corpus: move the one unit that came nearest
            spare = np.flatnonzero(np.bincount(sides)[sides] > 1)
            sides[spare[np.argmax(draws[spare]) if side else np.argmin(draws[spare])]] = side
    return sides[units]
