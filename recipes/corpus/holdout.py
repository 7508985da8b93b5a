"""Move documents from a corpus's train.arrow to its held-out splits."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow
from numpy.typing import NDArray

from lmlab.configs.errors import UserError
from lmlab.configs.record import Note
from lmlab.configs.schema import CorpusSettings

from ..base.formatting import counted, scaled, some_of
from ..progress import listener
from .arrow import SCHEMA, read_batches, read_documents, read_hashes, read_sizes, read_texts, write_documents
from .copies import Labels, join_overlapping, joined, label_copies
from .documents import SECTIONS_PER_DOCUMENT, Document, in_sections
from .seen import Memory, seen_by
from .split import ENOUGH_UNITS, FEWEST_UNITS, MOST_HELD_OUT_BYTES, SPLITS, Quota, Sides, assign_by_stratum
from .summary import Copies

_SHORT_DOCUMENT = 200  # bytes
_MOST_SIGNATURES = 500_000  # of short documents: each takes 500 bytes of disk


@dataclass
class HoldOut:
    folder: Path
    settings: CorpusSettings
    splits: Sequence[str]
    base: Sequence[Memory]  # of a model that is to be continued
    may_be_cut: bool
    has_sections: bool

    notes: list[Note] = field(default_factory=list)
    copies: Copies | None = None
    section_length: int | None = None  # in characters, where documents were cut

    @property
    def _pool(self) -> Path:
        return self.folder / "train.arrow"

    @property
    def _exactly(self) -> bool:
        """The default corpus keeps the split that published figures were measured on."""
        settings = self.settings
        is_default = settings.source == "sotu" and settings.documents in ("auto", "file") and settings.held_out == 0.05
        return bool(settings.stratify_by) or (settings.rules > 1 and not is_default)

    def _note(self, code: str, text: str) -> None:
        self.notes.append(Note(code=code, text=text))

    def run(self) -> None:
        sizes = read_sizes(self._pool)
        quota = Quota(self.settings.held_out, int(sizes.sum()))
        strata = self._strata(len(sizes))
        quotas = [quota.of_part(int(size)) for size in np.bincount(strata, sizes)] if strata.any() else [quota]
        continues = self._cut(sizes, strata, quotas) if self.may_be_cut and not self.settings.group_by else None
        sizes, content = read_sizes(self._pool), read_hashes(self._pool)
        pinned = seen_by(self.base, read_texts(self._pool)) if self.base else np.zeros(len(sizes), dtype=bool)
        is_short = sizes < _SHORT_DOCUMENT
        # Formulaic lines are all near copies of one another, which would leave nothing to hold out.
        lenient = self._exactly and is_short.sum() > _MOST_SIGNATURES
        units = self._families(content, sizes, is_short & lenient)
        if self._exactly and not lenient and np.sum(np.bincount(units).argmax() == units[is_short]) > len(sizes) / 2:
            lenient, units = True, self._families(content, sizes, is_short)
        if lenient:
            self._note("equal-copies", "Short documents count as copies only if equal, but for spaces and case.")
        distinct = len(np.unique(content))
        self.copies = Copies(exact=len(content) - distinct, near=distinct - len(np.unique(units)))

        groups = read_hashes(self._pool, "group")
        _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
        if self.settings.group_by or len(first) > 1:
            units = joined(units, np.arange(len(units)), first[group_of])
        keys = groups if self.settings.group_by else content
        sides = assign_by_stratum(
            self._strata(len(sizes)), units, keys, sizes, self.splits, quotas, pinned, self._exactly
        )
        if sides is not None:
            self._tell_of_groups(sides)
            self._deal(sides, continues)
            self._remark(sides, group_of if len(first) > 1 else np.arange(len(sides)), quota, pinned)
            return
        if continues is not None:
            self._deal(np.zeros(len(sizes), dtype=np.int8), continues)
        if pinned.any():
            self._note("no-split", "Nothing is held out: the base model has trained on nearly all of the text.")
        elif self.settings.group_by:
            tied = f", which copies of each other's text tie into {len(np.unique(units))}"
            raise UserError(
                f"--group-by {self.settings.group_by} gives {len(first)} groups{tied * (len(first) > len(self.splits))}"
                f", and a split needs {len(self.splits) + 1}. Group by another field, or leave the option out. "
                + by_advice(self.settings.group_by)
            )
        else:
            self._note("no-split", "Nothing is held out: the text is too short or too repetitive to split.")

    def _strata(self, documents: int) -> Labels:
        if not self.settings.stratify_by:
            return np.zeros(documents, dtype=np.int64)
        return np.unique(read_hashes(self._pool, "stratum"), return_inverse=True)[1]

    def _tell_of_groups(self, sides: Sides) -> None:
        """With few groups, the field is more likely one to score by."""
        if not (field := self.settings.group_by):
            return
        groups = list(read_texts(self._pool, "group"))
        train, test = (sorted({*itertools.compress(groups, sides == side)}) for side in (0, sides.max()))
        if len(test) < FEWEST_UNITS:
            self._note(
                "few-groups",
                f"--group-by {field} keeps each {field} on one side: the model learns from {some_of(train)}, and is "
                f"tested only on {some_of(test)}, which it never saw. {by_advice(field)}",
            )

    def _cut(self, sizes: NDArray[np.int64], strata: Labels, quotas: Sequence[Quota]) -> NDArray[np.bool_] | None:
        """Cut the documents that are too long. Returns which sections go on from the one before, if any do."""
        is_too_few = np.bincount(strata) <= len(self.splits)
        cuts: dict[int, tuple[float, int]] = {}  # by stratum: the longest to keep whole, and a section's characters
        for stratum, quota in enumerate(quotas if self._exactly else ()):
            own = sizes[strata == stratum]
            longest, length_in_bytes = quota.cut_for(own)
            if own.max() > longest or is_too_few[stratum]:
                texts = itertools.compress(read_texts(self._pool), strata == stratum)
                characters_per_byte = sum(map(len, itertools.islice(texts, 1000))) / own[:1000].sum()
                # A power of two, so that it stays the same as the text grows a little.
                cuts[stratum] = longest, 2 ** int(math.log2(1.1 * length_in_bytes * characters_per_byte))
        if not cuts if self._exactly else len(sizes) >= 10 and sizes.max() <= sizes.sum() / 2:
            return None
        self.section_length = min((length for _, length in cuts.values()), default=None)

        def parts(document: Document, size: int, stratum: int) -> list[Document]:
            if not self._exactly:
                return _in_200_sections(document, 0 if is_too_few[stratum] else 20_000)
            longest, length = cuts.get(stratum, (math.inf, 0))
            if is_too_few[stratum]:
                return in_sections(document, length, shortest=0)
            return in_sections(document, length) if size > longest else [document]

        continues: list[bool] = []

        def documents(whole: Path) -> Iterator[Document]:
            for cut in map(parts, read_documents(whole), sizes, strata):
                continues.extend([False] + [True] * (len(cut) - 1))
                yield from cut

        whole = self._pool.rename(self.folder / "whole.arrow")
        write_documents(self._pool, documents(whole))
        whole.unlink()
        self.has_sections |= any(continues)
        return np.array(continues) if any(continues) else None

    def _families(self, content: NDArray[np.uint64], sizes: NDArray[np.int64], only_equal: NDArray[np.bool_]) -> Labels:
        with listener().task("Finding copies", int(sizes.sum())) as advance:

            def texts() -> Iterator[str]:
                for batch in read_batches(self._pool):
                    yield from batch["text"].to_pylist()
                    advance(batch["text"].nbytes, "")

            units = label_copies(texts(), content, only_equal, self.folder)
        return join_overlapping(units, read_texts(self._pool), int(sizes.sum())) if self.has_sections else units

    def _deal(self, sides: Sides, continues: NDArray[np.bool_] | None) -> None:
        pool = self._pool.rename(self.folder / "pool.arrow")
        for side in np.unique(sides):
            path = self.folder / f"{SPLITS[side]}.arrow"
            if side == 0 and continues is not None and self._exactly:
                # Train needs no units, so its sections are joined again: only a held-out one breaks the text.
                runs = np.cumsum(~continues | np.append(True, sides[:-1] != 0))[sides == 0]
                sections = zip(runs, itertools.compress(read_documents(pool), sides == 0), strict=True)
                write_documents(path, (_joined([d for _, d in run]) for _, run in itertools.groupby(sections, _first)))
                continue
            with path.open("wb") as file, pyarrow.ipc.new_stream(file, SCHEMA) as writer:
                start = 0
                for batch in read_batches(pool):
                    if (chosen := sides[start : start + len(batch)] == side).any():
                        writer.write_batch(batch.filter(chosen))
                    start += len(batch)
        pool.unlink()
        if continues is not None and (continues | np.roll(continues, -1))[sides > 0].any():
            self._note(
                "sections",
                "To hold enough of it out, long documents were cut into sections (§). "
                "Scores are for unseen sections of the same text.",
            )

    def _remark(self, sides: Sides, units: Labels, quota: Quota, pinned: NDArray[np.bool_]) -> None:
        if pinned.any():
            self._note("seen-by-base", f"Documents kept in train, as the base model trained on them: {pinned.sum():,}.")
        if self._exactly and quota.bytes == MOST_HELD_OUT_BYTES:
            self._note("capped", f"Each held-out split is capped at {scaled(MOST_HELD_OUT_BYTES, 'B')}.")
        if self._exactly and "test" in self.splits:
            count, unit = len(np.unique(units[sides == 2])), "group" if self.settings.group_by else "document"
            self.notes += few_units(count, unit, "Add text, or raise --held-out.")


def by_advice(field: str) -> str:
    return f"To train on every {field} and score each by itself, use --by {field} with compare or score."


def few_units(count: int, unit: str, remedy: str) -> list[Note]:
    outcome = "no interval, and no winner" if count < FEWEST_UNITS else "wide intervals"
    text = f"The test split has only {counted(count, unit)}, which gives {outcome}. {remedy}"
    return [Note(code="few-units", text=text)] if count < ENOUGH_UNITS else []


def _first(pair: tuple[int, Document]) -> int:
    return pair[0]


def _joined(sections: Sequence[Document]) -> Document:
    return sections[0]._replace(text="".join(section.text for section in sections))


def _in_200_sections(document: Document, shortest: int) -> list[Document]:
    """How `corpus.rules: 1` cuts."""
    size = len(document.text)
    length = max(size / SECTIONS_PER_DOCUMENT, min(1000, size / 20), 64)
    return in_sections(document, 2 ** round(math.log2(length)), shortest, reach=1.5)
