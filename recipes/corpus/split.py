"""Assign documents to train, validation and test by a hash, so that a document's side hardly depends on the others."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .copies import Labels
from .shingles import Hashes

SPLITS = ("train", "validation", "test")
ENOUGH_UNITS = 20  # on a held-out side, for an interval that is narrow enough to decide by
FEWEST_UNITS = 5  # for any interval
MOST_HELD_OUT_BYTES = 5_000_000  # on each side
MOST_PARTS = 100
_ENOUGH_FOR_A_PART, _MOST_OF_A_PART = 20_000, 0.15  # bytes and a share, on each side

Sides = NDArray[np.int8]  # places in SPLITS


@dataclass(frozen=True)
class Quota:
    """What each held-out side should have."""

    share: float
    total_bytes: int

    def of_part(self, size: int) -> "Quota":
        """A small part gives a larger share, so that it can be scored by itself."""
        return Quota(max(self.bytes / self.total_bytes, min(_ENOUGH_FOR_A_PART / size, _MOST_OF_A_PART)), size)

    @property
    def bytes(self) -> float:
        return min(self.share * self.total_bytes, MOST_HELD_OUT_BYTES)

    @property
    def least(self) -> float:
        return 0.7 * self.bytes

    @property
    def most(self) -> float:
        return min(1.5 * self.bytes, MOST_HELD_OUT_BYTES)

    def units_of(self, size: float) -> int:
        """How many to ask for, if they are of about this size."""
        return next((count for count in (ENOUGH_UNITS, FEWEST_UNITS) if count * size <= self.most), 1)

    def cut_for(self, sizes: NDArray[np.int64]) -> tuple[float, float]:
        """Documents over the first size, in bytes, are to be cut into sections of the second or a little less."""
        # Under 256 bytes a section is a poor test, and worth it only where there would be no interval without.
        length = max(self.bytes / (1.25 * ENOUGH_UNITS), min(256, self.bytes / (1.25 * FEWEST_UNITS)), 64)
        fitting = sizes[sizes <= self.bytes / 2]
        has_enough = len(fitting) and self.units_of(float(fitting.mean())) == ENOUGH_UNITS
        return (self.bytes / 2 if has_enough else 1.25 * length), length


def assign(
    units: Labels,
    keys: Hashes,
    sizes: NDArray[np.int64],
    held_out: Sequence[str],
    quota: Quota,
    pinned: NDArray[np.bool_],
    exactly: bool,
) -> Sides | None:
    """Return each document's place in SPLITS, or None where there are too few units to fill them.

    Documents of one unit stay together, and the least of their keys decides where. `pinned` ones stay in train.
    With `exactly`, a side that the hash leaves far from its quota is put right.
    """
    names, units = np.unique(units, return_inverse=True)
    unit_keys = np.full(len(names), np.iinfo(np.uint64).max, dtype=np.uint64)
    np.minimum.at(unit_keys, units, keys)
    draws = (unit_keys % np.uint64(2**32)) / 2**32  # the low bits, which taking the least has not biased
    unit_sizes = np.bincount(units, weights=sizes).astype(float)
    draws[unit_sizes > sizes.sum() / 2] = -1  # most of the text is never held out
    draws[units[pinned]] = -1
    if len(names) <= len(held_out) or np.sum(draws >= 0) < len(held_out):
        return None
    sides = np.zeros(len(names), dtype=np.int8)
    share, wanted = quota.bytes / quota.total_bytes if exactly else quota.share, list(map(SPLITS.index, held_out))
    for side in wanted:
        sides[(draws >= 1 - side * share) & (draws < 1 - (side - 1) * share)] = side
    for side in wanted if exactly else ():
        _meet_quota(side, sides, draws, unit_sizes, quota)
    for side in (0, *wanted):
        if not np.any(sides == side):  # a tiny corpus: move the one unit that came nearest
            spare = np.flatnonzero((np.bincount(sides)[sides] > 1) & ((draws >= 0) | (side == 0)))
            if not len(spare):
                spare = np.flatnonzero((sides == 0) & (draws >= 0))
            sides[spare[np.argmax(draws[spare]) if side else np.argmin(draws[spare])]] = side
    return sides[units]


def assign_by_stratum(
    strata: Labels,
    units: Labels,
    keys: Hashes,
    sizes: NDArray[np.int64],
    held_out: Sequence[str],
    quotas: Sequence[Quota],
    pinned: NDArray[np.bool_],
    exactly: bool,
) -> Sides | None:
    """`assign` within each stratum. A unit that lies in several goes with that of its first document."""
    _, first, unit_of = np.unique(units, return_index=True, return_inverse=True)
    sides = np.zeros(len(units), dtype=np.int8)
    for stratum in np.unique(homes := strata[first][unit_of]):
        own = homes == stratum
        found = assign(units[own], keys[own], sizes[own], held_out, quotas[stratum], pinned[own], exactly)
        sides[own] = 0 if found is None else found
    return sides if sides.any() else None


def _meet_quota(side: int, sides: Sides, draws: NDArray[np.float64], sizes: NDArray[np.float64], quota: Quota) -> None:
    """Go through the side's own units, then train's from the nearest on, and take those that fit until it is met."""
    free = sizes[(draws >= 0) & (sizes <= quota.most)]
    if not len(free):
        return
    small, own = float(np.quantile(free, 0.25)), np.flatnonzero(sides == side)
    wanted = quota.units_of(float(min(np.median(free), free.mean())))
    if len(own) >= wanted and quota.least <= sizes[own].sum() <= quota.most:
        return
    others = np.flatnonzero((sides == 0) & (draws >= 0))
    order = np.concatenate([some[np.argsort(-draws[some], kind="stable")] for some in (own, others)])
    sides[own], count, held = 0, 0, 0.0
    for place, unit in enumerate(order):
        if count >= wanted and held >= (quota.least if place >= len(own) else quota.most - small):
            return
        if held + sizes[unit] + max(wanted - count - 1, 0) * small <= quota.most:
            sides[unit], count, held = side, count + 1, held + sizes[unit]
