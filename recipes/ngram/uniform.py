"""The model that knows nothing: every token of the vocabulary is equally likely."""

from collections.abc import Sequence

import numpy as np

from lmlab.tokenizer.codec import Tokenizer

from ..base.model import Floats, Sampling, Window


class UniformModel:
    """It has no context to keep, so it is its own decoding state."""

    context_tokens: int | None = None
    sampling = Sampling()
    context: Sequence[int] = ()

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer, self.start_id = tokenizer, tokenizer.end_id

    def log_probabilities(self, windows: Sequence[Window]) -> Floats:
        return np.full(sum(window.scored for window in windows), -np.log(self.tokenizer.size))

    def state(self, ids: Sequence[int]) -> "UniformModel":
        return self

    def distribution(self) -> Floats:
        return np.full(self.tokenizer.size, 1 / self.tokenizer.size)

    def advance(self, token_id: int) -> None:
        pass
