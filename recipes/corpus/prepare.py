"""Read a source once, split it by document, and write each split to a folder."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
import pyarrow.compute
import xxhash
from numpy.typing import NDArray

from ...configs.errors import UserError
from ...configs.schema import CorpusSettings
from ..progress import listener
from ..storage import digest, write_json
from .arrow import SCHEMA, documents_in, read_batches, write_documents
from .copies import join_overlapping, joined, label_copies
from .documents import STREAMED_SECTIONS, Document, in_sections
from .shingles import Hashes
from .sources import Source
from .split import SPLITS, assign

FEWEST_DOCUMENTS = 10  # with fewer, a held-out document would be far more than its 5%
_LONG_DOCUMENT = 20_000  # characters


def prepare(source: Source, settings: CorpusSettings, folder: Path) -> None:
    """Write SPLIT.arrow for each split that has documents, and summary.json."""
    given = settings.split and "all" not in source.parts
    for name, parts in ({name: [name] for name in source.parts} if given else {"train": list(source.parts)}).items():
        write_documents(folder / f"{name}.arrow", _read(source, parts, settings))
        if not len(_sizes(folder / f"{name}.arrow")):
            raise UserError(f"{f'The {name} split of ' if given else ''}{settings.source} holds no text.")
    wanted = ["validation"] * settings.validation + ["test"] * (not given)
    held_out = [name for name in wanted if settings.split and name not in source.parts]
    notes: list[str] = []
    copies = _hold_out(folder, held_out, settings, notes, bool(source.counts[STREAMED_SECTIONS])) if held_out else None
    notes += [f"{what[0].upper()}{what[1:]}: {count:,}." for what, count in source.counts.items() if count]
    splits = {name: folder / f"{name}.arrow" for name in SPLITS if (folder / f"{name}.arrow").exists()}
    summary = {
        "fingerprint": digest({name: _fingerprint(path) for name, path in splits.items()})[:12],
        "already_split": given,
        "splits": {name: _describe(path) for name, path in splits.items()},
        "copies": copies,
        "notes": notes,
    }
    write_json(folder / "summary.json", summary)


def _read(source: Source, parts: Sequence[str], settings: CorpusSettings) -> Iterator[Document]:
    def with_text(part: str) -> Iterator[Document]:
        for document in source.parts[part]():
            if document.text and not document.text.isspace():
                yield document
            else:
                source.counts["blank documents skipped"] += 1

    with listener().task("Reading") as advance:
        total = 0
        for part in parts:
            for document in itertools.islice(with_text(part), settings.limit):
                if (total + len(document.text)) // 10**6 > total // 10**6:
                    advance(0, f"{total / 1e6:,.0f} million characters")
                total += len(document.text)
                yield document


def _hold_out(
    folder: Path, held_out: Sequence[str], settings: CorpusSettings, notes: list[str], has_sections: bool
) -> dict[str, int]:
    """Move documents from train.arrow to the `held_out` splits. Returns the number of copies found."""
    pool = folder / "train.arrow"
    if not settings.group_by:
        has_sections |= _cut_if_too_few(pool, len(held_out) + 1, notes)
    content = keys = _hashes(pool, "text")
    sizes = _sizes(pool)
    with listener().task("Finding copies", int(sizes.sum())) as advance:

        def texts() -> Iterator[str]:
            for batch in read_batches(pool):
                yield from batch["text"].to_pylist()
                advance(batch["text"].nbytes, "")

        units = label_copies(texts(), content, folder)
    if has_sections:
        units = join_overlapping(units, (d.text for d in documents_in(read_batches(pool))), int(sizes.sum()))
    distinct, families = len(np.unique(content)), len(np.unique(units))
    if settings.group_by:
        keys = _hashes(pool, "group")
        _, first, groups = np.unique(keys, return_index=True, return_inverse=True)
        units = joined(units, np.arange(len(units)), first[groups])
    sides = assign(units, keys, sizes, held_out)
    if sides is not None:
        _deal(pool.rename(folder / "pool.arrow"), sides)
    elif settings.group_by:
        tied = f", which copies of each other's text tie into {len(np.unique(units))}" * (len(first) > len(held_out))
        raise UserError(
            f"--group-by {settings.group_by} gives {len(first)} groups{tied}, and a split needs {len(held_out) + 1}. "
            "Group by another field, or leave the option out."
        )
    else:
        notes.append("Nothing is held out: the text is too short, or repeats itself too much, to split without a leak.")
    return {"exact": len(content) - distinct, "near": distinct - families}


def _cut_if_too_few(pool: Path, splits: int, notes: list[str]) -> bool:
    sizes = _sizes(pool)
    if len(sizes) >= FEWEST_DOCUMENTS and sizes.max() <= sizes.sum() / 2:
        return False
    shortest = 0 if len(sizes) < splits else _LONG_DOCUMENT
    whole = pool.rename(pool.with_name("whole.arrow"))
    cut = (section for document in documents_in(read_batches(whole)) for section in in_sections(document, shortest))
    write_documents(pool, cut)
    whole.unlink()
    if (count := len(_sizes(pool))) > len(sizes):
        notes.append(
            f"To hold some of it out, the text was cut into {count:,} sections (§). "
            "Scores are for unseen sections of the same text."
        )
    return count > len(sizes)


def _deal(pool: Path, sides: NDArray[np.int8]) -> None:
    for side in np.unique(sides):
        with pyarrow.ipc.new_stream(str(pool.with_name(f"{SPLITS[side]}.arrow")), SCHEMA) as writer:
            start = 0
            for batch in read_batches(pool):
                if (chosen := sides[start : start + len(batch)] == side).any():
                    writer.write_batch(batch.filter(chosen))
                start += len(batch)
    pool.unlink()


def _hashes(path: Path, column: str) -> Hashes:
    values: Iterable[bytes] = (
        value for batch in read_batches(path) for value in batch[column].cast(pyarrow.binary()).to_pylist()
    )
    return np.fromiter(map(xxhash.xxh3_64_intdigest, values), dtype=np.uint64)


def _fingerprint(path: Path) -> str:
    return xxhash.xxh3_128_hexdigest(_hashes(path, "text").astype("<u8").tobytes())


def _sizes(path: Path) -> NDArray[np.int64]:
    """Of each document, in bytes."""
    lengths = [pyarrow.compute.binary_length(batch["text"]).to_numpy() for batch in read_batches(path)]
    return np.concatenate([np.zeros(0, dtype=np.int64), *lengths])


def _describe(path: Path) -> dict[str, Any]:
    sizes = _sizes(path)
    characters = sum(int(pyarrow.compute.utf8_length(batch["text"]).to_numpy().sum()) for batch in read_batches(path))
    # lengths[i] counts the documents of 2**i bytes up to 2**(i + 1).
    lengths = np.bincount(np.log2(sizes).astype(int)).tolist()
    return {"documents": len(sizes), "bytes": int(sizes.sum()), "characters": characters, "lengths": lengths}
