"""Score documents or pairs under any model."""

import itertools
import operator
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from lmlab.tokenizer.codec import Ids, Tokenizer
from lmlab.tokenizer.spans import batches

from ..base.model import LanguageModel, Window
from ..corpus.examples import Example
from ..progress import Advance
from .pool import Score, pool
from .windows import token_nll


@dataclass(frozen=True)
class Scored:
    """`columns` holds the arguments of `pool`, with one value for each example."""

    ids: list[str]
    groups: list[str]
    columns: dict[str, list[Any]]
    parts: list[str] = field(default_factory=list)

    def pooled(self) -> Score:
        return pool(**self.columns)

    def of_part(self, name: str) -> "Scored":
        own = [part == name for part in self.parts]
        ids, groups, *columns = (
            list(itertools.compress(values, own)) for values in (self.ids, self.groups, *self.columns.values())
        )
        return Scored(ids, groups, dict(zip(self.columns, columns, strict=True)))


def encode_examples(tokenizer: Tokenizer, start_id: int, examples: Sequence[Example]) -> list[Window]:
    """Prompt and text are encoded together, as a model meets them in running text."""
    start, end = np.array([start_id]), np.array([tokenizer.end_id])
    encoded = tokenizer.encode_all(example.prompt + example.text for example in examples)
    windows = []
    for example, ids in zip(examples, encoded, strict=True):
        count, given = _covering(tokenizer, example, ids) if example.prompt else (len(ids), b"")
        windows.append(Window(np.concatenate([start, ids, end[: example.ends]]), count + example.ends, given))
    return windows


def _spelled(tokenizer: Tokenizer, example: Example) -> bytes:
    """The example's text, as the tokenizer's pieces have it after the prompt."""
    if not tokenizer.marks_case:
        return example.text.encode()
    whole = tokenizer.marked(example.prompt + example.text)
    shared = itertools.takewhile(bool, map(operator.eq, whole, tokenizer.marked(example.prompt)))
    return whole[len(list(shared)) :].encode()


def _covering(tokenizer: Tokenizer, example: Example, ids: Ids) -> tuple[int, bytes]:
    """How many of the last ids spell the example's text, and what the first of them holds of its prompt."""
    text, pieces = _spelled(tokenizer, example), [tokenizer.pieces[token_id] for token_id in ids.tolist()]
    count = int(np.searchsorted(np.cumsum([len(piece) for piece in reversed(pieces)]), len(text))) + 1
    spelled = b"".join(pieces[-count:])
    if not tokenizer.lossy and spelled.endswith(text):
        return count, spelled.removesuffix(text)
    # The tokenizer changes the text. All that the prompt alone does not give is scored.
    shared = itertools.takewhile(bool, map(operator.eq, ids, tokenizer.encode(example.prompt)))
    return len(ids) - len(list(shared)), b""


def is_lossless(tokenizer: Tokenizer, example: Example, window: Window) -> bool:
    """Whether the scored ids spell the scored text."""
    ids = window.ids[len(window.ids) - window.scored : len(window.ids) - example.ends]
    if not example.prompt or tokenizer.lossy:
        return tokenizer.round_trips(example.text, ids)
    return b"".join(tokenizer.pieces[token_id] for token_id in ids.tolist()) == window.given + _spelled(
        tokenizer, example
    )


def score_examples(
    model: LanguageModel,
    examples: Iterable[Example],
    reference: Tokenizer | None,
    stride: int | None = None,
    advance: Advance | None = None,
) -> Scored:
    """With no `reference`, the model's own tokenizer stands in. `advance` is told of the bytes done."""
    tokenizer = model.tokenizer
    ids, groups, parts, columns = [], [], [], defaultdict[str, list[Any]](list)
    at_once = 50_000 if model.context_tokens else 1_000_000  # characters: a network is slow enough to want a bar
    for batch in batches(examples, lambda example: len(example.text) + len(example.prompt), at_once):
        sequences = encode_examples(tokenizer, model.start_id, batch)
        counted = sequences if reference is None or tokenizer.lossy else encode_examples(reference, 0, batch)
        sizes = [len(example.text.encode()) for example in batch]
        ids += [example.id for example in batch]
        groups += [example.group for example in batch]
        parts += [example.part for example in batch]
        columns["nll"] += [_total(nll) for nll in token_nll(model, sequences, stride)]
        columns["tokens"] += [sequence.scored for sequence in sequences]
        columns["reference_tokens"] += [sequence.scored for sequence in counted]
        columns["bytes"] += sizes
        columns["characters"] += [len(example.text) for example in batch]
        columns["lossless"] += [is_lossless(tokenizer, *pair) for pair in zip(batch, sequences, strict=True)]
        if advance:
            advance(sum(sizes), "")
    if np.inf in columns["nll"]:  # one impossible token settles the matter, whatever has no estimate
        columns["nll"] = np.nan_to_num(columns["nll"], nan=np.inf, posinf=np.inf).tolist()
    return Scored(ids, groups, dict(columns), parts if any(parts) else [])


def _total(nll: Any) -> float:
    total = float(nll.sum())
    return np.inf if total != total and np.inf in nll else total
