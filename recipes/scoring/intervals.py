"""95% intervals for pooled scores, from few documents of unequal length and few seeds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..base.model import Floats
from ..corpus.split import FEWEST_UNITS

Interval = tuple[float, float]


class Luck(NamedTuple):
    """How much a figure varies from seed to seed."""

    variance: float
    freedom: int  # degrees of it


def ratio_interval(nll: Floats, counts: Floats, lucks: Sequence[Luck] = (), comparisons: int = 1) -> Interval | None:
    """A jackknife-t interval for Σ nll / Σ counts over independent units (documents, or groups of them).

    `nll` is a mean over seeds, or a difference of such means, and `lucks` are the independent parts of the ratio's.
    The level is shared among `comparisons` (Bonferroni).
    """
    from scipy.special import stdtrit  # slow to import, and only a comparison needs it

    units = len(counts)
    if units < FEWEST_UNITS:
        return None
    left_out = (nll.sum() - nll) / (counts.sum() - counts)
    # Long documents carry most of the weight, which leaves fewer degrees of freedom than there are documents.
    effective_units = counts.sum() ** 2 / np.square(counts).sum()
    parts = [((units - 1) * left_out.var(), max(effective_units - 1, 1))]
    parts += lucks
    variance = sum(part for part, _ in parts)
    freedom = variance**2 / sum(part**2 / degrees for part, degrees in parts) if variance else 1  # Welch-Satterthwaite
    margin = stdtrit(freedom, 1 - 0.025 / comparisons) * np.sqrt(variance)
    middle = nll.sum() / counts.sum()
    return float(middle - margin), float(middle + margin)
