"""Which files of a folder are its text, and why the others are not."""

import contextlib
import mimetypes
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple

from pathspec import GitIgnoreSpec

from lmlab.configs.errors import UserError
from lmlab.configs.record import Note
from lmlab.configs.schema import CorpusSettings

from ..base.formatting import percent, some_of
from ..base.storage import cache_root, data_root
from . import private
from .readers.files import File, is_binary, read_opening
from .source import printable
from .tree import Folder, disk_folder, zip_folder

_IGNORE_FILES = (".gitignore", ".ignore")
_ABOUT_THE_FOLDER = re.compile(r"(?i)(.*/)?(readme|licen[cs]e|copying|citation)[^/]*")
_DEEPEST_ARCHIVE = 3


class Reason(Enum):
    HIDDEN = "hidden"
    KEYS = "holding keys or passwords"
    PACKAGES = "environments or other people's packages"
    OUTPUT = "lmlab's output"
    IGNORED = "listed in an ignore file"
    NOT_CHOSEN = "not matching --files"
    BINARY = "not text"
    BESIDE_SPLITS = "lying beside the given splits"


class _Rules(NamedTuple):
    """One ignore file. It sees a name with `strip` taken off its start, and `add` put there."""

    spec: GitIgnoreSpec
    strip: str = ""
    add: str = ""


@dataclass
class Listing:
    files: list[File] = field(default_factory=list)
    skipped: dict[Reason, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))  # sizes, by name
    holds_keys: bool = False

    def size(self, *reasons: Reason) -> int:
        return sum(size for reason in reasons for size in self.skipped.get(reason, {}).values())

    def notes(self) -> list[Note]:
        read = sum(file.size for file in self.files)
        total, notes = max(read + self.size(*Reason), 1), []
        for reason in (reason for reason in Reason if self.skipped.get(reason)):
            names = sorted(self.skipped[reason], key=lambda name: -self.skipped[reason][name])
            share = "" if reason is Reason.HIDDEN else f" ({percent(self.size(reason) / total)} of the bytes)"
            text = printable(f"Skipped as {reason.value}{share}: {some_of(names, 6)}.")
            notes.append(Note(code=reason.name.lower().replace("_", "-"), text=text))
        if self.size(Reason.IGNORED) > read:
            remedy = "To read that too, add --no-ignore, or name the ignored folder as the corpus."
            notes.append(Note(code="mostly-ignored", text=f"Ignore rules leave out most of the folder. {remedy}"))
        return notes


def is_about_the_folder(file: File) -> bool:
    return bool(_ABOUT_THE_FOLDER.fullmatch(file.name))


def list_folder(root: Path, settings: CorpusSettings) -> Listing:
    """`root` is a folder or a zip archive. It is an error if most of what might be its text cannot be read."""
    top = disk_folder(root) if root.is_dir() else zip_folder(File.at(root))
    if settings.rules == 1:
        return _Walk(settings).listing(top, [])
    if (root / "lmlab.json").is_file() or (root / "reference" / "tokenizer_config.json").is_file():
        raise UserError(f"{root} is a run or a model that lmlab made, not a corpus. Name the text itself.")
    above = _rules_above(root) if settings.ignore else []
    listing = _Walk(settings).listing(top, above)
    if above and not listing.files:  # the folder itself is ignored, and the user has named it
        listing = _Walk(settings).listing(top, [])
    _require_text(root, listing)
    return listing


def _require_text(root: Path, listing: Listing) -> None:
    texts = [file for file in listing.files if not is_about_the_folder(file)]
    # Pictures and sound beside a text are seldom what was meant, however large they are.
    lost = {name: size for name, size in listing.skipped[Reason.BINARY].items() if not texts or not _is_media(name)}
    read = sum(file.size for file in listing.files)
    if sum(lost.values()) > read:
        share = percent(sum(lost.values()) / (sum(lost.values()) + read), 0)
        form = max(texts or listing.files, key=lambda file: file.size).form if read else None
        raise UserError(
            f"Most of {root} is not text that lmlab reads ({share} of the bytes): {some_of(list(lost))}. "
            "Save or unpack those as plain text, JSONL or CSV."
            + ("" if form is None else f" To read only the rest, choose it, as in --files '*{form}'.")
        )
    if not listing.files:
        raise UserError(" ".join([f"{root} holds no text to read.", *(note.text for note in listing.notes())]))


def _is_media(name: str) -> bool:
    return (mimetypes.guess_type(name)[0] or "").startswith(("image/", "audio/", "video/", "font/"))


def _spec(file: File) -> GitIgnoreSpec:
    lines: list[Any] = []
    for line in read_opening(file, "utf-8")[0].split("\n"):
        with contextlib.suppress(ValueError):  # git passes over a broken pattern too
            lines += GitIgnoreSpec.from_lines([line], backend="simple").patterns
    return GitIgnoreSpec(lines, backend="simple")


