"""What a run learns from and is judged on: a corpus or pairs, under one tokenizer, with the reference beside it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from pathlib import Path

from lmlab.configs.schema import CorpusSettings
from lmlab.tokenizer.codec import Tokenizer
from lmlab.tokenizer.spans import batches
from lmlab.tokenizer.spec import SAMPLE_BYTES

from ..base.formatting import counted
from ..base.storage import digest
from .corpus import Corpus, load_corpus
from .documents import Document
from .examples import Example, read_pairs, whole
from .seen import Memory
from .source import WHOLE, Source, Tally, printable
from .tokens import Stream, token_stream
from .words import WordIndex


@dataclass(frozen=True)
class TokenizedCorpus:
    corpus: Corpus
    tokenizer: Tokenizer
    reference: Tokenizer | None  # None with a lossy tokenizer, whose scores no reference can rescue
    pairs: Sequence[Example] = ()  # where there are any, a document's id is a place among them
    base_memories: Sequence[Path] = ()  # what a model that is continued had seen before

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Without the stream, which another process maps from the cache."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def stream(self) -> Stream:
        return token_stream(self.corpus, "train", self.tokenizer)

    @property
    def bytes_per_token(self) -> float:
        return self.corpus.bytes("train") / self.stream.targets

    def examples(self, split: str) -> Iterator[Example]:
        documents = self.corpus.documents(split)
        return (self.pairs[int(document.id)] for document in documents) if self.pairs else whole(documents)

    def sample(self, split: str, size: int) -> list[Example]:
        """About `size` bytes for a quick check, the same for every tokenizer."""
        if self.pairs:
            return next(batches(self.examples(split), lambda pair: len(pair.prompt) + len(pair.text), size))
        has_ends = self.corpus.summary.rules > 1  # an earlier run's checks must compare with one another
        return [Example(d.id, "", d.text, ends and has_ends, d.group) for d, ends in self.corpus.pieces(split, size)]


def pairs_corpus(path: Path, settings: CorpusSettings, base: Sequence[Memory]) -> tuple[Corpus, list[Example]]:
    """Pairs are split as documents are, each as its prompt and continuation together."""
    pairs = read_pairs(path, settings.encoding)
    has_groups = any(pair.group for pair in pairs)
    documents = [
        Document(str(place), pair.prompt + pair.text, pair.group or pair.id * has_groups)
        for place, pair in enumerate(pairs)
    ]

    def read(tally: Tally) -> Iterator[Document]:
        return (part for document in documents for part in tally.units(document, "a prompt and its answer", "file"))

    content, description = digest(documents), printable(f"{counted(len(pairs), 'pair')} from {path.name}")
    source = Source({WHOLE: read}, content, description, files={printable(path.name): content}, may_be_cut=False)
    reading = {"source": str(path), "split": settings.split and len(pairs) >= 3}
    return load_corpus(settings.model_copy(update=reading), source, base), pairs


@lru_cache(maxsize=1)  # a comparison asks once for each of its runs
def training_words(corpus: Corpus) -> WordIndex:
    return WordIndex(corpus.sample("train", SAMPLE_BYTES))
