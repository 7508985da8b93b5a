"""Embeddings that cost nothing in a step that does not use them.

While it trains, a token's embedding is a sum: a row of its own, and rows that it shares with tokens of similar
spelling. So a rare word learns from its relatives. The saved model holds the sums, and is a stock one.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

_MEMORY = 0.998  # of a row's mean squared gradient, from one step to the next
_SHARED_RATE = 0.5  # of a token's own
_DECAY_EVERY = 32  # steps: it is the one thing that touches every row


def _traits(piece: bytes) -> list[tuple[object, ...]]:
    """Its first letters, its last, and how it opens."""
    text = piece.decode(errors="ignore")
    word, is_spaced = text.strip(), text.startswith(" ")
    opening = is_spaced, word[:1].isupper(), word[:1].isdigit()
    return [(word.lower()[:5] or piece,), (is_spaced, word.lower()[-2:] or piece), opening]


class SparseEmbeddings(torch.nn.Module):
    table: Tensor  # each token's own row, then the shared ones
    parts: Tensor  # for each token, the rows that it is the sum of
    rates: Tensor
    mean_squares: Tensor
    last_used: Tensor
    steps: Tensor

    def __init__(self, start: Tensor, pieces: Sequence[bytes], most_in_use: int) -> None:
        super().__init__()
        vocabulary, width = start.shape
        numbers: dict[object, int] = {}
        traits = map(_traits, [*pieces, *[b""] * (vocabulary - len(pieces))])  # a model may have spare rows
        shared = torch.tensor([[numbers.setdefault(trait, len(numbers)) for trait in some] for some in traits])
        parts = torch.cat([torch.arange(vocabulary)[:, None], vocabulary + shared], dim=1)
        rates = torch.tensor([1.0] * vocabulary + [_SHARED_RATE] * len(numbers))
        self.register_buffer("parts", parts, persistent=False)
        self.register_buffer("rates", rates, persistent=False)
        self.register_buffer("table", torch.cat([start.detach(), start.new_zeros(len(numbers), width)]))
        self.register_buffer("mean_squares", torch.zeros_like(rates))
        self.register_buffer("last_used", torch.zeros_like(rates, dtype=torch.int64))
        self.register_buffer("steps", torch.tensor(0))
        # Only its gradient counts, which `Trainer` accumulates and a launcher averages as it does any other.
        self.in_use = torch.nn.Parameter(torch.zeros(most_in_use, width))
        self._used = self.parts

    def rows(self, tokens: Tensor | slice) -> Tensor:
        return embedding_bag(self.parts[tokens], self.table, mode="sum")

    def use(self, tokens: Tensor) -> Tensor:
        """The rows of this step."""
        self._used = self.parts[tokens]
        return self.rows(tokens)

    @torch.no_grad()
    def step(self, gradient: Tensor, lr: float, weight_decay: float) -> None:
        """RMSprop, with one scale for each row. The steps that left a row out count as gradients of zero."""
        places, order = self._used.flatten().sort(stable=True)
        rows, counts = places.unique_consecutive(return_counts=True)
        summed = embedding_bag(order // self._used.shape[1], gradient, counts.cumsum(0) - counts, mode="sum")
        step = int(self.steps.add_(1))
        squares = self.mean_squares[rows] * _MEMORY ** (step - self.last_used[rows])
        squares += (1 - _MEMORY) / summed.shape[1] * torch.linalg.vector_norm(summed, dim=1).square()
        self.mean_squares[rows], self.last_used[rows] = squares, step
        scales = -lr * self.rates[rows] / ((squares / (1 - _MEMORY**step)).sqrt() + 1e-10)
        self.table.index_copy_(0, rows, self.table.index_select(0, rows).addcmul_(summed, scales[:, None]))
        if step % _DECAY_EVERY == 0:
            self.table.mul_((1 - lr * weight_decay) ** _DECAY_EVERY)
