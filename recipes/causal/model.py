"""Any Hugging Face causal language model, behind the `LanguageModel` protocol."""

import inspect
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM, GPT2LMHeadModel
from transformers.utils.logging import disable_progress_bar

from lmlab.configs.errors import UserError, first_line
from lmlab.tokenizer.codec import Tokenizer
from lmlab.tokenizer.load import CHAT_MARKER, load_tokenizer

from ..base.model import Floats, Window
from ..gpt2.forward import hidden_states
from ..gpt2.loss import target_log_probabilities
from .hardware import find_device, keep_freed_memory

_LONGEST_CONTEXT = 4096  # scoring at the 100,000 tokens that some models allow would not fit in memory


class CausalModel:
    def __init__(self, network: Any, tokenizer: Tokenizer, dtype: torch.dtype = torch.float32) -> None:
        """A `dtype` other than float32 is for quick checks during training, never for final scores."""
        self.network, self.tokenizer, self._dtype = network, tokenizer, dtype
        config = network.config.get_text_config()
        start = getattr(config, "bos_token_id", None)
        token = tokenizer.backend.id_to_token(start) if isinstance(start, int) and start >= 0 else None
        self.start_id: int = (
            int(start) if start is not None and token and not CHAT_MARKER.fullmatch(token) else tokenizer.end_id
        )
        self.window = min(getattr(config, "max_position_embeddings", _LONGEST_CONTEXT), _LONGEST_CONTEXT)
        self.context_tokens: int | None = self.window
        arguments = inspect.signature(network.forward).parameters
        self.cache_argument = next((n for n in ("cache", "past_key_values", "cache_params") if n in arguments), None)
        self.last_logits_only = {"logits_to_keep": 1} if "logits_to_keep" in arguments else {}

    @torch.inference_mode()
    def log_probabilities(self, windows: Sequence[Window]) -> Floats:
        device = self.network.device
        found: list[Floats] = [np.zeros(0)] * len(windows)
        for chosen in _similar_lengths(windows, tokens=2048 if device.type == "cpu" else 8192):
            ids = np.zeros((len(chosen), len(windows[chosen[0]].ids)), dtype=np.int64)
            scored = np.zeros(ids.shape, dtype=bool)
            for row, (window_ids, count, _) in enumerate(windows[index] for index in chosen):
                ids[row, : len(window_ids)] = window_ids  # padding comes last, where no causal model can see it
                scored[row, len(window_ids) - count : len(window_ids)] = True
            inputs, wanted, targets = (
                torch.from_numpy(a).to(device) for a in (ids[:, :-1], scored[:, 1:], ids[scored])
            )
            logs = self._of_targets(inputs, wanted, targets).cpu().double().numpy()
            parts = np.split(logs, np.cumsum(scored.sum(axis=1))[:-1])
            for index, part in zip(chosen, parts, strict=True):
                found[index] = part
        return np.concatenate(found)

    def _of_targets(self, inputs: Tensor, wanted: Tensor, targets: Tensor) -> Tensor:
        """For GPT-2, the output layer is spared the positions that are only context."""
        if is_plain_gpt2(self.network):
            body = self.network.transformer
            hidden = hidden_states(body, body.wte(inputs), self._dtype)[wanted.flatten()]
            return target_log_probabilities(hidden, self.network.lm_head.weight.to(self._dtype), targets)
        logits: Tensor = self.network(input_ids=inputs, use_cache=False).logits
        chunks = zip(logits[wanted].split(256), targets.split(256), strict=True)  # or the softmax is one more copy
        return -torch.cat([cross_entropy(rows.float(), ids, reduction="none") for rows, ids in chunks])

    def state(self, ids: Sequence[int]) -> "CausalState":
        return CausalState(self, list(ids[-self.window :]))


