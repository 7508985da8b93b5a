"""Muon for the blocks' matrices and AdamW for the rest, as one optimizer, so that one schedule drives both."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from transformers import GPT2Model

from ...configs.schema import TrainSettings
from .halves import Halves

MOMENTUM = 0.9
WARM_UP_STEPS = 10
DECAY_SHARE = 0.7
# Four quintics that bring all but the smallest singular values near 1. A fifth, for a closer fit, trains no better.
_NEWTON_SCHULZ = ((8.2, -23.5, 17.3), (4.1, -2.9, 0.54), (3.9, -2.9, 0.55), (3.2, -2.4, 0.5))


def learning_rate_factor(step: int, steps: int) -> float:
    """A short warm-up, a plateau, then a straight line to zero."""
    return min((step + 1) / min(WARM_UP_STEPS, steps), 1.0, (1 - step / steps) / DECAY_SHARE)


def orthogonalize(matrices: Tensor) -> Tensor:
    """Keep the singular vectors of each of a stack of matrices, and set its singular values near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    x: Tensor = matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) * 1.02 + 1e-12)
    for linear, cubic, quintic in _NEWTON_SCHULZ:
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x


class MuonWithAdamW(torch.optim.AdamW):
    def __init__(self, body: GPT2Model, settings: TrainSettings, dtype: torch.dtype, halves: Halves) -> None:
        """`settings` are resolved ones. Under `optimizer: adamw` this is plain AdamW."""
        groups: list[dict[str, Any]] = [
            {
                "params": [parameter for parameter in body.h.parameters() if parameter.ndim == 2],
                "lr": settings.lr,
                "weight_decay": settings.weight_decay,
                "muon": settings.optimizer == "muon",
            },
            {
                "params": [body.wte.weight, body.wpe.weight],
                "lr": settings.embedding_lr,
                "weight_decay": settings.embedding_weight_decay,
            },
            {
                "params": [parameter for parameter in body.parameters() if parameter.ndim == 1],
                "lr": 2 * (settings.embedding_lr or 0),
                "weight_decay": 0.0,
            },
        ]
        super().__init__(groups, betas=(0.8, 0.99), eps=1e-10, fused=True)
        self._dtype, self._halves = dtype, halves

    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        if self.param_groups[0]["muon"]:
            # Sorted by size and dealt in turn, so that both halves have as much to do.
            weights, count = sorted(self.param_groups[0]["params"], key=Tensor.numel), self._halves.count
            self._halves.map(self._muon_step, [weights[start::count] for start in range(count)])
        super().step()

    @torch.no_grad()
    def _muon_step(self, weights: list[Any]) -> None:
        group = self.param_groups[0]
        by_shape: dict[torch.Size, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        for weight in weights:
            state = self.state[weight]
            if not state:
                state.update(momentum=torch.zeros_like(weight), step=torch.tensor(0.0))
            direction = weight.grad.lerp_(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)  # Nesterov
            weight.grad = None  # which makes AdamW pass it by
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            # Query, key and value share one tensor, but they are three matrices.
            parts = 3 if weight.shape[1] == 3 * weight.shape[0] else 1
            for pair in zip(weight.chunk(parts, dim=1), direction.to(self._dtype).chunk(parts, dim=1), strict=True):
                by_shape[pair[0].shape].append(pair)
        for (inputs, outputs), pairs in by_shape.items():  # Conv1D stores weights as (inputs, outputs)
            updates = orthogonalize(torch.stack([direction for _, direction in pairs])).float()
            for (weight, _), update in zip(pairs, updates, strict=True):
                weight.sub_(update, alpha=group["lr"] * max(1, outputs / inputs) ** 0.5)
