"""What a model expects next, and for a count model, why."""

from collections.abc import Iterator

import numpy as np

from lmlab.configs.errors import UserError
from lmlab.configs.record import Record
from lmlab.tokenizer.view import token_text

from ..base.model import CountModel, LanguageModel
from .generate import context_tokens, prompt_ids

_OCCURRENCES = 3


class Source(Record):
    document: str
    before: str


class Candidate(Record):
    token: str
    id: int
    probability: float
    count: int | None = None
    occurrences: list[Source] | None = None


class NextTokens(Record):
    context: list[str]
    entropy_bits: float | None
    candidates: list[Candidate]  # empty where the model has no estimate
    reason: str | None = None
    matched: list[str] | None = None  # the part of the context that a count model's counts were taken after
    matches: int | None = None


class TrainingRow(Record):
    document: str
    context: list[str]
    target: str


def next_tokens(model: LanguageModel, context: str, top: int = 10) -> NextTokens:
    if top < 1:
        raise UserError("Ask for 1 candidate or more.")
    ids, tokenizer = prompt_ids(model, context), model.tokenizer
    state = model.state(ids)
    view = NextTokens(context=context_tokens(model, state.context), entropy_bits=None, candidates=[])
    if (chances := state.distribution()) is None:
        return view.but(reason="No estimate: this context never occurs in the training text.")
    possible = chances[chances > 0]
    view.entropy_bits = abs(float(possible @ np.log2(possible)))
    best = np.argsort(-chances, kind="stable")[: min(top, len(possible))].tolist()
    view.candidates = [Candidate(token=token_text(tokenizer, n), id=n, probability=float(chances[n])) for n in best]
    if isinstance(model, CountModel):
        matched, counts = model.matches(ids)
        view.matched, view.matches = context_tokens(model, matched), int(counts.sum())
        for candidate in view.candidates:
            candidate.count = int(counts[candidate.id])
            candidate.occurrences = [
                Source(document=found.document, before=tokenizer.decode(found.before).lstrip())
                for found in model.occurrences(matched, candidate.id, _OCCURRENCES)
            ]
    return view


def training_rows(model: LanguageModel) -> Iterator[TrainingRow]:
    if not isinstance(model, CountModel):
        raise UserError("Only a count model has rows. Make one with `lmlab ngram`.")
    return (
        TrainingRow(document=name, context=context_tokens(model, before), target=token_text(model.tokenizer, target))
        for name, before, target in model.rows()
    )
