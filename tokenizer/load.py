"""Load an existing tokenizer, ours or anyone's, from a folder or a Hugging Face id."""

import json
from pathlib import Path
from typing import Any

import tokenizers

from .codec import END, FORMAT, Tokenizer
from .spec import KINDS, TokenizerError

_USUAL_END_MARKERS = (END, "</s>", "<eos>", "[SEP]")


def load_tokenizer(name: str | Path) -> Tokenizer:
    file = _find(name, "tokenizer.json")
    config_file = _find(name, "tokenizer_config.json")
    try:
        config: dict[str, Any] = json.loads(config_file.read_bytes()) if config_file else {}
        backend = tokenizers.Tokenizer.from_file(str(file)) if file else _converted(name)
    except Exception as error:  # `tokenizers` raises nothing narrower
        raise TokenizerError(f"{name} holds no tokenizer that can be read: {str(error).splitlines()[0]}") from error
    ours = config.get("lmlab", {"format": FORMAT, "kind": "existing", "unknown": None})
    if ours["format"] > FORMAT:
        raise TokenizerError(f"{name} was saved by a newer lmlab. Upgrade lmlab to open it.")
    if ours["kind"] == "existing":
        backend.post_processor = None  # lmlab places the markers itself
    end = config.get("eos_token") or next(
        (end for end in _USUAL_END_MARKERS if backend.token_to_id(end) is not None), END
    )
    return Tokenizer(backend, ours["kind"], end["content"] if isinstance(end, dict) else end, ours["unknown"])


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
    from transformers import AutoTokenizer

    backend: tokenizers.Tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False).backend_tokenizer
    if backend.get_vocab_size(with_added_tokens=False) < 2:
        raise TokenizerError("its vocabulary is missing")
    return backend
