"""Muon for the blocks' matrices and AdamW for the rest, as one optimizer, so that one schedule drives both.

Muon is from Jordan and others, 2024. docs/words.md links the sources.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from lmlab.configs.schema import TrainSettings

from ..gpt2.cuda_graph import CudaGraphed
from ..gpt2.foreach import foreach
from ..gpt2.matmul import batched_matmul
from ..gpt2.objective import Objective
from ..gpt2.threads import StepThreads
from .stock import StockObjective

MOMENTUM = 0.9
WARM_UP_STEPS = 10
DECAY_SHARE = 0.7
# Four quintics that bring all but the smallest singular values near 1, after the Polar Express (Amsel and others,
# 2025). A fifth, for a closer fit, trains no better.
_NEWTON_SCHULZ = ((8.2, -23.5, 17.3), (4.1, -2.9, 0.54), (3.9, -2.9, 0.55), (3.2, -2.4, 0.5))


def learning_rate_factor(step: int, steps: int, before: int = 0) -> float:
    """A short warm-up, a plateau, then a straight line to zero. After steps `before`, it is the end of a longer run."""
    step, steps = before + step, before + steps
    return min((step + 1) / min(WARM_UP_STEPS, steps), 1.0, (1 - step / steps) / DECAY_SHARE)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Keep the singular vectors of each of a stack of matrices, and set its singular values near 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x: Tensor = matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) * 1.02 + 1e-12)
    for linear, cubic, quintic in _NEWTON_SCHULZ:
        gram = batched_matmul(x.mT, x) if tall else batched_matmul(x, x.mT)
        factor = batched_matmul(gram, gram, gram, cubic, quintic)
        x = batched_matmul(x, factor, x, linear) if tall else batched_matmul(factor, x, x, linear)
    return x


class MuonWithAdamW(torch.optim.AdamW):
    def __init__(
        self, objective: Objective | StockObjective, settings: TrainSettings, dtype: torch.dtype, threads: StepThreads
    ) -> None:
        """`settings` are resolved ones. Sparse embeddings take their own step."""
        (matrices, embeddings, vectors), muon = objective.weight_groups(), settings.optimizer == "muon"
        groups: Any = [
            {"params": matrices, "lr": settings.lr, "weight_decay": settings.weight_decay, "muon": muon},
            {"params": embeddings, "lr": settings.embedding_lr, "weight_decay": settings.embedding_weight_decay},
            {"params": vectors, "lr": 2 * (settings.embedding_lr or 0), "weight_decay": 0.0},
        ]
        super().__init__(groups, betas=(0.8, 0.99), eps=1e-10, fused=True)
        self.graphed, self._threads = CudaGraphed(partial(_muon_updates, dtype=dtype)), threads
        self._shares = [share for share in _shared_out(matrices, threads.count) if share and muon]
        self._sparse = objective.sparse
        self._outputs_first = objective.outputs_first if isinstance(objective, StockObjective) else set()

    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        tasks: list[Callable[[], object]] = [partial(self._muon_step, s, list(map(_taken, s))) for s in self._shares]
        if self._sparse:
            group, gradient = self.param_groups[1], _taken(self._sparse.in_use)
            tasks.append(partial(self._sparse.step, gradient, group["lr"], group["weight_decay"]))
        self._threads.run([*tasks, super().step])

    @torch.no_grad()
    def _muon_step(self, weights: list[Tensor], gradients: list[Tensor]) -> None:
        group = self.param_groups[0]
        for weight in weights:
            if not self.state[weight]:
                self.state[weight].update(momentum=torch.zeros_like(weight), step=torch.tensor(0.0))
        momenta = [self.state[weight]["momentum"] for weight in weights]
        foreach("lerp_", momenta, gradients, 1 - MOMENTUM)
        foreach("lerp_", gradients, momenta, MOMENTUM)  # Nesterov
        foreach("mul_", weights, 1 - group["lr"] * group["weight_decay"])
        if self._outputs_first:
            pairs = [
                (w.T, g.T) if w in self._outputs_first else (w, g) for w, g in zip(weights, gradients, strict=True)
            ]
            weights, gradients = map(list, zip(*pairs, strict=True))
        foreach("sub_", weights, self.graphed(*gradients), alpha=group["lr"])


def _taken(weight: Any) -> Tensor:
    """Its gradient, without which AdamW passes it by. An edited model may not use every weight."""
    gradient: Tensor = torch.zeros_like(weight) if weight.grad is None else weight.grad
    weight.grad = None
    return gradient


def _shared_out(weights: Sequence[Tensor], count: int) -> list[list[Tensor]]:
    """`count` lists of about the same size: the largest weights first, each to the list with the least so far."""
    shares: list[list[Tensor]] = [[] for _ in range(count)]
    for weight in sorted(weights, key=Tensor.numel, reverse=True):
        min(shares, key=lambda share: sum(map(Tensor.numel, share))).append(weight)
    return shares


def _muon_updates(*directions: Tensor, dtype: torch.dtype) -> list[Tensor]:
    """Each direction orthogonalized, all of one shape at once. Conv1D stores weights as (inputs, outputs)."""
    updates = [torch.empty_like(direction) for direction in directions]
    by_shape: dict[torch.Size, list[tuple[Tensor, Tensor]]] = defaultdict(list)
    for direction, update in zip(directions, updates, strict=True):
        # Query, key and value share one tensor, but they are three matrices.
        parts = 3 if direction.shape[1] == 3 * direction.shape[0] else 1
        for pair in zip(direction.to(dtype).chunk(parts, dim=1), update.chunk(parts, dim=1), strict=True):
            by_shape[pair[0].shape].append(pair)
    for (inputs, outputs), pairs in by_shape.items():
        found = orthogonalize(torch.stack([direction for direction, _ in pairs]))
        if outputs > inputs:
            found *= (outputs / inputs) ** 0.5
        foreach("copy_", [update for _, update in pairs], found.unbind())
    return updates
