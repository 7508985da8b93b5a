"""GPT-2's forward pass on the stock model's own weights, arranged for speed. Tests hold the two equal."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import GPT2Model
from transformers.activations import NewGELUActivation

from .matmul import matmul

# Past this length, writing the attention matrix out costs a CPU more than SDPA's slow backward pass does.
_LONGEST_PLAIN_ATTENTION = {torch.bfloat16: 1024, torch.float32: 256}


def hidden_states(
    body: GPT2Model, tokens: Tensor, dtype: torch.dtype, dropout: float = 0.0, generator: torch.Generator | None = None
) -> Tensor:
    """Return what the output layer sees, one row for each of the embedded (batch, length, width) `tokens`."""

    def linear(layer: Any, x: Tensor) -> Tensor:
        return matmul(x, layer.weight.to(dtype), layer.bias.to(dtype))

    batch, length, _ = tokens.shape
    x = (tokens + body.wpe.weight[:length]).flatten(0, 1)
    # A CPU is bound by memory traffic, and the shallow models it can train lose nothing to a bf16 residual stream.
    x = _drop(x.to(dtype) if x.is_cpu else x, dropout, generator)
    block: Any
    for block in body.h:
        attention, mlp = block.attn, block.mlp
        mixed = _attend(linear(attention.c_attn, block.ln_1(x).to(dtype)), batch, body.config.n_head)
        x = x + _drop(linear(attention.c_proj, mixed), dropout, generator)
        # GPT-2's own gelu_new is torch's tanh form, written out as eight operations.
        act = partial(functional.gelu, approximate="tanh") if isinstance(mlp.act, NewGELUActivation) else mlp.act
        x = x + _drop(linear(mlp.c_proj, act(linear(mlp.c_fc, block.ln_2(x).to(dtype)))), dropout, generator)
    final: Tensor = body.ln_f(x)
    return final.to(dtype)


def _attend(qkv: Tensor, batch: int, heads: int) -> Tensor:
    mixed: Tensor
    length = len(qkv) // batch
    parts = qkv.view(batch, length, 3, heads, -1)
    if qkv.is_cpu and qkv.requires_grad and length <= _LONGEST_PLAIN_ATTENTION[qkv.dtype]:
        query, key, value = parts.permute(2, 0, 3, 1, 4).flatten(1, 2).unbind()  # batch × heads, length, head width
        future = qkv.new_full((length, length), -torch.inf).triu_(1)
        weights = torch.baddbmm(future, query, key.mT, alpha=query.shape[-1] ** -0.5).softmax(-1)
        mixed = torch.bmm(weights, value).unflatten(0, (batch, heads))
    else:
        query, key, value = (part.transpose(1, 2) for part in parts.unbind(2))  # batch, heads, length, head width
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
    return mixed.transpose(1, 2).reshape(batch * length, -1)


def _drop(x: Tensor, rate: float, generator: torch.Generator | None = None) -> Tensor:
    if not rate or not x.is_cpu:
        return functional.dropout(x, rate)
    # A CPU draws random numbers one at a time, so each draw decides for eight values: the rate moves in 1/256ths.
    dropped = min(round(rate * 256), 255)
    draws = torch.empty(x.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None, generator=generator)
    kept = draws.view(torch.uint8)[: x.numel()].view(x.shape).to(x.dtype).ge_(dropped)
    return x * kept.mul_(256 / (256 - dropped))
