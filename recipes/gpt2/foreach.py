"""One operation on many tensors. torch's fused forms have private names, so a plain loop stands behind them."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor


def foreach(method: str, tensors: Sequence[Tensor], *arguments: Any, **options: Any) -> Any:
    """An argument that is a sequence has one value for each tensor."""
    if fused := getattr(torch, f"_foreach_{method}", None):
        return fused(tensors, *arguments, **options)
    columns = [each if isinstance(each, Sequence) else [each] * len(tensors) for each in arguments]
    return [getattr(tensor, method)(*values, **options) for tensor, *values in zip(tensors, *columns, strict=True)]
