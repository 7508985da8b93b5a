"""Which text to score existing models on."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from lmlab.configs.errors import UserError, no_effect
from lmlab.configs.load import changed
from lmlab.configs.schema import Settings

from ..base.formatting import counted, percent
from ..corpus.corpus import Corpus, load_corpus, open_source
from ..corpus.documents import Document
from ..corpus.examples import Example, answers_in, read_pairs, whole
from ..corpus.from_rows import Texts
from ..corpus.seen import Memory, seen_by, unseen_text
from ..intake import Arguments
from ..runs.origins import Origin

_NOTHING_UNSEEN = "The model has seen all of {}, so its score would be too good. To score it anyway, add --split all."


@dataclass(frozen=True)
class Text:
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
    ) -> "Text":
        return cls(
            description, sum(len(example.text.encode()) for example in examples), lambda: examples, given, corpus
        )


def _memories(ours: Sequence[Origin]) -> list[Memory]:
    return [Memory.load(path) for path in {path.name: path for origin in ours for path in origin.memories}.values()]


def choose_pairs(ours: Sequence[Origin], path: Path, split: str | None, reading: Mapping[str, str]) -> Text:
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
            return Text.of(
                f"the {len(unseen):,} of {len(pairs):,} continuations that no model has seen", unseen, lambda: pairs
            )
    return Text.of(counted(len(pairs), "continuation"), pairs, lambda: pairs)


def choose_text(ours: Sequence[Origin], given: Arguments, split: str | None) -> Text:
    """The test split of a model's own corpus or of one that came split; else all that no model has seen."""
    asked, texts = changed(given.settings(), {"corpus.stratify_by": None}), given.texts  # a model keeps its split
    named = ["source" if name == "corpus" else name for name in given.again()]
    changes: dict[str, object] = {f"corpus.{name}": getattr(asked.corpus, name) for name in named}
    as_trained = [changed(origin.settings[0], changes | {"train.pairs": None}) for origin in ours]
    found = (o.reread(s, texts) if changes else o.corpus for o, s in zip(ours, as_trained, strict=True))
    owned = {own.fingerprint: own for own in found if own}
    if "source" not in named and len(owned) > 1:
        raise UserError("These models hold out different text, so no split is fair to all. Name a corpus.")
    if ours and not owned and not changes:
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
        raise UserError(f"{corpus.name} has no {chosen} split. Give one of {', '.join(corpus.summary.splits)} or all.")
    splits = list(corpus.summary.splits) if chosen == "all" else [chosen]
    count, size = sum(corpus.summary.splits[name].documents for name in splits), sum(map(corpus.bytes, splits))
    part = f"{'all' if chosen == 'all' else f'the {chosen} split'} of {corpus.name}"

    examples_in = whole
    if any(origin.result.has_answers for origin in ours) and corpus.has_answers:
        examples_in, part = answers_in, f"the answers in {part}"

    def documents() -> Iterable[Document]:
        return (document for name in splits for document in corpus.documents(name))

    def examples() -> Iterable[Example]:
        return examples_in(documents())

    others = [origin for origin in ours if origin.fingerprint != corpus.fingerprint]
    if split not in ("all", "train") and (memories := _memories(others)):
        unseen = list(unseen_text(memories, documents()))
        if not unseen:
            raise UserError(_NOTHING_UNSEEN.format(part))
        if (share := sum(len(document.text.encode()) for document in unseen) / size) < 1:
            amount = f"{counted(len(unseen), 'document')}, {percent(share)} of the bytes"
            return Text.of(
                f"only what no model has seen in {part} ({amount})", list(examples_in(unseen)), examples, corpus
            )
    warning = ", which is training text" if len(others) < len(ours) and "train" in splits else ""
    return Text(f"{part} ({counted(count, 'document')}){warning}", size, examples, examples, corpus)


def _other_corpus(settings: Settings, texts: Texts | None, split: str | None) -> Corpus:
    """It is split only if it came so, or if a split is asked for."""
    source, reading = open_source(settings.corpus, texts), settings.corpus
    if split in (None, "all"):
        reading = reading.model_copy(update={"split": source.is_split, "validation": False})
    return load_corpus(reading, source)
