"""The output layer and cross-entropy fused in chunks, so that the logits never exist whole."""

from typing import Any

import torch
from torch import Tensor

from ..base.model import IGNORED
from .matmul import matmul


def chunk_length(other_side: Tensor) -> int:
    """Enough for a fast matrix product; on a CPU, little enough for the logits to stay in its cache."""
    logits = 2**21 if other_side.is_cpu else 2**27
    return max(256, logits // len(other_side))


def target_log_probabilities(hidden: Tensor, embeddings: Tensor, targets: Tensor) -> Tensor:
    """For scoring. With no gradient to take, the chunks are of the vocabulary, so each embedding is read once."""
    chunk, totals = chunk_length(hidden), []
    of_targets = torch.zeros_like(targets, dtype=torch.float32)
    for start in range(0, len(embeddings), chunk):
        logits = matmul(hidden, embeddings[start : start + chunk].T).float()
        totals.append(logits[:, 0] - logits.log_softmax(-1)[:, 0])  # logsumexp, in one pass in place of four
        here = logits.gather(1, (targets[:, None] - start).clamp(0, logits.shape[1] - 1)).flatten()
        of_targets = torch.where(targets >= start, here, of_targets)
    return of_targets - torch.stack(totals).logsumexp(0)


def summed_nll(hidden: Tensor, embeddings: Tensor, targets: Tensor, bias: Tensor | None = None) -> Tensor:
    """The negative log-likelihood of `targets` under softmax(hidden @ embeddings.T + bias), summed over rows."""
    nll: Tensor = _FusedOutput.apply(hidden, embeddings, targets, bias)  # type: ignore[no-untyped-call]
    return nll


class _FusedOutput(torch.autograd.Function):
    """Takes the gradients during the forward pass, while each chunk's probabilities are at hand."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, embeddings: Tensor, targets: Tensor, bias: Tensor | None) -> Tensor:
        weights, bias = embeddings.to(hidden.dtype), None if bias is None else bias.to(hidden.dtype)
        trained = (targets != IGNORED).unsqueeze(1)
        hidden = hidden * trained
        hidden_grad, embeddings_grad = torch.empty_like(hidden), embeddings.new_zeros(embeddings.T.shape)
        likelihoods, chunk = torch.empty_like(targets, dtype=hidden.dtype), chunk_length(embeddings)
        # Of each target in its flattened chunk: scatter would copy all of a bf16 chunk to float32 and back.
        places = torch.arange(len(targets), device=targets.device) % chunk * len(weights) + targets.clamp(min=0)
        for start in range(0, len(hidden), chunk):
            rows = slice(start, start + chunk)
            error = matmul(hidden[rows], weights.T, bias).softmax(-1)
            likelihoods[rows] = error.view(-1)[places[rows]]
            error.view(-1)[places[rows]] = likelihoods[rows] - 1  # probabilities minus the one-hot target
            hidden_grad[rows] = matmul(error, weights)
            embeddings_grad += matmul(hidden[rows].T, error)
        ctx.save_for_backward(hidden_grad * trained, embeddings_grad.T.contiguous())
        return -(likelihoods.float().clamp(min=torch.finfo(torch.float32).tiny).log() * trained.flatten()).sum()

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, Tensor, None, None]:
        hidden_grad, embeddings_grad = ctx.saved_tensors
        return hidden_grad * scale, embeddings_grad * scale, None, None
