"""Matrix products. In float32 on an x86 CPU they go to oneDNN: torch's default, MKL, runs at half speed on AMD."""

import platform
from typing import Any

import torch
from torch import Tensor

_USE_ONEDNN = torch.backends.mkldnn.is_available() and platform.machine() in ("x86_64", "AMD64")
_FEWEST_ROWS = 64  # oneDNN takes longer to start on a product than a smaller one lasts


def product(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """x @ weight + bias"""
    if _USE_ONEDNN and x.is_cpu and x.dtype == torch.float32 and len(x) >= _FEWEST_ROWS:
        found: Tensor = _OneDnnProduct.apply(x, weight, bias)  # type: ignore[no-untyped-call]
        return found
    return x @ weight if bias is None else torch.addmm(bias, x, weight)


class _OneDnnProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Any:
        ctx.save_for_backward(x, weight)
        return torch.ops.mkldnn._linear_pointwise(x, weight.T, bias, "none", [], "")

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        x, weight = ctx.saved_tensors
        # The left operand is copied to make it contiguous, so the narrower of the two goes there.
        weight_grad = product(x.T, grad) if x.shape[1] <= grad.shape[1] else product(grad.T, x).T
        return product(grad, weight.T), weight_grad, grad.sum(0) if ctx.needs_input_grad[2] else None
