"""Scores quick enough to take many times during training."""

import math
from dataclasses import dataclass

import numpy as np

from ..base.model import LanguageModel, Window
from ..corpus.tokenized import TokenizedCorpus
from .score import encode_examples
from .windows import token_nll

QUICK_CHECK_BYTES = {"validation": 128_000, "train": 64_000}


@dataclass(frozen=True)
class QuickCheck:
    """A fixed sample of a split, scored in windows that do not overlap. It reads a little above the full score."""

    sequences: list[Window]
    bytes: int | None  # None where the tokenizer does not give the text back

    @classmethod
    def of(cls, data: TokenizedCorpus, split: str) -> "QuickCheck":
        """Empty if there is no such split."""
        examples = data.sample(split, QUICK_CHECK_BYTES[split]) if data.corpus.has(split) else []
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
