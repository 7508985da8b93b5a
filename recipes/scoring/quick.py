"""Scores quick enough to take many times during training."""

import math
from dataclasses import dataclass

import numpy as np

from ..base.model import LanguageModel, Window
from ..corpus.tokenized import TokenizedCorpus
from .score import encode_examples
from .windows import token_nll

QUICK_CHECK_BYTES = {"validation": 48_000, "train": 24_000}
_LONG_CHECK_BYTES = 128_000


@dataclass(frozen=True)
class QuickCheck:
    """A fixed sample of a split, scored in windows that do not overlap. It reads a little above the full score."""

    sequences: list[Window]
    bytes: int | None  # None where the tokenizer does not give the text back

    @classmethod
    def of(cls, data: TokenizedCorpus, split: str, is_long: bool = False) -> "QuickCheck":
        """Empty if there is no such split."""
        is_long |= split == "validation" and data.corpus.summary.rules == 1  # an earlier run's checks must compare
        size = _LONG_CHECK_BYTES if is_long else QUICK_CHECK_BYTES[split]
        examples = data.sample(split, size) if data.corpus.has(split) else []
        sequences = encode_examples(data.tokenizer, data.tokenizer.end_id, examples)
        is_exact = data.tokenizer.is_lossless_on(example.prompt + example.text for example in examples)
        return cls(sequences, sum(len(example.text.encode()) for example in examples) if is_exact else None)

    def run(self, model: LanguageModel) -> tuple[float | None, float | None]:
        """The NLL and the bits per byte, or None for one that cannot be given."""
        if not self.sequences:
            return None, None
        nll = float(np.concatenate(token_nll(model, self.sequences, model.context_tokens)).sum())
        if not np.isfinite(nll):
            return None, None
        return nll, self.bytes and nll / math.log(2) / self.bytes


def order_sample(data: TokenizedCorpus) -> list[Window]:
    """What a count model's order is chosen on."""
    return QuickCheck.of(data, "validation", is_long=True).sequences
