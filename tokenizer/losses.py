"""What a tokenizer that is not lossless does to a text."""

from collections import Counter

from rapidfuzz.distance import Levenshtein

from lmlab.configs.record import Record

from .codec import Ids, Tokenizer
from .spans import spans

_COMPARED_CHARACTERS = 5000  # at once: lining two texts up takes time that grows with the square of their length
_MOST_CHARACTERS = 300_000  # of changed text; the rest is taken to be like it
_LONGEST_QUOTE = 12


class Change(Record):
    before: str
    after: str
    count: int


class Losses:
    def __init__(self) -> None:
        self._documents = self.changed_documents = 0
        self._characters = self._in_changed = self._compared = self._edits = 0
        self._changes = Counter[tuple[str, str]]()

    def add(self, tokenizer: Tokenizer, text: str, ids: Ids) -> None:
        self._documents, self._characters = self._documents + 1, self._characters + len(text)
        if tokenizer.round_trips(text, ids):
            return
        self.changed_documents, self._in_changed = self.changed_documents + 1, self._in_changed + len(text)
        for number, span in enumerate(spans(text, _COMPARED_CHARACTERS)):
            if self._compared < _MOST_CHARACTERS:
                self._compare(tokenizer, span.removeprefix(" ") if number else span)

    def _compare(self, tokenizer: Tokenizer, text: str) -> None:
        ids = tokenizer.encode(text).tolist()
        back = tokenizer.decode(ids).lstrip() if tokenizer.lossy else tokenizer.backend.decode(ids, False)
        self._compared += len(text)
        changed = [(0, 0, 0, 0)]
        for kind, start, stop, back_start, back_stop in Levenshtein.opcodes(text, back).as_list():
            if kind != "equal":
                if (changed[-1][1], changed[-1][3]) == (start, back_start):  # one change, told in two steps
                    start, _, back_start, _ = changed.pop()
                changed.append((start, stop, back_start, back_stop))
        for start, stop, back_start, back_stop in (change for change in changed if any(change)):
            self._edits += max(stop - start, 1)
            self._changes[text[start:stop][:_LONGEST_QUOTE], back[back_start:back_stop][:_LONGEST_QUOTE]] += 1

    @property
    def shares(self) -> tuple[float, float]:
        """Of the documents that are changed, and of the characters."""
        edits = self._edits * self._in_changed / max(self._compared, 1)
        return self.changed_documents / self._documents, min(edits / self._characters, 1.0)

    def commonest(self) -> list[Change]:
        return [Change(before=old, after=new, count=count) for (old, new), count in self._changes.most_common(5)]
