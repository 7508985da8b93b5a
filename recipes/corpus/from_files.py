"""A file, a folder or a zip archive as a corpus."""

import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

import xxhash

from lmlab.configs.errors import UserError
from lmlab.configs.schema import CorpusSettings

from ..base.formatting import counted, scaled, some_of
from .documents import Counts, Document, numbered
from .folders import Listing, Reason, is_about_the_folder, list_folder
from .given import given_splits
from .private import holds_a_key
from .readers.conversations import exchange_fields
from .readers.files import File, is_binary, read_chunks, read_opening
from .readers.gutenberg import without_gutenberg_wrapping
from .readers.plain import list_length, passages
from .readers.records import RECORD_FORMS, looks_like_json, notebook_text, read_rows
from .readers.rows import find_field, path_within, values_at
from .source import WHOLE, Source, Tally, file_labels, labelling, printable, row_documents
from .split import SPLITS
from .text import canonical

_FEWEST_LINES_IN_A_LIST = 20
_MANY_FILES, _FEWEST_LINES_AMONG_MANY = 20, 200  # where files are documents enough, a list has to be long
_MARKUP = (".md", ".rst", ".tex", ".html", ".xml", ".css")


def is_collection(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() == ".zip"


def from_files(root: Path, settings: CorpusSettings) -> Source:
    listing = list_folder(root, settings) if is_collection(root) else Listing([_named_file(root, settings)])
    parts = given_splits(listing.files, settings.rules) or {WHOLE: listing.files}
    read = {file for files in parts.values() for file in files}
    listing.skipped[Reason.BESIDE_SPLITS] = {file.name: file.size for file in listing.files if file not in read}
    listing.files = [file for file in listing.files if file in read]
    hashes = {printable(file.name): _hash(file) for file in listing.files}
    named = "; ".join(
        some_of([file.name for file in parts[name]], 4 - len(parts)) + ("" if name == WHOLE else f" as {name}")
        for name in (WHOLE, *SPLITS)
        if name in parts
    )
    size = scaled(sum(file.size for file in read), "B")
    reader = _Reader(
        settings, parts.get("train", listing.files), guards_keys=is_collection(root) and settings.rules > 1
    )
    return Source(
        {name: partial(reader.documents, files) for name, files in parts.items()},
        xxhash.xxh3_128_hexdigest(repr([hashes, list(parts), is_collection(root)]).encode()),
        printable(f"{counted(len(read), 'file')} ({size}): {named}"),
        listing.notes(),
        hashes,
        holds_keys=listing.holds_keys,
    )


def _named_file(path: Path, settings: CorpusSettings) -> File:
    if not path.is_file():
        raise UserError(f"{path} is a stream, and a corpus is read more than once. Save it to a file.")
    file = File.at(path)
    if is_binary(file, read_opening(file, settings.encoding)[0]):
        raise UserError(
            f"{path} is not text. Save or unpack it as plain text, JSONL or CSV; "
            "for UTF-16 with no byte-order mark, add --encoding utf-16-le."
        )
    return file


def _hash(file: File) -> str:
    content = xxhash.xxh3_64(os.fsencode(file.name))
    for chunk in File("", file.shown, file.size, file.open_stored).chunks(1 << 20):  # still packed
        content.update(chunk)
    return content.hexdigest()


class _Reader:
    def __init__(self, settings: CorpusSettings, training: Sequence[File], guards_keys: bool) -> None:
        self._settings, self._guards_keys = settings, guards_keys
        self._training = dict.fromkeys(training)
        self._lists: set[bool] = set()  # whether each plain file of the training text has been one

    def documents(self, files: Sequence[File], tally: Tally) -> Iterator[Document]:
        settings, has_rows = self._settings, False
        among_code = sum(file.is_code for file in files) >= sum(file.form in RECORD_FORMS for file in files)
        for file in files:
            name, (opening, is_all) = printable(file.name), read_opening(file, settings.encoding)
            is_unnamed_json = settings.rules > 1 and not file.is_code and looks_like_json(opening, is_all)
            is_data = file.form in RECORD_FORMS or is_unnamed_json
            is_shareable = partial(_is_shareable, tally) if self._guards_keys and not is_all else bool
            if is_data and (len(files) == 1 or not among_code or self._has_text_field(file)):
                rows = read_rows(file, settings.encoding, settings.text_field, nested=settings.rules > 1)
                has_rows = True
                yield from row_documents(rows, str(file), name, settings, tally, is_shareable)
            else:
                tally.counts["files of data with no text field, read as source code"] += is_data
                unit = self._unit(file, "" if is_data else opening, len(files))
                yield from self._plain_documents(file, name, unit, tally, is_shareable)
        if settings.text_field and not has_rows and settings.rules > 1:
            raise UserError(
                f"--text-field has no effect: none of {some_of([file.name for file in files])} has a field "
                f"{settings.text_field}. Plain text needs no such option."
            )

    def _has_text_field(self, file: File) -> bool:
        field, is_new = self._settings.text_field, self._settings.rules > 1
        try:
            first = next(read_rows(file, self._settings.encoding, field, nested=is_new), None)
        except UserError:  # JSON with comments, say
            return False
        if file.form == ".parquet" or not first:
            return file.form == ".parquet"
        if not is_new:
            return bool(find_field(first.values, field or "text"))
        path = path_within(field or "text", first.within).partition(",")[0]
        return bool(values_at(first.values, path) or (not field and exchange_fields(first.values)))

    def _unit(self, file: File, opening: str, files: int) -> str:
        if self._settings.documents != "auto":
            return self._settings.documents
        if file.is_code or file.form in _MARKUP or is_about_the_folder(file):
            return "file"
        if file not in self._training and len(self._lists) == 1:  # held-out files are read as train's were
            return "list" if True in self._lists else "file"
        fewest = _FEWEST_LINES_IN_A_LIST if files < _MANY_FILES else _FEWEST_LINES_AMONG_MANY
        opening = without_gutenberg_wrapping(opening, Counts())
        is_list = opening.count("\n") + 1 >= fewest and list_length(opening) >= fewest
        self._lists.add(is_list)
        return "list" if is_list else "file"

    def _plain_documents(
        self, file: File, name: str, unit: str, tally: Tally, is_shareable: Callable[[Document], bool]
    ) -> Iterator[Document]:
        settings, is_new = self._settings, self._settings.rules > 1
        known, fields = file_labels(name) | {"source": name}, labelling(settings)
        if missing := {*fields.values()} - {*known}:
            raise UserError(f"{file} is plain text, with no field {min(missing)}. Go by file or by folder.")
        labelled = Document(name, "", **{column: known[field] for column, field in fields.items()})
        is_notebook = is_new and file.form == ".ipynb"
        chunks = [notebook_text(file, settings.encoding)] if is_notebook else read_chunks(file, settings.encoding)
        # In source code, a marker inside a line is a string of the program's.
        texts: Iterator[str] = map(canonical, passages(chunks, tally.counts, inline=is_new and not file.is_code))
        if settings.trim_gutenberg:
            texts = map(partial(without_gutenberg_wrapping, counts=tally.counts), texts)
        for passage in filter(is_shareable, numbered(labelled, texts, "#")):
            whole = "a notebook's cells" if is_notebook else "a file"
            is_part = passage.id != name and unit == "file"
            yield from tally.units(passage, f"a passage of {whole}" if is_part else whole, unit)


def _is_shareable(tally: Tally, document: Document) -> bool:
    if found := holds_a_key(document.text):
        tally.with_keys.append(document.id)
    return not found