def _rules_above(root: Path) -> list[_Rules]:
    """Those of the git repository that `root` lies in, the outermost first."""
    root = root.resolve()
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), None)
    if top is None or not root.is_dir():
        return []
    folders = [folder for folder in reversed(root.parents) if folder.is_relative_to(top)]
    places = [(top, ".git/info/exclude"), *((folder, name) for folder in folders for name in _IGNORE_FILES)]
    return [
        _Rules(_spec(File.at(folder / name)), add="".join(f"{part}/" for part in root.relative_to(folder).parts))
        for folder, name in places
        if (folder / name).is_file()
    ]


def _is_ignored(name: str, rules: Sequence[_Rules]) -> bool:
    """The innermost ignore file that speaks of the name decides."""
    verdicts = (each.spec.check_file(each.add + name.removeprefix(each.strip)).include for each in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


class _Walk:
    def __init__(self, settings: CorpusSettings) -> None:
        self._settings, self._found = settings, Listing()
        self._chosen = GitIgnoreSpec.from_lines(settings.files.split(",")) if settings.files else None
        self._visited: set[Path] = set()
        self._own_folders = {cache_root().resolve(), data_root().resolve()}
        self._redirected = []
        for descriptor in (1, 2):
            with contextlib.suppress(OSError):
                self._redirected.append(os.fstat(descriptor))

    def listing(self, top: Folder, rules: Sequence[_Rules]) -> Listing:
        self._enter(top, top.entries(), rules)
        if self._settings.rules > 1:
            self._skip_exports()
        return self._found

    def _skip_exports(self) -> None:
        """An export is read only where it is all of the corpus."""
        found, names = self._found, {file.name for file in self._found.files}
        candidates = (file for file in found.files if file.form == ".jsonl")
        exports = {file for file in candidates if private.is_export(file, read_opening(file, "utf-8")[0], names)}
        if not all(file in exports or is_about_the_folder(file) for file in found.files):
            found.skipped[Reason.OUTPUT] |= {file.name: file.size for file in exports}
            found.files = [file for file in found.files if file not in exports]

    def _enter(self, folder: Folder, entries: dict[str, File | Folder], rules: Sequence[_Rules]) -> None:
        if folder.path:
            self._visited.add(folder.path.resolve())
        if self._settings.ignore and self._settings.rules > 1:
            found = (entries.get(name) for name in _IGNORE_FILES)
            rules = [*rules, *(_Rules(_spec(file), folder.name) for file in found if isinstance(file, File))]
        for name, entry in sorted(entries.items(), key=lambda item: (isinstance(item[1], Folder), item[0])):
            if name.startswith("."):
                if name not in _IGNORE_FILES:
                    self._found.skipped[Reason.HIDDEN][entry.name] = 0
            elif isinstance(entry, Folder):
                self._visit_folder(name, entry, rules)
            elif reason := self._reason_for_file(name, entry, folder, rules):
                self._found.skipped[reason][entry.name] = entry.size
            elif entry.form == ".zip":
                archive = zip_folder(entry, f"{entry.name}/")
                self._enter(archive, archive.entries(), rules)
            else:
                self._found.files.append(entry)

    def _visit_folder(self, name: str, folder: Folder, rules: Sequence[_Rules]) -> None:
        real = folder.path and folder.path.resolve()
        if real in self._visited:  # a loop of links
            return
        is_ignored = _is_ignored(folder.name, rules)
        entries = {} if is_ignored and real and not os.access(real, os.R_OK | os.X_OK) else folder.entries()
        reason = None
        if self._settings.rules == 1:
            reason = Reason.OUTPUT if "lmlab.json" in entries else None
        elif real in self._own_folders or private.is_output_folder(name, entries):
            reason = Reason.OUTPUT
        elif private.is_environment(name, entries):
            reason = Reason.PACKAGES
        elif is_ignored:
            reason = Reason.IGNORED
        if reason:
            self._found.skipped[reason][folder.name] = folder.size()
        else:
            self._enter(folder, entries, rules)

    def _reason_for_file(self, name: str, file: File, folder: Folder, rules: Sequence[_Rules]) -> Reason | None:
        if self._settings.rules == 1:
            if file.compression not in (None, "gzip") or file.form == ".zip":
                return Reason.BINARY
            opening = read_opening(file, self._settings.encoding)[0]
            self._found.holds_keys |= private.is_key_file(name) or private.holds_a_key(opening)
            return Reason.BINARY if is_binary(file, opening) else None
        if folder.path and any(os.path.samestat((folder.path / name).stat(), each) for each in self._redirected):
            return Reason.OUTPUT
        if private.is_key_file(name):
            return Reason.KEYS
        if _is_ignored(file.name, rules):
            return Reason.IGNORED
        if file.form == ".zip" and not file.compression and file.name.lower().count(".zip/") < _DEEPEST_ARCHIVE:
            return None
        if self._chosen and not self._chosen.match_file(file.name):
            return Reason.NOT_CHOSEN
        opening, is_all = read_opening(file, self._settings.encoding)
        if private.is_output_file(name, opening):
            return Reason.OUTPUT
        if is_binary(file, opening) or file.form == ".zip":
            return Reason.BINARY
        # A larger file is looked at as it is read, one row or passage at a time.
        return Reason.KEYS if is_all and private.holds_a_key(opening) else None
