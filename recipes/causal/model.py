"""Any Hugging Face causal language model, behind the `LanguageModel` protocol."""

import inspect
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import AutoModelForCausalLM
from transformers.utils.logging import disable_progress_bar

from lmlab.configs.errors import UserError, first_line
from lmlab.tokenizer.codec import Tokenizer
from lmlab.tokenizer.load import CHAT_MARKER, load_tokenizer

from ..base.model import SAMPLING, Floats, Sampling, Window
from ..base.storage import read_json
from ..gpt2.forward import hidden_states
from ..gpt2.loss import target_log_probabilities
from .edits import scores_as_tuned, sees_ahead
from .hardware import find_device, keep_freed_memory

_LONGEST_CONTEXT = 4096  # scoring at the 100,000 tokens that some models allow would not fit in memory


class CausalModel:
    def __init__(
        self, network: Any, tokenizer: Tokenizer, dtype: torch.dtype = torch.float32, is_tuned: bool | None = None
    ) -> None:
        """`dtype` and `is_tuned` are for quick checks during training, never for final scores."""
        self.network, self.tokenizer, self._dtype, self._is_tuned = network, tokenizer, dtype, is_tuned
        own = {
            name: value for name in Sampling._fields if (value := getattr(network.generation_config, name)) is not None
        }
        self.sampling = SAMPLING._replace(**own)
        config = network.config.get_text_config()
        start = getattr(config, "bos_token_id", None)
        token = tokenizer.backend.id_to_token(start) if isinstance(start, int) and start >= 0 else None
        self.start_id: int = (
            int(start) if start is not None and token and not CHAT_MARKER.fullmatch(token) else tokenizer.end_id
        )
        self.window = context_of(network)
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
        if self._is_tuned is None:
            self._is_tuned = scores_as_tuned(self.network)
        if self._is_tuned:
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


def load_causal(name: str | Path, device: torch.device, like: Any = None) -> CausalModel:
    """In float32. No code that comes with the model is run, and no pickle beyond plain tensors is read.

    `like` is the network that was saved there, which may have parts that its config does not describe.
    """
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")  # or loading may report the name to a web service
    keep_freed_memory()
    disable_progress_bar()
    weights = {
        key: value for file in Path(name).glob("*.safetensors") if like for key, value in load_file(file).items()
    }
    if like and not like.load_state_dict(weights, strict=False).unexpected_keys:  # some kinds rename theirs on saving
        like.config.training_context = read_json(Path(name, "config.json")).get("training_context")
        return CausalModel(like.to(device).eval(), load_tokenizer(name))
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
    if report["missing_keys"] or sees_ahead(network.eval()):
        raise UserError(f"{name} was not trained as a causal language model, so its scores would mean nothing.")
    tokenizer = load_tokenizer(name)
    if tokenizer.size > len(network.get_output_embeddings().weight):
        raise UserError(f"The tokenizer of {name} has no end marker, or more tokens than its model.")
    return CausalModel(network.to(device).eval(), tokenizer)


def load_to_continue(name: str | Path, device: str) -> Any:
    return load_causal(name, find_device(device)).network


def context_of(network: Any) -> int:
    config = network.config.get_text_config()
    longest = getattr(config, "training_context", None) or getattr(config, "max_position_embeddings", _LONGEST_CONTEXT)
    return min(int(longest), _LONGEST_CONTEXT)


def embedding_tables(network: Any) -> set[Tensor]:
    """With the output layer, which may be one of them."""
    tables = (module.weight for module in network.modules() if isinstance(module, torch.nn.Embedding))
    return {*tables, network.get_output_embeddings().weight}


def shape_of(network: Any, is_tuned: bool) -> dict[str, object]:
    """As settings, less the context."""
    config, width = network.config.get_text_config(), network.get_input_embeddings().weight.shape[1]
    heads = getattr(config, "num_attention_heads", 1)
    shape = {"layers": getattr(config, "num_hidden_layers", 1), "heads": 1 if width % heads else heads, "width": width}
    if not is_tuned:
        embedding = sum(weight.numel() for weight in embedding_tables(network))
        shape |= {"embedding_parameters": embedding, "other_parameters": max(network.num_parameters() - embedding, 1)}
    return {f"model.{name}": value for name, value in shape.items()}


def architecture(network: Any) -> str:
    """As in "Llama"."""
    return re.sub("(ForCausalLM|LMHeadModel)$", "", type(network).__name__).replace("GPT2", "GPT-2")
