"""The recipe that puts existing models on one scale."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..configs.errors import UserError, no_effect
from ..configs.load import changed
from ..configs.schema import Settings
from ..tokenizer.codec import Tokenizer
from ..tokenizer.load import load_tokenizer
from ..tokenizer.spans import batches
from ..tokenizer.spec import parse_spec
from .corpus.corpus import Corpus, load_corpus, open_source
from .corpus.documents import Document
from .corpus.examples import Example, read_pairs, whole
from .corpus.from_rows import Texts
from .corpus.leaks import overlap
from .corpus.seen import Memory, seen_by, unseen_text
from .figures import counted, percent
from .intake import CorpusArgument, read_arguments
from .load import as_reference, existing_tokenizer, get_tokenizer, load_model, locate
from .origins import Origin
from .progress import listener
from .scoring.score import score_examples

_NOTHING_UNSEEN = "The model has seen all of {}, so its score would be too good. To score it anyway, add --split all."


@dataclass(frozen=True)
class _Text:
    description: str
    bytes: int
    examples: Callable[[], Iterable[Example]]
    given: Callable[[], Iterable[Example]]  # with what was left out as seen
    corpus: Corpus | None = None  # that it is part of

    @classmethod
    def of(
        cls,
        description: str,
        examples: Sequence[Example],
        given: Callable[[], Iterable[Example]],
        corpus: Corpus | None = None,
    ) -> "_Text":
        return cls(
            description, sum(len(example.text.encode()) for example in examples), lambda: examples, given, corpus
        )


def score(
    *models: str | Path,
    corpus: CorpusArgument = None,
    pairs: str | Path | None = None,
    split: str | None = None,
    reference: str | None = None,
    stride: int | None = None,
    device: str = "auto",
    reading: dict[str, Any] | None = None,
) -> list[dict[str, Any]]:
    """One score for each model, all on the same text and against the same reference.

    `reading` holds the options for reading the corpus, such as `{"documents": "line"}`.
    """
    if not models or (pairs and (corpus is not None or split not in (None, "all"))):
        raise UserError("Name one model or more, and either --corpus or --pairs.")
    places = [locate(model) for model in models]
    origins = [Origin.of(place) for place in places]
    ours = [origin for origin in origins if origin]
    reading = {key: value for key, value in (reading or {}).items() if value is not None}
    if pairs:
        text = _choose_pairs(ours, Path(pairs).expanduser(), split, reading)
    else:
        text = _choose_text(ours, corpus, split, reading)
    counter = _choose_reference(reference, places, ours, text)
    scores = []
    for name, place, origin in zip(models, places, origins, strict=True):
        model = load_model(place, device)
        with listener().task(f"Scoring {name}", text.bytes) as advance:
            scored = score_examples(model, text.examples(), counter, stride, advance)
        scores.append({"model": str(name), **scored.pooled(), "scored": text.description})
        scores[-1]["reference"] = counter and counter.fingerprint
        if origin and origin.fingerprint != (text.corpus and text.corpus.fingerprint):
            documents = [Document(example.id, example.prompt + example.text) for example in text.given()]
            scores[-1]["overlap"] = origin.corpus and overlap(documents, origin.corpus.texts("train"))
    return scores


def _choose_reference(
    name: str | None, places: Sequence[Path | str], ours: Sequence[Origin], text: _Text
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


def _memories(ours: Sequence[Origin]) -> list[Memory]:
    return [Memory.load(path) for path in {path.name: path for origin in ours for path in origin.memories}.values()]


def _choose_pairs(ours: Sequence[Origin], path: Path, split: str | None, reading: dict[str, Any]) -> _Text:
    """All of them, but for those that a model was given as pairs to train on."""
    if unused := reading.keys() - {"encoding"}:
        raise no_effect(min(unused), "--pairs reads its own fields")
    pairs = read_pairs(path, reading.get("encoding", "utf-8"))
    taught = [origin for origin in ours if origin.settings and origin.settings[0].train.pairs and not split]
    if memories := _memories(taught):
        seen = seen_by(memories, (pair.prompt + pair.text for pair in pairs), in_validation=True)
        if seen.all():
            raise UserError(_NOTHING_UNSEEN.format(path))
        if seen.any():
            unseen = [pair for pair, is_seen in zip(pairs, seen, strict=True) if not is_seen]
            return _Text.of(
                f"the {len(unseen):,} of {len(pairs):,} continuations that no model has seen", unseen, lambda: pairs
            )
    return _Text.of(counted(len(pairs), "continuation"), pairs, lambda: pairs)


def _choose_text(ours: Sequence[Origin], source: CorpusArgument, split: str | None, reading: dict[str, Any]) -> _Text:
    """The test split of a model's own corpus or of one that came split; else all that no model has seen."""
    asked, texts = read_arguments(source, "default", reading)
    changes = {f"corpus.{key}": value for key, value in reading.items()}
    changes |= {} if source is None else {"corpus.source": asked.corpus.source}
    as_trained = [changed(origin.settings[0], changes | {"train.pairs": None}) for origin in ours]
    found = (o.reread(s, texts) if changes else o.corpus for o, s in zip(ours, as_trained, strict=True))
    owned = {own.fingerprint: own for own in found if own}
    if source is None and len(owned) > 1:
        raise UserError("These models hold out different text, so no split is fair to all. Name a corpus.")
    if source is None and ours and not owned and not changes:
        raise UserError("The text that the model was trained on has moved or changed. Name one with --corpus.")
    if len(owned) == 1:
        [corpus] = owned.values()
    else:
        # Its own files, since edited, are read as the model read them.
        same = (s for o, s in zip(ours, as_trained, strict=True) if s.corpus.source == o.settings[0].corpus.source)
        corpus = _other_corpus(next(same, asked) if texts is None else asked, texts, split)
        if split is None and any(o.settings[0].corpus.source == asked.corpus.source and not o.memories for o in ours):
            raise UserError(
                f"{corpus.name} has changed since the model was trained on it, and what it saw was not recorded. "
                "Name other text, or add --split all to score training text too."
            )
    corpus.tell()
    chosen = split or next((name for name in ("test", "validation") if corpus.has(name)), "all")
    if chosen != "all" and not corpus.has(chosen):
        raise UserError(
            f"{corpus.name} has no {chosen} split. Give one of {', '.join(corpus.summary['splits'])} or all."
        )
    splits = list(corpus.summary["splits"]) if chosen == "all" else [chosen]
    count, size = sum(corpus.summary["splits"][name]["documents"] for name in splits), sum(map(corpus.bytes, splits))
    part = f"{'all' if chosen == 'all' else f'the {chosen} split'} of {corpus.name}"

    def documents() -> Iterable[Document]:
        return (document for name in splits for document in corpus.documents(name))

    def examples() -> Iterable[Example]:
        return whole(documents())

    others = [origin for origin in ours if origin.fingerprint != corpus.fingerprint]
    if split not in ("all", "train") and (memories := _memories(others)):
        unseen = list(whole(unseen_text(memories, documents())))
        if not unseen:
            raise UserError(_NOTHING_UNSEEN.format(part))
        if (share := sum(len(example.text.encode()) for example in unseen) / size) < 1:
            amount = f"{counted(len(unseen), 'document')}, {percent(share)} of the bytes"
            return _Text.of(f"only what no model has seen in {part} ({amount})", unseen, examples, corpus)
    warning = ", which is training text" if len(others) < len(ours) and "train" in splits else ""
    return _Text(f"{part} ({counted(count, 'document')}){warning}", size, examples, examples, corpus)


def _other_corpus(settings: Settings, texts: Texts | None, split: str | None) -> Corpus:
    """It is split only if it came so, or if a split is asked for."""
    source, reading = open_source(settings.corpus, texts), settings.corpus
    if split in (None, "all"):
        reading = reading.model_copy(update={"split": source.is_split, "validation": False})
    return load_corpus(reading, source)
