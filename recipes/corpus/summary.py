"""What a result says of its corpus."""

from dataclasses import field

from lmlab.configs.record import Note, Record


class SplitSize(Record):
    documents: int
    bytes: int
    characters: int
    lengths: list[int]  # lengths[i] counts the documents of 2**i bytes up to 2**(i + 1)


class Copies(Record):
    exact: int
    near: int


class Excerpt(Record):
    id: str
    text: str


class CorpusSummary(Record):
    name: str = ""
    cache_name: str = ""
    fingerprint: str
    rules: int = 1
    already_split: bool
    splits: dict[str, SplitSize]  # a split with no documents is absent
    copies: Copies | None
    section_length: int | None = None  # in characters, where documents were cut
    read: str = "Read the text from the cache."
    document: str = ""  # what one is
    excerpt: list[Excerpt] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    holds_keys: bool = False

    @property
    def is_list(self) -> bool:
        """Of names or single words."""
        return self.splits["train"].bytes < 16 * self.splits["train"].documents
