"""A stock `GPT2LMHeadModel`, with starting weights that save it many steps."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from transformers import GenerationConfig, GPT2Config, GPT2LMHeadModel

from lmlab.tokenizer.codec import Ids, Tokenizer

from ..base.model import SAMPLING
from .shape import Shape

_COUNTED_TOKENS = 4_000_000
_MOST_BIGRAMS = 400_000  # the SVD's time goes with their number


def new_model(shape: Shape, tokenizer: Tokenizer, seed: int) -> GPT2LMHeadModel:
    torch.manual_seed(seed)
    config = GPT2Config(
        vocab_size=tokenizer.size,
        n_positions=shape.context_tokens,
        n_embd=shape.width,
        n_layer=shape.layers,
        n_head=shape.heads,
        activation_function=shape.activation,
        initializer_range=0.55 / math.sqrt(shape.width),  # GPT-2's own 0.02 at its width of 768
        attn_pdrop=0.0,
        embd_pdrop=0.0,
        resid_pdrop=0.0,
        **_markers(tokenizer),
    )
    model = GPT2LMHeadModel(config)
    with torch.no_grad():
        for name, weight in model.named_parameters():
            if name.endswith("c_proj.weight"):
                weight.zero_()  # every block starts as the identity
        # At full gain, the tied output layer would start out sure that every token repeats itself.
        model.transformer.ln_f.weight.fill_(min(6 / math.sqrt(shape.width), 1))
        model.transformer.wte.weight.mul_(0.6)
        model.transformer.wpe.weight.copy_(_waves(shape.context_tokens, shape.width) * config.initializer_range * 1.2)
    return model


def _markers(tokenizer: Tokenizer) -> dict[str, Any]:
    """Documents are packed with only an end marker between them, so that is what starts one too."""
    return dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), tokenizer.end_id)


def mark_up(network: Any, tokenizer: Tokenizer, context_tokens: int) -> None:
    """Put in its configs what every client should know: its markers, its context, and how to sample from it."""
    network.config.update(_markers(tokenizer))
    if context_tokens < getattr(network.config, "max_position_embeddings", math.inf):
        network.config.training_context = context_tokens
    # `pipeline` would ask for 256 new tokens, and run off the end of a shorter context.
    network.generation_config = GenerationConfig(
        max_length=context_tokens, do_sample=True, **SAMPLING._asdict(), **_markers(tokenizer)
    )


def _waves(positions: int, width: int) -> Tensor:
    """Sines and cosines, in which "one token back" is the same rotation at every position."""
    pairs = (width + 1) // 2
    angles = 1.5 * torch.arange(positions)[:, None] * (2.0 * positions) ** (-torch.arange(pairs) / pairs)
    return torch.cat([angles.sin(), angles.cos()], dim=1)[:, :width]


@torch.no_grad()
def embed_by_neighbours(model: GPT2LMHeadModel, ids: Ids) -> None:
    """Start tokens that keep similar company at similar embeddings, by an SVD of their bigram counts."""
    embeddings = model.transformer.wte.weight
    vocabulary, width = embeddings.shape
    ids = ids[:_COUNTED_TOKENS].astype(np.int64)
    frequency = np.bincount(ids, minlength=vocabulary) + 1.0
    bigrams, counts = np.unique(ids[:-1] * vocabulary + ids[1:], return_counts=True)
    commonest = np.sort(np.argsort(-counts, kind="stable")[:_MOST_BIGRAMS])
    bigrams, counts = bigrams[commonest], counts[commonest]
    first, second = np.divmod(bigrams, vocabulary)
    affinity = np.log1p(counts * frequency.sum() / frequency[first] / frequency[second])
    # One row for each token: what follows it, then what precedes it. Frequent neighbours weigh more.
    places = torch.from_numpy(np.stack([np.append(first, second), np.append(second, first + vocabulary)]))
    values = np.concatenate([affinity * frequency[second] ** 0.25, affinity * frequency[first] ** 0.25])
    with torch.sparse.check_sparse_tensor_invariants():
        company = torch.sparse_coo_tensor(
            places, torch.from_numpy(values), (vocabulary, 2 * vocabulary), dtype=torch.float32
        )
    rank = min(width, vocabulary)
    directions, strengths, _ = torch.svd_lowrank(company.coalesce(), rank)
    found = directions * strengths.sqrt()
    found -= found.mean(dim=0)
    rotation = torch.linalg.qr(torch.randn(width, width)).Q[:rank]  # spreads the strong directions over all features
    embeddings += torch.nn.functional.normalize(found) @ rotation * (model.config.initializer_range * width**0.5)


@torch.no_grad()
def predict_frequencies(model: GPT2LMHeadModel, counts: NDArray[np.int64]) -> None:
    """Start from each token's frequency, as an output bias would. It lies in the mean, which layer norm removes."""
    embeddings, shares = model.transformer.wte.weight, torch.from_numpy(counts / counts.sum()).float()
    logits, bias = shares.log() - shares @ shares.log(), 8 / math.sqrt(embeddings.shape[1])
    embeddings += (logits / (bias * embeddings.shape[1]) - embeddings.mean(dim=1))[:, None]
    model.transformer.ln_f.bias.fill_(bias)
