"""The module that `Trainer` runs: it turns a batch into a loss."""

import copy
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn.functional import embedding, pad
from transformers import GPT2Model

from .cuda_graph import CudaGraphed
from .embeddings import SparseEmbeddings
from .foreach import foreach
from .forward import hidden_states
from .loss import summed_nll
from .threads import StepThreads


class Objective(torch.nn.Module):
    """The output layer is tied to the embeddings, so `body` holds every weight of the model.

    With `sparse` embeddings, those are trained in place of the body's own.
    """

    def __init__(
        self,
        body: GPT2Model,
        dtype: torch.dtype,
        dropout: float,
        threads: StepThreads,
        sparse: SparseEmbeddings | None = None,
    ) -> None:
        super().__init__()
        self.body, self.sparse, self._dtype, self._dropout, self._threads = body, sparse, dtype, dropout, threads
        tokens, *others = body.parameters()
        # What is dropped depends on the parts, and must not depend on the threads.
        self._parts = 2 if dropout and tokens.is_cpu else threads.count
        tokens.requires_grad_(sparse is None)
        self._weights, self.graphed = [sparse.in_use if sparse else tokens, *others], CudaGraphed(self._work)

    def weight_groups(self) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
        """The blocks' matrices, the embeddings, and the gains and biases."""
        matrices: list[Tensor] = [weight for weight in self.body.h.parameters() if weight.ndim == 2]
        return matrices, [self._weights[0], self.body.wpe.weight], [w for w in self._weights if w.ndim == 1]

    def update_body(self) -> None:
        """Before it is scored or saved."""
        if self.sparse:
            self.body.wte.weight.copy_(self.sparse.rows(slice(None)))

    # `Trainer` walks the tree of modules four times a step through these two, which outlasts a small model's step.
    def parameters(self, recurse: bool = True) -> Iterator[torch.nn.Parameter]:
        return iter(self._weights)

    def train(self, mode: bool = True) -> Self:
        return self

    @cached_property
    def _twin(self) -> tuple[GPT2Model, list[Tensor]]:
        """A body and its weights, in the same memory but free of a launcher's hooks, which a recording cannot hold.

        It is made at the first step, since `Trainer` may move the weights before that.
        """
        originals = list(self.body.parameters())
        weights: list[Tensor] = [torch.nn.Parameter(weight.detach()) for weight in originals]
        return copy.deepcopy(self.body, dict(zip(map(id, originals), weights, strict=True))), weights

    def _work(
        self,
        inputs: Tensor,
        targets: Tensor,
        rows: Tensor | None = None,
        bias: Tensor | None = None,
        *,
        generator: torch.Generator | None = None,
    ) -> list[Tensor]:
        """The summed NLL, then its gradient for each weight. Ids are places among `rows`, where those are given."""
        body, (tokens, *others) = self._twin
        tokens = tokens if rows is None else rows.detach().requires_grad_()
        with torch.autocast(inputs.device.type, enabled=False):  # whatever precision a launcher was told to use
            hidden = hidden_states(body, embedding(inputs, tokens), self._dtype, self._dropout, generator)
            nll = summed_nll(hidden, tokens, targets.flatten(), bias)
            return [nll.detach(), *torch.autograd.grad(nll, [tokens, *others])]

    def forward(
        self, inputs: Any, targets: Any, weight: float, tokens: Any = None, bias: Any = None
    ) -> dict[str, Tensor]:
        """They come as arrays, which `Trainer` leaves where they are: it would wait for the GPU to move tensors.

        `tokens` are those of a sampled softmax, and `bias` is added to their logits.
        """

        def moved(array: Any) -> Tensor:
            return torch.as_tensor(array).to(self._weights[0].device, non_blocking=self._weights[0].is_cuda)

        inputs, targets = moved(inputs), moved(targets)
        sampled = (self.sparse.use(moved(tokens)), moved(bias)) if self.sparse else ()
        if self._parts > 1:
            nll, *gradients = self._in_parts(inputs, targets, *sampled)
        else:  # shorter rows come in too many lengths to record
            is_full = inputs.shape[1] == self.body.config.n_positions
            nll, *gradients = (self.graphed if is_full else self._work)(inputs, targets, *sampled)
        if self.sparse:
            gradients[0] = pad(gradients[0], (0, 0, 0, len(self.sparse.in_use) - len(gradients[0])))
        return {"loss": _KnownGradients.apply(nll, gradients, *self._weights) * weight}  # type: ignore[no-untyped-call]

    def _in_parts(self, inputs: Tensor, targets: Tensor, *sampled: Tensor) -> list[Tensor]:
        count, _ = self._parts, self._twin  # made here, so that the threads do not race for it
        # Each part drops values by a generator of its own, so that it does not matter which draws first.
        generators = (torch.Generator().manual_seed(seed) for seed in torch.randint(2**62, (count,)).tolist())
        parts = zip(inputs.chunk(count), targets.chunk(count), generators, strict=False)
        total, *others = self._threads.run([partial(self._work, x, y, *sampled, generator=g) for x, y, g in parts])
        for other in others:
            foreach("add_", total, other)
        return total


class _KnownGradients(torch.autograd.Function):
    """Hands gradients that are already computed to the backward pass that `Trainer` starts."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, gradients: list[Tensor], *weights: Tensor) -> Tensor:
        ctx.gradients = gradients
        return value.clone()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None
        return None, None, *foreach("mul", gradients, scale)
