"""What a run learns from and is judged on: a corpus or pairs, under one tokenizer, with the reference beside it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from pathlib import Path

from lmlab.configs.schema import CorpusSettings
from lmlab.tokenizer.chat import Chat
from lmlab.tokenizer.codec import Tokenizer
from lmlab.tokenizer.spans import batches
from lmlab.tokenizer.spec import SAMPLE_BYTES

from ..base.formatting import counted
from ..base.storage import digest
from .corpus import Corpus, load_corpus
from .documents import Document
from .examples import Example, answers_in, read_pairs, whole
from .readers.conversations import ASSISTANT
from .seen import Memory
from .source import WHOLE, Source, Tally, printable
from .tokens import Stream, token_stream
from .words import WordIndex


@dataclass(frozen=True, eq=False)
class TokenizedCorpus:
    corpus: Corpus
    tokenizer: Tokenizer
    reference: Tokenizer | None  # None with a lossy tokenizer, whose scores no reference can rescue
    pairs: Sequence[Example] = ()  # where there are any, a document's id is a place among them
    base_memories: Sequence[Path] = ()  # what a model that is continued had seen before
    answers_only: bool = False  # of a corpus of conversations

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        """Without the stream, which another process maps from the cache."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def stream(self) -> Stream:
        return token_stream(self.corpus, "train", self.tokenizer)

    @property
    def bytes_per_token(self) -> float:
        return self.corpus.bytes("train") / self.stream.targets

    @property
    def fingerprint(self) -> str:
        """Of the text."""
        pairs = [(pair.id, pair.prompt, pair.text, pair.ends, pair.group) for pair in self.pairs]
        return digest(pairs)[:12] if pairs else self.corpus.fingerprint

    @property
    def has_answers(self) -> bool:
        return self.answers_only or bool(self.pairs)

    @cached_property
    def chat(self) -> Chat | None:
        if not self.has_answers:
            return None
        return "turns" if any(e.prompt.endswith(f"{ASSISTANT}:\n") for e in self.examples("train")) else "continuation"

    def examples(self, split: str) -> Iterator[Example]:
        documents = self.corpus.documents(split)
        if self.pairs:
            return (self.pairs[int(document.id)] for document in documents)
        return answers_in(documents) if self.answers_only else whole(documents)

    def sample(self, split: str, size: int) -> list[Example]:
        """About `size` bytes for a quick check, the same for every tokenizer."""
        if self.has_answers:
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