class CausalState:
    def __init__(self, model: CausalModel, context: list[int]) -> None:
        self._model, self.context = model, context
        self._cache: Any = None
        self._cached = 0  # ids of the context
        self._latest = np.zeros(0)

    @torch.inference_mode()
    def distribution(self) -> Floats:
        if self._cached < len(self.context):
            network, name = self._model.network, self._model.cache_argument
            new = torch.tensor([self.context[self._cached if name else 0 :]], device=network.device)
            # The mask says that the marker, which is also the padding id, is no padding here.
            mask = torch.ones(1, len(self.context), dtype=torch.long, device=network.device)
            cache = {name: self._cache, "use_cache": True} if name else {}
            output = network(input_ids=new, attention_mask=mask, **cache, **self._model.last_logits_only)
            self._cache, self._cached = output[name] if name else None, len(self.context)
            self._latest = output.logits[0, -1].cpu().double().softmax(-1).numpy()[: self._model.tokenizer.size]
        return self._latest

    def advance(self, token_id: int) -> None:
        self.context.append(token_id)
        if len(self.context) > self._model.window:
            # Positions are absolute, so the cache cannot slide. Dropping half at once keeps it useful for a while.
            self.context, self._cache, self._cached = self.context[len(self.context) // 2 :], None, 0


def _similar_lengths(windows: Sequence[Window], tokens: int) -> Iterator[list[int]]:
    """Batches of about `tokens`, the longest window of each first."""
    order = sorted((i for i, window in enumerate(windows) if window.scored), key=lambda i: -len(windows[i].ids))
    start = 0
    while start < len(order):
        rows = max(tokens // (len(windows[order[start]].ids) - 1), 1)
        yield order[start : start + rows]
        start += rows


def is_plain_gpt2(network: Any) -> bool:
    """Whether `hidden_states` computes what the network's own forward pass does."""
    config = network.config
    return (
        type(network) is GPT2LMHeadModel
        and config.scale_attn_weights
        and not (config.scale_attn_by_inverse_layer_idx or config.add_cross_attention)
    )


@torch.inference_mode()
def _sees_ahead(network: Any) -> bool:
    """BERT and its kin load as causal models too, and would be shown each token that they are to predict."""
    first, second = network(input_ids=torch.tensor([[5, 6], [5, 7]])).logits[:, 0]
    return not torch.allclose(first, second, atol=1e-3)


def load_causal(name: str | Path, device: torch.device) -> CausalModel:
    """In float32. No code that comes with the model is run, and no pickle beyond plain tensors is read."""
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # or loading may report the name to a web service
    keep_freed_memory()
    disable_progress_bar()
    try:
        loaded: Any = AutoModelForCausalLM.from_pretrained(
            name,
            dtype=torch.float32,
            trust_remote_code=False,
            weights_only=True,
            attn_implementation="eager",  # a config could otherwise name a kernel to download
            output_loading_info=True,
        )
    except Exception as error:  # transformers, safetensors and pickle each raise their own
        raise UserError(f"{name} does not load as a causal language model: {first_line(error)}") from error
    network, report = loaded
    if report["missing_keys"] or _sees_ahead(network.eval()):
        raise UserError(f"{name} was not trained as a causal language model, so its scores would mean nothing.")
    tokenizer = load_tokenizer(name)
    if tokenizer.size > len(network.get_output_embeddings().weight):
        raise UserError(f"The tokenizer of {name} has no end marker, or more tokens than its model.")
    return CausalModel(network.to(device).eval(), tokenizer)


def load_to_continue(name: str | Path, device: str) -> GPT2LMHeadModel:
    model = load_causal(name, find_device(device))
    network: GPT2LMHeadModel = model.network
    if not is_plain_gpt2(network) or not network.config.tie_word_embeddings:
        raise UserError(f"--init-from takes a GPT-2, and {name} is not one.")
    # Documents are packed with only an end marker between them, so from here on that is what starts one too.
    for config in (network.config, network.generation_config):
        config.bos_token_id = config.eos_token_id = config.pad_token_id = model.tokenizer.end_id
    return network
