"""Load an existing tokenizer, ours or anyone's, from a folder or a Hugging Face id."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tokenizers

from lmlab.configs.errors import first_line

from .codec import END, FORMAT, Tokenizer
from .spec import KINDS, TokenizerError

# A chat model may declare these as its start and end, but they mark a turn. Plain documents never had them.
CHAT_MARKER = re.compile(r"<\|(im_start|im_end|eot_id|eom_id|end|return|end_of_turn)\|>|<(start|end)_of_turn>")
_USUAL_END_MARKERS = (END, "<|end_of_text|>", "</s>", "<eos>", "[SEP]")
_TIKTOKEN_LINES = re.compile(rb"([A-Za-z0-9+/]+=* \d+\r?\n){3}")


def load_tokenizer(name: str | Path) -> Tokenizer:
    file = _find(name, "tokenizer.json")
    config_file = _find(name, "tokenizer_config.json")
    try:
        config = json.loads(config_file.read_bytes()) if config_file else {}
        backend = tokenizers.Tokenizer.from_buffer(file.read_bytes()) if file else _converted(name)
    except Exception as error:  # `tokenizers` raises nothing narrower
        raise TokenizerError(f"{name} holds no tokenizer that can be read: {first_line(error)}") from error
    if config.get("lmlab", {}).get("format", 0) > FORMAT:
        raise TokenizerError(f"{name} was saved by a newer lmlab. Upgrade lmlab to open it.")
    return _with_markers(backend, config)


def from_object(tokenizer: Any) -> Tokenizer:
    """A copy of a `tokenizers` or a transformers tokenizer."""
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if not isinstance(backend, tokenizers.Tokenizer | tokenizers.implementations.BaseTokenizer):
        raise TokenizerError(f"A {type(tokenizer).__name__} is no tokenizer of `tokenizers` or of transformers.")
    copy = tokenizers.Tokenizer.from_str(backend.to_str())
    return _with_markers(copy, {"eos_token": getattr(tokenizer, "eos_token", None)})


def _with_markers(backend: tokenizers.Tokenizer, config: Mapping[str, Any]) -> Tokenizer:
    ours = config.get("lmlab", {"kind": "existing", "unknown": None})
    backend.post_processor = None  # lmlab places the markers itself
    declared = config.get("eos_token")
    end = declared = declared["content"] if isinstance(declared, dict) else declared
    usual = next((marker for marker in _USUAL_END_MARKERS if backend.token_to_id(marker) is not None), None)
    if not end or (CHAT_MARKER.fullmatch(end) and "lmlab" not in config):
        end = usual or end or END
    tokenizer = Tokenizer(backend, ours["kind"], end, ours["unknown"])
    if declared and (turn_end := backend.token_to_id(declared)) is not None:
        tokenizer.stop_ids.add(turn_end)
    return tokenizer


def _find(name: str | Path, file: str) -> Path | None:
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder / file if (folder / file).is_file() else None
    # Asking for an owner keeps a mistyped kind or folder from going out to the network.
    if str(name).count("/") != 1 or folder.parent.is_dir():
        raise TokenizerError(
            f"No tokenizer is called {name}. Give one of {', '.join(KINDS)}, a folder, "
            "or a Hugging Face id with its owner, such as openai-community/gpt2."
        )
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(str(name), file))
    except errors.RemoteEntryNotFoundError:
        return None
    except (OSError, ValueError) as error:
        if file != "tokenizer.json":
            return None
        raise TokenizerError(f"{name} is no folder here, and could not be fetched from Hugging Face.") from error


def _converted(name: str | Path) -> tokenizers.Tokenizer:
    """Only transformers, which is slow to import, reads the formats that came before tokenizer.json."""
    named = (_find(name, file) for file in ("tokenizer.model", "tiktoken.model"))
    for file in filter(None, [*named, *Path(name).expanduser().glob("*.tiktoken")]):
        if _TIKTOKEN_LINES.match(file.read_bytes()):
            raise TokenizerError(
                f"{file.name} is a tiktoken file, which does not say how text is cut into words. "
                "Give a tokenizer.json, which does."
            )
    from transformers import AutoTokenizer

    backend: tokenizers.Tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False).backend_tokenizer
    if backend.get_vocab_size(with_added_tokens=False) < 2:
        raise TokenizerError("its vocabulary is missing")
    return backend
