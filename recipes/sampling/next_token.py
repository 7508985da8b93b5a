"""What a model expects next, and for a count model, why."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...configs.errors import UserError
from ...tokenizer.view import token_text
from ..model import CountModel, LanguageModel
from .generate import context_tokens, prompt_ids

_OCCURRENCES = 3


def next_tokens(model: LanguageModel, context: str, top: int = 10) -> dict[str, Any]:
    """`candidates` is empty and `entropy_bits` None where the model has no estimate."""
    if top < 1:
        raise UserError("Ask for 1 candidate or more.")
    ids = prompt_ids(model, context)
    state = model.state(ids)
    distribution = state.distribution()
    view: dict[str, Any] = {"context": context_tokens(model, state.context), "entropy_bits": None, "candidates": []}
    if distribution is None:
        return view | {"reason": "No estimate: this context never occurs in the training text."}
    possible = distribution[distribution > 0]
    view["entropy_bits"] = abs(float(possible @ np.log2(possible)))
    best = np.argsort(-distribution, kind="stable")[: min(top, len(possible))].tolist()
    view["candidates"] = [
        {"token": token_text(model.tokenizer, token_id), "id": token_id, "probability": float(distribution[token_id])}
        for token_id in best
    ]
    if isinstance(model, CountModel):
        matched, counts = model.matches(ids)
        view |= {"matched": context_tokens(model, matched), "matches": int(counts.sum())}
        for candidate in view["candidates"]:
            candidate["count"] = int(counts[candidate["id"]])
            candidate["occurrences"] = [
                {"document": found.document, "before": model.tokenizer.decode(found.before).lstrip()}
                for found in model.occurrences(matched, candidate["id"], _OCCURRENCES)
            ]
    return view


def training_rows(model: LanguageModel) -> Iterator[dict[str, Any]]:
    if not isinstance(model, CountModel):
        raise UserError("Only a count model has rows. Make one with `lmlab ngram`.")
    return (
        {
            "document": row.document,
            "context": context_tokens(model, row.before),
            "target": token_text(model.tokenizer, row.token_id),
        }
        for row in model.rows()
    )
