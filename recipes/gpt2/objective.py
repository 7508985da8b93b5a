"""The module that `Trainer` runs: it turns a batch into a loss."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor
from transformers import GPT2Model

from .cuda_graph import CudaGraphed
from .foreach import foreach
from .forward import hidden_states
from .loss import summed_nll
from .threads import StepThreads


class Objective(torch.nn.Module):
    """The output layer is tied to the embeddings, so `body` holds every weight of the model."""

    def __init__(self, body: GPT2Model, dtype: torch.dtype, dropout: float, threads: StepThreads) -> None:
        super().__init__()
        self.body, self._dtype, self._dropout, self._threads = body, dtype, dropout, threads
        self._weights, self.graphed = list(body.parameters()), CudaGraphed(self._work)

    def weight_groups(self) -> tuple[list[Tensor], list[Tensor], list[Tensor]]:
        """The blocks' matrices, the embeddings, and the gains and biases."""
        matrices: list[Tensor] = [weight for weight in self.body.h.parameters() if weight.ndim == 2]
        return matrices, [self.body.wte.weight, self.body.wpe.weight], [w for w in self._weights if w.ndim == 1]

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
        weights: list[Tensor] = [torch.nn.Parameter(weight.detach()) for weight in self._weights]
        return copy.deepcopy(self.body, dict(zip(map(id, self._weights), weights, strict=True))), weights

    def _work(self, inputs: Tensor, targets: Tensor, generator: torch.Generator | None = None) -> list[Tensor]:
        """The summed NLL, then its gradient for each weight."""
        body, weights = self._twin
        with torch.autocast(inputs.device.type, enabled=False):  # whatever precision a launcher was told to use
            hidden = hidden_states(body, inputs, self._dtype, self._dropout, generator)
            nll = summed_nll(hidden, body.wte.weight, targets.flatten())
            return [nll.detach(), *torch.autograd.grad(nll, weights)]

    def forward(self, inputs: Any, targets: Any, weight: float) -> dict[str, Tensor]:
        """They come as arrays, which `Trainer` leaves where they are: it would wait for the GPU to move tensors."""
        device = self._weights[0].device
        inputs, targets = (
            torch.as_tensor(ids).to(device, non_blocking=device.type == "cuda") for ids in (inputs, targets)
        )
        if self._threads.count > 1:
            nll, *gradients = self._in_halves(inputs, targets)
        else:  # shorter rows come in too many lengths to record
            is_full = inputs.shape[1] == self.body.config.n_positions
            nll, *gradients = (self.graphed if is_full else self._work)(inputs, targets)
        return {"loss": _KnownGradients.apply(nll, gradients, *self._weights) * weight}  # type: ignore[no-untyped-call]

    def _in_halves(self, inputs: Tensor, targets: Tensor) -> list[Tensor]:
        # Each half drops values by a generator of its own, so that it does not matter which draws first.
        generators = (torch.Generator().manual_seed(seed) for seed in torch.randint(2**62, (2,)).tolist())
        halves = list(zip(inputs.chunk(2), targets.chunk(2), generators, strict=False))
        total, *others = self._threads.map(lambda half: self._work(*half), halves)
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
