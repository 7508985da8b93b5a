"""Read a source once, split it by document, and write each split to a folder."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow.compute
import xxhash

from lmlab.configs.errors import UserError
from lmlab.configs.record import Note
from lmlab.configs.schema import CorpusSettings

from ..base.formatting import counted, some_of
from ..base.storage import digest, write_json
from ..progress import listener
from .arrow import read_batches, read_documents, read_hashes, read_sizes, read_texts, write_documents
from .documents import STREAMED_SECTIONS, Document
from .holdout import HoldOut, few_units
from .seen import Memory, seen_by
from .source import Source, Tally
from .split import MOST_PARTS, SPLITS
from .summary import CorpusSummary, Excerpt, SplitSize

_EXCERPT_CHARACTERS = 300


def prepare(
    source: Source, settings: CorpusSettings, folder: Path, base: Sequence[Memory] = (), with_fields: bool = False
) -> None:
    """Write SPLIT.arrow for each split that has documents, and summary.json."""
    given, tally = settings.split and source.is_split, Tally(with_fields)
    names = sorted(source.parts, key=lambda name: name != "train") if given else list(source.parts)
    for name, parts in ({name: [name] for name in names} if given else {"train": names}).items():
        write_documents(folder / f"{name}.arrow", _read(source, parts, settings, tally))
        if not len(read_sizes(folder / f"{name}.arrow")):
            raise UserError(f"{f'The {name} split of ' if given else ''}{settings.source} holds no text.")
    notes = [note for name in names if given and base and name != "train" for note in _drop_seen(folder, name, base)]
    wanted = ["validation"] * settings.validation + ["test"] * (not given)
    held_out = [name for name in wanted if settings.split and name not in source.parts]
    is_streamed = bool(tally.counts[STREAMED_SECTIONS]) and (
        settings.rules == 1 or "a line of a file" not in tally.kinds
    )
    holding = HoldOut(folder, settings, held_out, base, source.may_be_cut, is_streamed)
    if held_out:
        holding.run()
    splits = {name: folder / f"{name}.arrow" for name in SPLITS if (folder / f"{name}.arrow").exists()}
    if given and "test" in splits:
        remedy = "Add test text" + (
            "." if "a line of a file" in tally.kinds else ", or cut it with --documents paragraph."
        )
        notes += few_units(len(read_sizes(splits["test"])), "document", remedy)
    counts = (f"{what[0].upper()}{what[1:]}: {count:,}." for what, count in tally.counts.items() if count)
    notes += [Note(code="counted", text=text) for text in counts]
    if tally.with_keys:
        notes.append(Note(code="keys", text=f"Skipped as holding keys or passwords: {some_of(tally.with_keys, 6)}."))
    summary = CorpusSummary(
        fingerprint=fingerprint(folder),
        rules=settings.rules,
        already_split=given,
        splits={name: _describe(path) for name, path in splits.items()},
        copies=holding.copies,
        section_length=holding.section_length,
        document=tally.sentence(),
        excerpt=_excerpt(splits["train"]),
        notes=holding.notes + notes,
    )
    write_json(folder / "summary.json", summary)


def _read(source: Source, parts: Sequence[str], settings: CorpusSettings, tally: Tally) -> Iterator[Document]:
    with listener().task("Reading") as advance:
        total, labels = 0, set[tuple[str, str]]()
        for part in parts:
            for document in itertools.islice(source.parts[part](tally), settings.limit):
                if (total + len(document.text)) // 10**6 > total // 10**6:
                    advance(0, f"{total / 1e6:,.0f} million characters")
                total += len(document.text)
                labels.add((document.part, document.stratum))
                if len(labels) > MOST_PARTS and max(len({*side}) for side in zip(*labels, strict=True)) > MOST_PARTS:
                    field = settings.by or settings.stratify_by
                    raise UserError(f"--by {field} gives over {MOST_PARTS} parts. Choose a field with fewer values.")
                yield document


def _drop_seen(folder: Path, split: str, base: Sequence[Memory]) -> list[Note]:
    """Take out of a given split what the model to be continued has trained on."""
    path = folder / f"{split}.arrow"
    seen = seen_by(base, read_texts(path))
    if not seen.any():
        return []
    whole = path.rename(folder / "whole.arrow")
    if not seen.all():
        write_documents(path, itertools.compress(read_documents(whole), ~seen))
    whole.unlink()
    text = f"Left out of {split}, as the base model has trained on them: {counted(int(seen.sum()), 'document')}."
    return [Note(code="seen-by-base", text=text)]


def fingerprint(folder: Path) -> str:
    hashes = {path.stem: read_hashes(path).astype("<u8").tobytes() for path in folder.glob("*.arrow")}
    return digest({split: xxhash.xxh3_128_hexdigest(data) for split, data in hashes.items()})[:12]


def _describe(path: Path) -> SplitSize:
    sizes = read_sizes(path)
    characters = sum(int(pyarrow.compute.utf8_length(batch["text"]).to_numpy().sum()) for batch in read_batches(path))
    lengths = np.bincount(np.log2(sizes).astype(int)).tolist()
    return SplitSize(documents=len(sizes), bytes=int(sizes.sum()), characters=characters, lengths=lengths)


def _excerpt(train: Path) -> list[Excerpt]:
    """The openings of a few documents from the middle of the training text: its start is often a README."""
    ends = np.cumsum(read_sizes(train))
    place, shown = int(np.searchsorted(ends, ends[-1] / 2)), []
    for batch in read_batches(train):
        if place < len(batch):
            room = _EXCERPT_CHARACTERS
            for row in batch.slice(place, 3).to_pylist():
                if room > _EXCERPT_CHARACTERS / 2:
                    shown.append(Excerpt(id=row["id"], text=row["text"][:room] + "…" * (len(row["text"]) > room)))
                    room -= len(row["text"])
            break
        place -= len(batch)
    return shown
