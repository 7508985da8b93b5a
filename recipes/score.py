"""The recipe that puts existing models on one scale."""

import os
from collections.abc import Sequence
from pathlib import Path

from lmlab.configs.errors import UserError
from lmlab.configs.schema import CorpusSettings
from lmlab.tokenizer.codec import Tokenizer
from lmlab.tokenizer.load import load_tokenizer
from lmlab.tokenizer.spans import batches
from lmlab.tokenizer.spec import parse_spec

from .corpus.documents import Document
from .corpus.leaks import Overlap, overlap
from .intake import Arguments, CorpusArgument
from .load import (
    ModelArgument,
    TokenizerArgument,
    as_reference,
    existing_tokenizer,
    get_tokenizer,
    load_model,
    locate,
    tokenizer_name,
)
from .progress import listener
from .report.notebook import Shown
from .report.pages import part
from .report.summaries import parts_table
from .report.table import Table
from .report.tables import score_table
from .runs.origins import Origin
from .scoring.pool import Score
from .scoring.ranking import Entry, Judge, RankedScore
from .scoring.score import score_examples
from .stages.unseen import Text, choose_pairs, choose_text

_READING = CorpusSettings.model_fields.keys() - {"split"}


class ModelScore(Score):
    model: str
    scored: str  # which text
    reference: str | None  # its fingerprint
    parts: dict[str, RankedScore] | None = None
    overlap: Overlap | None = None  # with the model's training text, where this is another corpus
    overlap_unknown: bool | None = None  # that text has moved or changed


def score(
    *models: ModelArgument,
    corpus: CorpusArgument = None,
    pairs: str | Path | None = None,
    split: str | None = None,
    by: str | None = None,
    reference: TokenizerArgument | None = None,
    stride: int | None = None,
    device: str = "auto",
    documents: str | None = None,
    text_field: str | Sequence[str] | None = None,
    files: str | Sequence[str] | None = None,
    ignore: bool | None = None,
    group_by: str | None = None,
    encoding: str | None = None,
    limit: int | None = None,
    held_out: float | None = None,
) -> list[ModelScore]:
    """Score each model on the same text, against the same reference. The options are those of `lmlab score`.

    Args:
        models: Results, run folders, model folders, local hub ids or Hugging Face ids.
        corpus: Default: the text that an lmlab model was trained on.
        pairs: Score only the continuations in this file.
        split: "train", "validation", "test" or "all". Default: test, less any text that a model has seen.
        by: A field, "file" or "folder". Each of its values is scored by itself too, in `parts`.
        reference: The tokenizer that counts the text. Default: the first lmlab model's.
    """
    reading = {name: value for name, value in locals().items() if name in _READING and value is not None}
    if not models or (pairs and (corpus is not None or split not in (None, "all"))):
        raise UserError("Name one model or more, and either --corpus or --pairs.")
    places = [locate(model) for model in models]
    origins = [Origin.of(place) for place in places]
    ours = [origin for origin in origins if origin]
    if pairs:
        text = choose_pairs(ours, Path(pairs).expanduser(), split, reading)
    else:
        text = choose_text(ours, Arguments(reading | {"corpus": corpus}), split)
    counter = _choose_reference(None if reference is None else tokenizer_name(reference), places, ours, text)
    scores, entries = [], []
    for given, place, origin in zip(models, places, origins, strict=True):
        name, model = os.fspath(given), load_model(place, device)
        with listener().task(f"Scoring {name}", text.bytes) as advance:
            scored = score_examples(model, text.examples(), counter, stride, advance)
        fingerprint = counter.fingerprint if counter else None
        found = ModelScore(model=name, scored=text.description, reference=fingerprint, **scored.pooled())
        if origin and origin.fingerprint != (text.corpus and text.corpus.fingerprint):
            whole = [Document(example.id, example.prompt + example.text) for example in text.given()]
            found.overlap = overlap(whole, origin.corpus.texts("train")) if origin.corpus else None
            found.overlap_unknown = None if found.overlap else True
        scores.append(found)
        entries += [(found, Entry([scored]))] if found.reference_perplexity else []
    if entries:
        for (found, _), parts in zip(
            entries, Judge(rivals=len(entries)).rank_parts([e for _, e in entries]), strict=True
        ):
            found.parts = parts or None
    return Shown(scores, lambda: "".join(part("table", table) for table in score_tables(scores, by)))


def score_tables(scores: Sequence[ModelScore], by: str | None) -> list[Table]:
    parts = {found.model: found.parts for found in scores if found.parts}
    whole = score_table([(found.model, found) for found in scores])
    return [whole, *([parts_table(by or "part", parts)] if parts else [])]


def _choose_reference(
    name: str | None, places: Sequence[Path | str], ours: Sequence[Origin], text: Text
) -> Tokenizer | None:
    opening = next(batches((example.prompt + example.text for example in text.examples()), len, 1_000_000))
    if not name:
        saved = [origin.model / "reference" for origin in ours if (origin.model / "reference").is_dir()]
        return next((found for found in map(load_tokenizer, [*saved, *places]) if found.is_lossless_on(opening)), None)
    if not parse_spec(name):
        return as_reference(existing_tokenizer(name), name, opening)
    if not (corpus := next(filter(None, (origin.corpus for origin in ours)), text.corpus)):
        raise UserError(f"There is no text to train the reference {name} on. Name a tokenizer's folder or hub id.")
    return as_reference(get_tokenizer(name, corpus), name, opening)
