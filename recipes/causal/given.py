"""A model that the user brings: a config, a config file, or an instance."""

import copy
import difflib
import inspect
import json
import os
from pathlib import Path
from typing import Any

import torch
from transformers import CONFIG_MAPPING, AutoModelForCausalLM, PreTrainedConfig, PreTrainedModel

from lmlab.configs.errors import UserError, first_line
from lmlab.tokenizer.codec import Tokenizer

from ..base.storage import checksum, data_root, digest, write_text
from .edits import behaviour, compute_alike, has_stock_code
from .model import load_causal


def config_file(model: Any) -> str:
    """An object's config is saved in the data folder, so that a run's settings can name it."""
    if isinstance(model, str | os.PathLike):
        path = Path(model).expanduser().absolute()
        return str(path / "config.json" if path.is_dir() else path)
    config = model.config if isinstance(model, PreTrainedModel) else model
    if not isinstance(config, PreTrainedConfig):
        raise UserError(f"A {type(model).__name__} is neither a config nor a model of transformers.")
    text = config.to_json_string()
    write_text(path := data_root().absolute() / "models" / f"{config.model_type}-{digest(text)[:8]}.json", text)
    return str(path)


def _read_config(path: Path) -> Any:
    try:
        values = json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"--model takes a config.json, and {path} is none: {first_line(error)}.") from error
    if not isinstance(values, dict) or str(values.get("model_type")) not in CONFIG_MAPPING:
        raise UserError(f'{path} must name a kind of model that transformers has, as in "model_type": "llama".')
    kind = CONFIG_MAPPING[values["model_type"]]
    known = inspect.signature(kind).parameters.keys() | kind.attribute_map.keys()
    for key in values.keys() - known:  # transformers keeps any key, so a slip would give a model of the default size
        if near := difflib.get_close_matches(key, known - values.keys(), 1, 0.88):
            raise UserError(f"{path} has the key {key}, which {kind.model_type} does not. Did you mean {near[0]}?")
    return kind.from_dict(values)


def given_network(file: str, instance: Any, tokenizer: Tokenizer, seed: int, most_parameters: float) -> Any:
    """With the tokenizer's vocabulary. An instance is copied, and keeps its weights."""
    torch.manual_seed(seed)
    if isinstance(instance, PreTrainedModel):
        network = copy.deepcopy(instance).float()
        network.resize_token_embeddings(tokenizer.size, mean_resizing=False)
        return network
    try:
        config = _read_config(Path(file))
        config.vocab_size = tokenizer.size
        config.bos_token_id = config.eos_token_id = config.pad_token_id = None  # a padding row would never be trained
        options = {"dtype": torch.float32, "attn_implementation": "eager", "trust_remote_code": False}
        with torch.device("meta"):
            count = AutoModelForCausalLM.from_config(config, **options).num_parameters()
        if count > most_parameters:
            raise UserError(f"{file} describes {count:,} parameters, too many for this machine. Give smaller sizes.")
        return AutoModelForCausalLM.from_config(config, **options)
    except UserError:
        raise
    except Exception as error:  # each kind of model raises its own
        raise UserError(f"{file} does not describe a causal language model: {first_line(error)}") from error


def fingerprint_of(network: Any, file: str) -> str:
    try:
        return digest([checksum(Path(file)), behaviour(network)])[:12]
    except RuntimeError as error:
        raise UserError(f"The model's forward pass fails, so check its sizes: {first_line(error)}") from error


def loads_as_it_is(network: Any, saved: Path) -> bool:
    """Whether transformers alone makes the same model from its files."""
    try:
        return has_stock_code(network) and compute_alike(network, load_causal(saved, network.device).network)
    except UserError:
        return False
