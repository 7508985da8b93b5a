"""What a model has seen, remembered as hashes, so that it is known even after the text is edited or gone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.numpy
import xxhash
from numpy.typing import NDArray

from lmlab.tokenizer.spans import batches

from .arrow import read_hashes, read_texts
from .documents import Document, in_sections
from .shingles import Hashes, shingles

_PASSAGE_LETTERS = 32
_SEEN_SHARE = 0.25  # of its passages: an edited copy keeps more than this, and other text shares far fewer
_FEWEST_KEPT, _MOST_KEPT, _ONE_IN = 500_000, 8_000_000, 16  # passages
_SECTION_LENGTH = 1024


@dataclass(frozen=True)
class Memory:
    """The passages of a corpus whose hash is at most `highest`, and the one of each document that has the least."""

    name: str
    highest: np.uint64
    train: Hashes  # sorted, as are the next two
    validation: Hashes
    test_documents: Hashes  # whole, so that a test document is known whatever it shares with train
    section_length: int

    @classmethod
    def load(cls, path: Path) -> "Memory":
        stored = safetensors.numpy.load(path.read_bytes())
        highest, length = stored.pop("scalars")
        return cls(path.stem, highest, section_length=int(length), **stored)

    @staticmethod
    def is_whole(path: Path) -> bool:
        try:
            return bool(safetensors.deserialize(path.read_bytes()))
        except (OSError, safetensors.SafetensorError):
            return False

    def has_seen(self, texts: Sequence[str], in_validation: bool) -> NDArray[np.bool_]:
        found, total = np.zeros(len(texts)), np.zeros(len(texts))
        for owners, hashes in _sampled(texts, self.highest):
            is_known = _is_in(hashes, self.train) | (in_validation & _is_in(hashes, self.validation))
            found += np.bincount(owners, is_known, len(texts))
            total += np.bincount(owners, minlength=len(texts))
        return (found > _SEEN_SHARE * total) & ~self.tested_on(texts)

    def tested_on(self, texts: Sequence[str]) -> NDArray[np.bool_]:
        hashes = np.array([xxhash.xxh3_64_intdigest(text.encode()) for text in texts], dtype=np.uint64)
        return _is_in(hashes, self.test_documents)


def write_memory(path: Path, corpus_folder: Path, train_bytes: int, section_length: int | None) -> None:
    kept = min(max(train_bytes / _ONE_IN, _FEWEST_KEPT), _MOST_KEPT)
    highest = np.uint64(min(int(kept / train_bytes * 2**64), 2**64 - 1))
    stored = {"scalars": np.array([highest, section_length or _SECTION_LENGTH], dtype=np.uint64)}
    nothing = np.zeros(0, dtype=np.uint64)
    for split in ("train", "validation"):
        texts = read_texts(file) if (file := corpus_folder / f"{split}.arrow").exists() else ()
        hashes = np.sort(np.concatenate([nothing, *(hashes for _, hashes in _sampled(texts, highest))]))
        stored[split] = hashes[np.append(True, hashes[1:] != hashes[:-1])[: len(hashes)]]
    test = corpus_folder / "test.arrow"
    stored["test_documents"] = np.sort(read_hashes(test)) if test.exists() else nothing
    path.write_bytes(safetensors.numpy.save(stored))


def _sampled(texts: Iterable[str], highest: np.uint64) -> Iterator[tuple[NDArray[np.int64], Hashes]]:
    """Batches of passages' hashes, each with the number of its text."""
    for numbers, sizes, hashes in shingles(texts, _PASSAGE_LETTERS):
        starts = np.cumsum(sizes) - sizes
        least, chosen = np.minimum.reduceat(hashes, starts), np.flatnonzero(hashes <= highest)
        owners = numbers[np.searchsorted(starts, chosen, "right") - 1]
        yield np.append(owners, numbers[least > highest]), np.append(hashes[chosen], least[least > highest])


def _is_in(hashes: Hashes, known: Hashes) -> NDArray[np.bool_]:
    if not len(known):
        return np.zeros(len(hashes), dtype=bool)
    found: NDArray[np.bool_] = known[np.searchsorted(known, hashes).clip(max=len(known) - 1)] == hashes
    return found


def _judged(
    memories: Sequence[Memory], documents: Iterable[Document], in_validation: bool
) -> Iterator[tuple[Document, list[Document]]]:
    """Each document and what of it is unseen: itself, or else some of its sections, or none."""
    for batch in batches(documents, lambda document: len(document.text) + 100, 4_000_000):
        is_test = np.all([memory.tested_on([document.text for document in batch]) for memory in memories], axis=0)
        cut = [
            [] if whole else in_sections(d, memories[0].section_length) for d, whole in zip(batch, is_test, strict=True)
        ]
        texts = [part.text for parts in cut for part in parts]
        seen = iter(np.any([memory.has_seen(texts, in_validation) for memory in memories], axis=0).tolist())
        for document, parts in zip(batch, cut, strict=True):
            unseen = [part for part in parts if not next(seen)]
            yield document, [document] if len(unseen) == len(parts) else unseen


def unseen_text(memories: Sequence[Memory], documents: Iterable[Document]) -> Iterator[Document]:
    """Validation text counts as seen: it chose the model."""
    return (part for _, unseen in _judged(memories, documents, in_validation=True) for part in unseen)


def seen_by(memories: Sequence[Memory], texts: Iterable[str], in_validation: bool = False) -> NDArray[np.bool_]:
    """Whether any part of each text was trained on."""
    judged = _judged(memories, (Document("", text) for text in texts), in_validation)
    return np.fromiter((unseen != [document] for document, unseen in judged), dtype=bool)
