"""Score documents or pairs under any model."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...tokenizer.codec import Tokenizer
from ...tokenizer.spans import batches
from ..corpus.examples import Example
from ..model import LanguageModel, Window
from ..progress import Advance
from .pool import Score, pool
from .windows import token_nll


@dataclass(frozen=True)
class Scored:
    """`columns` holds the arguments of `pool`, with one value for each example."""

    ids: list[str]
    groups: list[str]
    columns: dict[str, list[Any]]

    def pooled(self, pooling: Callable[..., Score] = pool) -> Score:
        return pooling(**self.columns)


def encode_examples(tokenizer: Tokenizer, start_id: int, examples: Sequence[Example]) -> list[Window]:
    """Prompt and text are encoded apart, so that every tokenizer is charged for the same bytes."""
    prompts = list(dict.fromkeys(example.prompt for example in examples))
    openings = {
        prompt: np.append(start_id, ids) for prompt, ids in zip(prompts, tokenizer.encode_all(prompts), strict=True)
    }
    end = np.array([tokenizer.end_id])
    return [
        Window(np.concatenate([openings[example.prompt], ids, end[: example.ends]]), len(ids) + example.ends)
        for example, ids in zip(examples, tokenizer.encode_all(example.text for example in examples), strict=True)
    ]


def score_examples(
    model: LanguageModel,
    examples: Iterable[Example],
    reference: Tokenizer | None,
    stride: int | None = None,
    advance: Advance | None = None,
) -> Scored:
    """With no `reference`, the model's own tokenizer stands in. `advance` is told of the bytes done."""
    tokenizer = model.tokenizer
    ids, groups, columns = [], [], defaultdict[str, list[Any]](list)
    at_once = 50_000 if model.context_tokens else 1_000_000  # characters: a network is slow enough to want a bar
    for batch in batches(examples, lambda example: len(example.text) + len(example.prompt), at_once):
        sequences = encode_examples(tokenizer, model.start_id, batch)
        counted = sequences if reference is None or tokenizer.lossy else encode_examples(reference, 0, batch)
        sizes = [len(example.text.encode()) for example in batch]
        ids += [example.id for example in batch]
        groups += [example.group for example in batch]
        columns["nll"] += [_total(nll) for nll in token_nll(model, sequences, stride)]
        columns["tokens"] += [sequence.scored for sequence in sequences]
        columns["reference_tokens"] += [sequence.scored for sequence in counted]
        columns["bytes"] += sizes
        columns["characters"] += [len(example.text) for example in batch]
        columns["lossless"] += [
            tokenizer.round_trips(
                example.text, window.ids[len(window.ids) - window.scored : len(window.ids) - example.ends]
            )
            for example, window in zip(batch, sequences, strict=True)
        ]
        if advance:
            advance(sum(sizes), "")
    if np.inf in columns["nll"]:  # one impossible token settles the matter, whatever has no estimate
        columns["nll"] = np.nan_to_num(columns["nll"], nan=np.inf, posinf=np.inf).tolist()
    return Scored(ids, groups, dict(columns))


def _total(nll: Any) -> float:
    total = float(nll.sum())
    return np.inf if total != total and np.inf in nll else total
