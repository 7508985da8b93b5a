"""Whether lmlab's tuned path computes what a model's own forward pass does. Someone may have edited that."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor
from transformers import GPT2Config, GPT2LMHeadModel

from lmlab.configs.errors import UserError

from ..base.storage import digest
from ..gpt2.forward import hidden_states

_PROBED_TOKENS = 256

Forward = Callable[[Any, Tensor], Tensor]  # from a network and ids to logits


def _own(network: Any, ids: Tensor) -> Tensor:
    logits: Tensor = network(input_ids=ids, use_cache=False).logits[0]
    return logits


def _tuned(network: Any, ids: Tensor) -> Tensor:
    body = network.transformer
    logits: Tensor = hidden_states(body, body.wte(ids), torch.float32) @ network.lm_head.weight.T
    return logits


def _ids(network: Any) -> Tensor:
    length = min(getattr(network.config, "max_position_embeddings", _PROBED_TOKENS), _PROBED_TOKENS)
    return (torch.arange(length, device=network.device) ** 2 % min(len(network.get_input_embeddings().weight), 251))[
        None
    ]


def _agree(probe: Callable[[Forward], list[Tensor]]) -> bool:
    own = probe(_own)
    try:
        tuned = probe(_tuned)
    except (AttributeError, RuntimeError, TypeError):  # a part was swapped for one of another form
        return False
    return all(a.shape == b.shape and (a - b).norm() <= 1e-4 * a.norm() + 1e-7 for a, b in zip(own, tuned, strict=True))


@torch.inference_mode()
def scores_as_tuned(network: Any) -> bool:
    """With the weights that it has now."""
    return type(network) is GPT2LMHeadModel and _agree(lambda forward: [forward(network, _ids(network))])


@contextmanager
def _stirred(network: Any) -> Iterator[Any]:
    """A copy in training mode, with no dropout and no weight at zero, where an edit could hide."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        twin = copy.deepcopy(network).cpu().train().requires_grad_()
        for weight in twin.parameters():
            weight.data += 0.02 * torch.randn_like(weight)
        for module in twin.modules():
            if isinstance(module, torch.nn.Dropout):
                module.p = 0
        yield twin


def _logits_and_gradients(network: Any, forward: Forward) -> list[Tensor]:
    logits = forward(network, _ids(network))
    loss = logits.log_softmax(-1)[:, 0].mean()
    gradients = torch.autograd.grad(loss, list(network.parameters()), allow_unused=True, materialize_grads=True)
    return [logits.detach(), *gradients]


def trains_as_tuned(network: Any) -> bool:
    """With any weights, and in its gradients too."""
    if type(network) is not GPT2LMHeadModel or network.lm_head.weight is not network.transformer.wte.weight:
        return False
    with _stirred(network) as twin:
        return _agree(partial(_logits_and_gradients, twin))


@torch.inference_mode()
def sees_ahead(network: Any) -> bool:
    """BERT and its kin load as causal models too, and would be shown each token that they are to predict."""
    first, second = network(input_ids=torch.tensor([[5, 6], [5, 7]], device=network.device)).logits[:, 0]
    return not torch.allclose(first, second, atol=1e-3)


def behaviour(network: Any) -> str:
    """A fingerprint of what it computes, rounded so that it is the same on every machine."""
    with _stirred(network) as twin:
        logits, *gradients = _logits_and_gradients(twin, _own)
        if sees_ahead(twin.eval()):
            raise UserError("This model sees the tokens that it is to predict, so its scores would mean nothing.")
    return digest([f"{value:.3g}" for value in (*logits[-1, :4], *(gradient.norm() for gradient in gradients[:8]))])[
        :12
    ]


def edit_of_gpt2() -> str | None:
    """The fingerprint of an edit to the classes of transformers' GPT-2, if there is one."""
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        sizes = {"vocab_size": 32, "n_positions": _PROBED_TOKENS, "n_embd": 32, "n_layer": 4, "n_head": 2}
        values: dict[str, Any] = {"bos_token_id": 0, "eos_token_id": 0, "attn_implementation": "eager", **sizes}
        network = GPT2LMHeadModel(GPT2Config(activation_function="gelu", initializer_range=0.2, **values))
    return None if has_stock_code(network) and trains_as_tuned(network) else behaviour(network)


def has_stock_code(network: Any) -> bool:
    homes = {str(getattr(module.forward, "__module__", None)).partition(".")[0] for module in network.modules()}
    return homes <= {"torch", "transformers"}


@torch.inference_mode()
def compute_alike(one: Any, other: Any) -> bool:
    return torch.allclose(_own(one, _ids(one)), _own(other, _ids(other)), atol=1e-3)
