"""The rows that training sees. Row number n is a function of the seed alone, so a resumed run needs no state."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ..base.model import IGNORED, Window
from ..corpus.tokenized import TokenizedCorpus
from ..corpus.tokens import Stream
from ..scoring.score import encode_examples
from ..scoring.windows import slide

Table = NDArray[np.int64]  # rows × length


class Rows(Protocol):
    per_epoch: int
    targets_per_epoch: int

    def take(self, epoch: int, places: range) -> tuple[Table, Table]:
        """Inputs and targets of the rows at these places of an epoch."""


def batch(rows: Rows, first: int, count: int) -> tuple[Table, Table]:
    """Rows are numbered on from one epoch into the next."""
    parts = []
    while count:
        epoch, place = divmod(first, rows.per_epoch)
        taken = min(count, rows.per_epoch - place)
        parts.append(rows.take(epoch, range(place, place + taken)))
        first, count = first + taken, count - taken
    return np.concatenate([inputs for inputs, _ in parts]), np.concatenate([targets for _, targets in parts])


class PackedRows:
    """Each epoch joins the documents into a ring in a new order, cuts it at a new offset, and shuffles the cuts."""

    def __init__(self, stream: Stream, context_tokens: int, seed: int) -> None:
        self._stream, self._context, self._seed = stream, context_tokens, seed
        self.per_epoch = -(-stream.targets // context_tokens)  # the last row wraps around, so nothing is dropped
        self.targets_per_epoch = self.per_epoch * context_tokens
        self._layout = lru_cache(maxsize=2)(self._lay_out)

    def _lay_out(self, epoch: int) -> tuple[Table, Table, Table]:
        random = np.random.default_rng([self._seed, epoch])
        order = random.permutation(self._stream.documents)
        ring_starts = np.cumulative_sum(np.diff(self._stream.starts)[order], include_initial=True)[:-1]
        cuts = random.permutation(self.per_epoch) * self._context + random.integers(self._context)
        return ring_starts, self._stream.starts[order] - ring_starts, cuts

    def take(self, epoch: int, places: range) -> tuple[Table, Table]:
        ring_starts, shifts, cuts = self._layout(epoch)
        on_ring = (cuts[places.start : places.stop, None] + np.arange(self._context + 1)) % self._stream.targets
        ids = self._stream.ids[on_ring + shifts[np.searchsorted(ring_starts, on_ring, "right") - 1]].astype(np.int64)
        return ids[:, :-1], ids[:, 1:]


class PaddedRows:
    """One sequence a row, cut off at the context and padded up to it. Only its scored ids are targets."""

    def __init__(
        self, sequence: Callable[[int], Window], targets: Sequence[int], context_tokens: int, seed: int
    ) -> None:
        """`targets` is how many of each sequence's targets fit in a row."""
        self._sequence, self._context = sequence, context_tokens
        self.per_epoch, self.targets_per_epoch = len(targets), sum(targets)
        self._order = lru_cache(maxsize=2)(lambda epoch: np.random.default_rng([seed, epoch]).permutation(len(targets)))

    def take(self, epoch: int, places: range) -> tuple[Table, Table]:
        inputs = np.zeros((len(places), self._context), dtype=np.int64)
        targets = np.full_like(inputs, IGNORED)
        for row, index in enumerate(self._order(epoch)[places.start : places.stop]):
            sequence = self._sequence(index)
            ids, first_target = sequence.ids[: self._context + 1], len(sequence.ids) - sequence.scored
            inputs[row, : len(ids) - 1] = ids[:-1]
            targets[row, first_target - 1 : len(ids) - 1] = ids[first_target:]
        return inputs, targets


def padded_documents(stream: Stream, context_tokens: int, seed: int) -> PaddedRows:
    def document(index: int) -> Window:
        ids = stream.document(index)
        return Window(ids, len(ids) - 1)

    return PaddedRows(document, np.diff(stream.starts).clip(max=context_tokens).tolist(), context_tokens, seed)


@lru_cache(maxsize=1)  # a plan is drafted many times
def answer_sequences(data: TokenizedCorpus) -> list[Window]:
    """Each answer to train on, after its prompt, and with an end marker so that the model learns to stop."""
    examples = [example._replace(ends=True) for example in data.examples("train")]
    return encode_examples(data.tokenizer, data.tokenizer.end_id, examples)


def padded_answers(data: TokenizedCorpus, context_tokens: int, seed: int) -> PaddedRows:
    """One that does not fit takes several rows, each with as much of what came before as there is room for."""
    stride = max(context_tokens // 2, 1)
    rows = [row for sequence in answer_sequences(data) for row in slide(sequence, context_tokens, stride)]
    return PaddedRows(rows.__getitem__, [row.scored for row in rows], context_tokens, seed)
