"""Load an existing tokenizer, ours or anyone's, from a folder or a Hugging Face id."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tokenizers
from pydantic import TypeAdapter

from lmlab.configs.errors import first_line

from .chat import TEMPLATES
from .codec import END, FORMAT, Tokenizer
from .convert import from_sentencepiece, from_tiktoken, require_no_tiktoken
from .spec import KINDS, LARGEST_SIZE, SMALLEST_SIZE, Spec, TokenizerError
from .spec_file import SpecFile, spec_file

# A chat model may declare these as its start and end, but they mark a turn. Plain documents never had them.
CHAT_MARKER = re.compile(r"<\|(im_start|im_end|eot_id|eom_id|end|return|end_of_turn)\|>|<(start|end)_of_turn>")
_USUAL_END_MARKERS = (END, "<|end_of_text|>", "</s>", "<eos>", "[SEP]")


def load_tokenizer(name: str | Path) -> Tokenizer:
    """A folder, a Hugging Face id, a tokenizer.json, a SentencePiece model, or a YAML file about tiktoken ranks."""
    path, ranks = Path(name).expanduser(), spec_file(name)
    if ranks:
        return _with_pattern(path, ranks)
    file = path if path.is_file() else _find(name, "tokenizer.json")
    has_config = not path.is_file() or path.name == "tokenizer.json"
    config_file = _find(path.parent if path.is_file() else name, "tokenizer_config.json") if has_config else None
    with _reading(name):
        config = json.loads(config_file.read_bytes()) if config_file else {}
        backend = _read(file) if file else _converted(name)
    if config.get("lmlab", {}).get("format", 0) > FORMAT:
        raise TokenizerError(f"{name} was saved by a newer lmlab. Upgrade lmlab to open it.")
    return _with_markers(backend, config)


@contextmanager
def _reading(name: str | Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # `tokenizers` raises nothing narrower
        if isinstance(error, ImportError) and error.name:
            package = "protobuf" if error.name.startswith("google") else error.name
            raise TokenizerError(f"Reading {name} needs the package {package}. Install it with pip.") from error
        raise TokenizerError(f"{name} holds no tokenizer that can be read: {first_line(error)}") from error


def _read(file: Path) -> tokenizers.Tokenizer:
    require_no_tiktoken(file)
    return (
        tokenizers.Tokenizer.from_str(file.read_text("utf-8-sig"))
        if file.suffix == ".json"
        else from_sentencepiece(file)
    )


def _with_pattern(path: Path, ranks: SpecFile) -> Tokenizer:
    if not ranks.file or not ranks.pattern or ranks.model_fields_set - {"file", "pattern", "special_tokens"}:
        raise TokenizerError(f"Beside a tiktoken `file`, {path} must give its `pattern`, and at most `special_tokens`.")
    with _reading(ranks.file):
        backend = from_tiktoken(path.parent / Path(ranks.file).expanduser(), ranks.pattern)
    backend.add_special_tokens(ranks.special_tokens)
    return _with_markers(backend, {})


def from_object(tokenizer: Any) -> Tokenizer:
    """A copy of a `tokenizers` or a transformers tokenizer."""
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if not isinstance(backend, tokenizers.Tokenizer | tokenizers.implementations.BaseTokenizer):
        raise TokenizerError(f"A {type(tokenizer).__name__} is no tokenizer of `tokenizers` or of transformers.")
    copy = tokenizers.Tokenizer.from_str(backend.to_str())
    return _with_markers(copy, {"eos_token": getattr(tokenizer, "eos_token", None)})


def _with_markers(backend: tokenizers.Tokenizer, config: Mapping[str, Any]) -> Tokenizer:
    ours = config.get("lmlab", {})
    backend.post_processor = None  # lmlab places the markers itself
    declared = config.get("eos_token")
    end = declared = declared["content"] if isinstance(declared, dict) else declared
    usual = next((marker for marker in _USUAL_END_MARKERS if backend.token_to_id(marker) is not None), None)
    if not end or (CHAT_MARKER.fullmatch(end) and "lmlab" not in config):
        end = usual or end or END
    tokenizer = Tokenizer(backend, _stored_spec(ours, backend), end, ours.get("unknown"))
    tokenizer.chat = ours["chat"] if ours.get("chat") in TEMPLATES else None
    if declared and (turn_end := backend.token_to_id(declared)) is not None:
        tokenizer.stop_ids.add(turn_end)
    return tokenizer


def _stored_spec(ours: Mapping[str, Any], backend: tokenizers.Tokenizer) -> Spec | None:
    if (kind := ours.get("kind")) in KINDS:  # format 1
        size = min(max(backend.get_vocab_size(), SMALLEST_SIZE), LARGEST_SIZE)
        return Spec(kind, size, pattern=KINDS[kind].pattern and "words")
    return TypeAdapter(Spec).validate_python(ours["spec"]) if ours.get("spec") else None


def _find(name: str | Path, file: str) -> Path | None:
    folder = Path(name).expanduser()
    if folder.is_dir():
        return folder / file if (folder / file).is_file() else None
    # Asking for an owner keeps a mistyped kind or folder from going out to the network.
    if str(name).count("/") != 1 or folder.parent.is_dir():
        raise TokenizerError(
            f"No tokenizer is called {name}. Give one of {', '.join(KINDS)}, a file, a folder, "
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
    found = (_find(name, file) for file in ("tokenizer.model", "tiktoken.model", "spiece.model"))
    models = [*filter(None, found), *Path(name).expanduser().glob("*.tiktoken")]
    for file in models:
        require_no_tiktoken(file)
    if models and not _find(name, "tokenizer_config.json") and not _find(name, "config.json"):
        return from_sentencepiece(models[0])
    from transformers import AutoTokenizer

    backend: tokenizers.Tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False).backend_tokenizer
    if backend.get_vocab_size(with_added_tokens=False) < 2:
        raise TokenizerError("its vocabulary is missing")
    return backend
