"""The output layer and cross-entropy fused in chunks of rows, so that the logits never exist whole."""

from typing import Any

import torch
from torch import Tensor

from .product import product
from .rows import IGNORED


def rows_per_chunk(embeddings: Tensor) -> int:
    """Enough rows for a fast matrix product; on a CPU, few enough for their logits to stay in its cache."""
    logits = 2**21 if embeddings.is_cpu else 2**27
    return max(256, logits // len(embeddings))


def summed_nll(hidden: Tensor, embeddings: Tensor, targets: Tensor) -> Tensor:
    """Return the negative log-likelihood of `targets` under softmax(hidden @ embeddings.T), summed over rows."""
    nll: Tensor = _FusedOutput.apply(hidden, embeddings, targets)  # type: ignore[no-untyped-call]
    return nll


class _FusedOutput(torch.autograd.Function):
    """Takes the gradients during the forward pass, while each chunk's probabilities are at hand."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, embeddings: Tensor, targets: Tensor) -> Tensor:
        weights = embeddings.to(hidden.dtype)
        trained = (targets != IGNORED).unsqueeze(1)
        columns = targets.clamp(min=0).unsqueeze(1)
        hidden = hidden * trained
        hidden_grad, embeddings_grad = torch.empty_like(hidden), embeddings.new_zeros(embeddings.T.shape)
        likelihoods = torch.empty_like(columns, dtype=hidden.dtype)
        chunk = rows_per_chunk(embeddings)
        for start in range(0, len(hidden), chunk):
            rows = slice(start, start + chunk)
            error = product(hidden[rows], weights.T).softmax(-1)
            likelihoods[rows] = error.gather(1, columns[rows])
            error.scatter_(1, columns[rows], likelihoods[rows] - 1)  # probabilities minus the one-hot target
            hidden_grad[rows] = product(error, weights)
            embeddings_grad += product(hidden[rows].T, error)
        ctx.save_for_backward(hidden_grad * trained, embeddings_grad.T.contiguous())
        return -(likelihoods.float().clamp(min=torch.finfo(torch.float32).tiny).log() * trained).sum()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, Tensor, None]:
        hidden_grad, embeddings_grad = ctx.saved_tensors
        return hidden_grad * scale, embeddings_grad * scale, None
