"""The sampled softmax: a step looks at its own tokens and a sample of the others, whatever the vocabulary's size.

The correction of the logits is that of TensorFlow's sampled_softmax_loss, which credits Jean and others, 2014.
"""

import numpy as np
from numpy.typing import NDArray

from ..base.model import IGNORED
from .rows import Table

FEWEST_DRAWS = 128  # a rare batch has so many tokens of its own that these go over the size


class TokenSampler:
    def __init__(self, counts: NDArray[np.int64], size: int, seed: int) -> None:
        self._odds, self._size, self._seed = np.sqrt(counts), size, seed

    def sample(self, step: int, inputs: Table, targets: Table) -> tuple[Table, Table, Table, NDArray[np.float32]]:
        """Return inputs and targets as places among the chosen tokens, those tokens, and a bias for their logits.

        The bias is minus the log of how often a token is drawn on average, so the softmax's sum is right on average.
        """
        own, odds = np.union1d(inputs, targets[targets != IGNORED]), self._odds.copy()
        if len(odds) <= max(self._size, len(own) + FEWEST_DRAWS):
            return inputs, targets, np.arange(len(odds)), np.zeros(len(odds), dtype=np.float32)
        odds[own] = 0
        # Draws at even distances along the summed odds vary less than independent ones.
        ends, draws = odds.cumsum(), max(self._size - len(own), FEWEST_DRAWS)
        marks = (np.arange(draws) + np.random.default_rng([self._seed, step, 1]).random()) * (ends[-1] / draws)
        drawn = np.searchsorted(ends[:-1], marks, "right")
        bias = np.concatenate([np.zeros(len(own)), -np.log(odds[drawn] * (draws / ends[-1]))]).astype(np.float32)
        places = np.where(targets == IGNORED, IGNORED, np.searchsorted(own, targets))
        return np.searchsorted(own, inputs), places, np.concatenate([own, drawn]), bias
