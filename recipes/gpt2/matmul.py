"""Matrix products. In float32 on a CPU they go to oneDNN where that is faster: on some CPUs twice, on others not."""

import timeit
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor

from lmlab.configs.record import Record
from lmlab.configs.system import machine

from ..base.storage import cached_record

_FEWEST_ROWS = 64  # oneDNN takes longer to start on a product than a smaller one lasts
_FEWEST_STACKED = 160**2  # values in a matrix: below this, one call for a whole stack wins


class _Library(Record):
    is_onednn: bool


@cache
def onednn_is_faster() -> bool:
    """Than torch's default. It is remembered, since the two round differently."""

    def race() -> _Library:
        x, weight = torch.ones(512, 128), torch.ones(128, 512)
        rivals = partial(_OneDnnMatmul.apply, x, weight, None), partial(torch.mm, x, weight)
        try:
            onednn, default = torch.tensor([[timeit.timeit(r, number=3) for r in rivals] for _ in range(12)]).amin(0)
        except (AttributeError, RuntimeError):  # the operation has a private name, and some builds lack it
            return _Library(is_onednn=False)
        return _Library(is_onednn=bool(onednn < 0.9 * default))

    return cached_record(_Library, machine(), race).is_onednn


def _suits_onednn(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32 and x.shape[-2] >= _FEWEST_ROWS and onednn_is_faster()


def matmul(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight + bias"""
    if _suits_onednn(x):
        found: Tensor = _OneDnnMatmul.apply(x, weight, bias)  # type: ignore[no-untyped-call]
        return found
    return x @ weight if bias is None else torch.addmm(bias, x, weight)


def batched_matmul(
    left: Tensor, right: Tensor, added: Tensor | None = None, beta: float = 1, alpha: float = 1
) -> Tensor:
    """For stacks of matrices: left @ right, or beta × added + alpha × that."""
    if _suits_onednn(left) and left[0].numel() >= _FEWEST_STACKED:
        found = torch.stack(list(map(matmul, left, right)))
        return found if added is None else found.mul_(alpha).add_(added, alpha=beta)
    return left @ right if added is None else torch.baddbmm(added, left, right, beta=beta, alpha=alpha)


class _OneDnnMatmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        ctx.save_for_backward(x, weight)
        return torch.ops.mkldnn._linear_pointwise(x, weight.T, bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        # The left operand is copied to make it contiguous, so the narrower of the two goes there.
        weight_grad = matmul(x.T, grad) if x.shape[1] <= grad.shape[1] else matmul(grad.T, x).T
        return matmul(grad, weight.T), weight_grad, grad.sum(0) if ctx.needs_input_grad[2] else None
