"""Slide a model's context over long text, so that every token is scored exactly once."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from lmlab.configs.errors import UserError

from ..base.model import Floats, LanguageModel, Window


def resolve_stride(context_tokens: int | None, stride: int | None) -> int | None:
    if context_tokens is None:
        return None
    if stride is not None and not 1 <= stride <= context_tokens:
        raise UserError(f"The stride must be from 1 to the model's context of {context_tokens} tokens, not {stride}.")
    return stride or max(context_tokens // 2, 1)


def slide(whole: Window, context_tokens: int, stride: int) -> Iterator[Window]:
    """Each window scores the next `stride` tokens (the first: all that fit) and reaches back as far as it can."""
    done = len(whole.ids) - whole.scored
    while done < len(whole.ids):
        stop = min(len(whole.ids), max(context_tokens + 1, done + stride))
        yield Window(whole.ids[max(stop - context_tokens - 1, 0) : stop], stop - done)
        done = stop


def token_nll(model: LanguageModel, sequences: Sequence[Window], stride: int | None = None) -> list[Floats]:
    """The cost in nats of each scored token of each sequence, however long."""
    windows = sequences
    if model.context_tokens and (stride := resolve_stride(model.context_tokens, stride)):
        windows = [window for sequence in sequences for window in slide(sequence, model.context_tokens, stride)]
    costs = np.split(-model.log_probabilities(windows), np.cumsum([sequence.scored for sequence in sequences])[:-1])
    for sequence, nll in zip(sequences, costs, strict=True):
        if sequence.given:
            nll[0] = _cost_of_the_rest(model, sequence)
    return costs


def _cost_of_the_rest(model: LanguageModel, sequence: Window) -> float:
    """A token that begins in the prompt is chosen among those that begin so, and the prompt's bytes cost nothing."""
    first = len(sequence.ids) - sequence.scored
    distribution = model.state(sequence.ids[:first].tolist()).distribution()
    if distribution is None:
        return math.nan
    own = distribution[sequence.ids[first]]
    possible = distribution[[piece.startswith(sequence.given) for piece in model.tokenizer.pieces]].sum()
    return -math.log(own / possible) if own else math.inf
