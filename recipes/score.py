"""The recipe that puts existing models on one scale."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..configs.errors import UserError
from ..configs.schema import CorpusSettings
from ..tokenizer.codec import Tokenizer
from ..tokenizer.load import load_tokenizer
from .corpus.corpus import Corpus, load_corpus
from .corpus.documents import Document
from .corpus.examples import Example, read_pairs, whole
from .corpus.leaks import overlap
from .corpus.sources import Texts, open_source
from .intake import CorpusArgument, read_arguments
from .load import as_own_corpus, as_reference, existing_tokenizer, load_model, locate, training_corpus
from .progress import listener
from .runs import read_result
from .scoring.score import score_examples


@dataclass(frozen=True)
class _Text:
    description: str
    bytes: int
    examples: Callable[[], Iterable[Example]]
    fingerprint: str | None = None  # of the corpus that it is part of


def score(
    *models: str | Path,
    corpus: CorpusArgument = None,
    pairs: str | Path | None = None,
    split: str | None = None,
    reference: str | None = None,
    stride: int | None = None,
    reading: dict[str, Any] | None = None,
) -> list[dict[str, Any]]:
    """One score for each model, all on the same text and against the same reference.

    `reading` holds the options for reading the corpus, such as `{"documents": "line"}`.
    """
    if not models or (pairs and (corpus is not None or split)):
        raise UserError("Name one model or more, and either --corpus or --pairs.")
    places = [locate(model) for model in models]
    ours = [place for place in places if isinstance(place, Path) and read_result(place)]
    reading = {key: value for key, value in (reading or {}).items() if value is not None}
    if pairs:
        listed = read_pairs(Path(pairs).expanduser(), reading.get("encoding", "utf-8"))
        text = _Text(f"{len(listed):,} continuations", sum(len(pair.text.encode()) for pair in listed), lambda: listed)
    else:
        text = _choose_text(ours, corpus, split, reading)
    counter = _choose_reference(reference, places, ours)
    scores = []
    for name, place in zip(models, places, strict=True):
        model = load_model(place)
        with listener().task(f"Scoring {name}", text.bytes) as advance:
            scored = score_examples(model, text.examples(), counter, stride, advance)
        scores.append({"model": str(name), **scored.pooled(), "scored": text.description})
        scores[-1]["reference"] = counter and counter.fingerprint
        if place in ours and (read_result(Path(place)) or {})["corpus"]["fingerprint"] != text.fingerprint:
            trained_on = training_corpus(place)
            documents = [Document(example.id, example.prompt + example.text) for example in text.examples()]
            scores[-1]["overlap"] = trained_on and overlap(documents, trained_on.texts("train"))
    return scores


def _choose_reference(name: str | None, places: Sequence[Path | str], ours: Sequence[Path]) -> Tokenizer | None:
    if name:
        return as_reference(existing_tokenizer(name), name)
    saved = [place / "reference" for place in ours if (place / "reference").is_dir()]
    return next((found for found in map(load_tokenizer, [*saved, *places]) if not found.lossy), None)


def _choose_text(ours: Sequence[Path], source: CorpusArgument, split: str | None, reading: dict[str, Any]) -> _Text:
    """The test split of a model's own corpus or of one that came split; else all of it."""
    asked, texts = read_arguments(source, "default", reading)
    overrides = {f"corpus.{key}": value for key, value in reading.items()}
    overrides |= {} if source is None else {"corpus.source": asked.corpus.source}
    found = (as_own_corpus(place, overrides, texts) if overrides else training_corpus(place) for place in ours)
    owned = {own.fingerprint: own for own in found if own}
    if len(owned) > 1:
        raise UserError(
            "These models hold out different text, so no split is fair to all. Name a corpus that none saw."
        )
    if source is None and ours and not owned:
        raise UserError("The text that the model was trained on has moved or changed. Name one with --corpus.")
    if owned:
        [corpus] = owned.values()
    elif split not in (None, "all"):
        corpus = load_corpus(asked.corpus, texts)
    else:
        corpus = _as_it_came(asked.corpus, texts)
    split = split or next((name for name in ("test", "validation") if corpus.has(name)), "all")
    if split != "all" and not corpus.has(split):
        raise UserError(
            f"{corpus.name} has no {split} split. Give one of {', '.join(corpus.summary['splits'])} or all."
        )
    splits = list(corpus.summary["splits"]) if split == "all" else [split]
    documents = sum(corpus.summary["splits"][name]["documents"] for name in splits)
    description = f"{'all' if split == 'all' else f'the {split} split'} of {corpus.name} ({documents:,} documents)"
    return _Text(
        description + ", which is training text" * bool(owned and "train" in splits),
        sum(map(corpus.bytes, splits)),
        lambda: (example for name in splits for example in whole(corpus.documents(name))),
        corpus.fingerprint,
    )


def _as_it_came(settings: CorpusSettings, texts: Texts | None) -> Corpus:
    is_split = "all" not in open_source(settings, texts).parts
    return load_corpus(settings.model_copy(update={"split": is_split, "validation": False}), texts)
