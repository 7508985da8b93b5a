"""Whether a folder's model or tokenizer will load, found without the seconds that torch and transformers cost."""

import json
import os
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import tokenizers
from pydantic import BaseModel, PositiveInt, ValidationError
from safetensors import safe_open

from lmlab.configs.schema import NgramSettings
from lmlab.tokenizer.codec import Tokenizer
from lmlab.tokenizer.load import load_tokenizer

from ..base.storage import read_json
from ..ngram.files import DESCRIPTION, FORMAT
from .names import WEIGHTS, Content, HubError, content_of

RUN_FILES = ("result.json", "config.yaml")  # lmlab leaves these beside every model that it makes
_STREAM = "stream.safetensors"
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "added_tokens.json")
_OLDER_VOCABULARIES = ("tokenizer.model", "spiece.model", "sentencepiece.bpe.model", "vocab.txt")

Shapes = dict[str, list[int]]


class _Config(BaseModel, protected_namespaces=()):
    model_type: str
    vocab_size: int | None = None
    quantization_config: object = None


class _Gpt2Config(BaseModel):
    """With transformers' defaults."""

    vocab_size: int = 50257
    n_positions: int = 1024
    n_embd: int = 768
    n_layer: int = 12
    n_head: PositiveInt = 12
    n_inner: int | None = None
    tie_word_embeddings: bool = True

    def shapes(self) -> Iterator[tuple[str, list[int]]]:
        width, inner = self.n_embd, self.n_inner or 4 * self.n_embd
        yield "wte.weight", [self.vocab_size, width]
        yield "wpe.weight", [self.n_positions, width]
        if not self.tie_word_embeddings:
            yield "lm_head.weight", [self.vocab_size, width]
        block = {"ln_1": [width], "attn.c_attn": [width, 3 * width], "attn.c_proj": [width, width]}
        block |= {"ln_2": [width], "mlp.c_fc": [width, inner], "mlp.c_proj": [inner, width]}
        parts = {f"h.{layer}.{name}": shape for layer in range(self.n_layer) for name, shape in block.items()}
        for name, shape in (parts | {"ln_f": [width]}).items():
            yield f"{name}.weight", shape
            yield f"{name}.bias", shape[-1:]


class _Index(BaseModel):
    weight_map: dict[str, str]
    metadata: dict[str, object]


class _Counts(BaseModel):
    settings: NgramSettings
    open_vocabulary: bool
    documents: list[object]


class _Folder:
    """Notes which files were needed, and names the one at fault."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.needed: set[str] = set()

    def present(self, *names: str) -> list[str]:
        return [name for name in names if (self.path / name).is_file()]

    def is_a_runs(self) -> bool:
        return len(self.present(*RUN_FILES)) == len(RUN_FILES)

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        self.needed.add(name)
        if not self.present(name):
            raise HubError(f"{name} is missing.")
        try:
            yield self.path / name
        except ValidationError as error:
            first = error.errors()[0]
            raise HubError(f"{name} cannot be read ({': '.join([*map(str, first['loc']), first['msg']])}).") from error
        except Exception as error:  # safetensors and tokenizers raise nothing narrower
            reason = str(error).partition("\n")[0].rstrip(".")
            raise HubError(f"{name} cannot be read ({reason}).") from error

    def check_json(self, names: Iterable[str]) -> None:
        for name in self.present(*names):
            with self.reading(name) as path:
                if not isinstance(json.loads(path.read_bytes()), dict):
                    raise ValueError("it holds no JSON object")


def check_loads(path: Path) -> set[str]:
    """Return the files that loading needs, or raise an error that names the one at fault."""
    folder, content = _Folder(path), content_of(path)
    if content is Content.COUNT_MODEL:
        _check_counts(folder)
    elif content is Content.CAUSAL_LM:
        _check_network(folder)
    elif folder.is_a_runs():
        raise HubError(f"It has a run's result.json, but neither config.json nor {DESCRIPTION}.")
    elif content is Content.TOKENIZER:
        _tokenizer(folder)
    else:
        raise HubError(f"It holds no model or tokenizer: none of config.json, {DESCRIPTION}, tokenizer.json.")
    if (path / "reference").is_dir() and folder.is_a_runs():
        _tokenizer(folder, "reference/")
    return folder.needed


def _tokenizer(folder: _Folder, inside: str = "") -> Tokenizer:
    folder.check_json(inside + name for name in _TOKENIZER_SETTINGS)
    if folder.is_a_runs():  # without it, transformers swaps in GPT-2's own pipeline
        with folder.reading(f"{inside}tokenizer_config.json"):
            pass
    with folder.reading(f"{inside}tokenizer.json") as path:
        return load_tokenizer(path.parent)


def _check_counts(folder: _Folder) -> None:
    with folder.reading(DESCRIPTION) as path:
        documents = len(_Counts.model_validate(read_json(path, FORMAT)).documents)
    tokenizer = _tokenizer(folder)
    with folder.reading(_STREAM) as path, safe_open(path, "numpy") as file:
        ids = file.get_tensor("ids")
        # The end marker's id may be 0 itself.
        is_zeroed = not ids[-2:].any() and np.count_nonzero(ids == tokenizer.end_id) != documents + 1
        if is_zeroed or ids[-1] != tokenizer.end_id or ids.min() < 0 or ids.max() >= tokenizer.size:
            raise ValueError("its tokens are damaged, or are not those of tokenizer.json")


def _check_network(folder: _Folder) -> None:
    with folder.reading("config.json") as path:
        config = _Config.model_validate_json(path.read_bytes())
        is_gpt2 = config.model_type == "gpt2" and not config.quantization_config
        gpt2 = _Gpt2Config.model_validate_json(path.read_bytes()) if is_gpt2 else None
    folder.check_json(["generation_config.json"])
    weights = (folder.present(*WEIGHTS) or WEIGHTS)[0]
    shapes = _sharded(folder, weights) if weights.endswith(".json") else _shapes(folder, weights)
    if gpt2 and "safetensors" in weights:
        _check_fit(gpt2, shapes, weights)
    if gpt2 and weights == "model.safetensors" and folder.is_a_runs():
        # A crash can leave zeros where a file's end never reached the disk. A trained embedding lies there.
        with folder.reading(weights) as path, path.open("rb") as file:
            file.seek(-16, os.SEEK_END)
            if not any(file.read()):
                raise ValueError("it ends in zeros")
    if folder.present("tokenizer.json") or not _has_older_tokenizer(folder):
        size = _tokenizer(folder).size
        if config.vocab_size is not None and size > config.vocab_size:
            raise HubError(f"tokenizer.json has {size:,} tokens, and config.json has room for {config.vocab_size:,}.")


def _has_older_tokenizer(folder: _Folder) -> bool:
    """Of the forms that came before tokenizer.json, only GPT-2's can be read without transformers."""
    folder.check_json([*_TOKENIZER_SETTINGS, "vocab.json"])
    if folder.present("vocab.json"):
        with folder.reading("merges.txt") as path:
            tokenizers.models.BPE.from_file(str(path.with_name("vocab.json")), str(path))
    found = folder.present("vocab.json", *_OLDER_VOCABULARIES)
    folder.needed.update(found)
    return bool(found)


def _shapes(folder: _Folder, name: str) -> Shapes:
    """Empty for a pickle, which is not opened."""
    with folder.reading(name) as path:
        if name.endswith(".safetensors"):
            with safe_open(path, "numpy") as file:  # it checks that the tensors fill the file exactly
                return {key: file.get_slice(key).get_shape() for key in file.offset_keys()}
        if not zipfile.is_zipfile(path):
            raise ValueError("it is cut short, or older than PyTorch 1.6: save the model again")
        with zipfile.ZipFile(path) as archive:
            if archive.testzip():
                raise ValueError("a checksum is wrong")
        return {}


def _sharded(folder: _Folder, index: str) -> Shapes:
    with folder.reading(index) as path:
        places = _Index.model_validate_json(path.read_bytes()).weight_map
    shards = {name: _shapes(folder, name) for name in sorted(set(places.values()))}
    for key, name in places.items():
        if name.endswith(".safetensors") and key not in shards[name]:
            raise HubError(f"{name} lacks {key}, which {index} places there.")
    return {key: shape for shard in shards.values() for key, shape in shard.items()}


def _check_fit(config: _Gpt2Config, shapes: Shapes, weights: str) -> None:
    if config.n_embd % config.n_head:
        raise HubError("config.json has an n_head that does not divide its n_embd.")
    found = {key.removeprefix("transformer."): shape for key, shape in shapes.items()}
    # transformers would drop a layer too many, and load another model than the one that was scored.
    for key, shape in [*config.shapes(), (f"h.{config.n_layer}.ln_1.weight", None)]:
        if found.get(key) != shape:
            raise HubError(
                f"{weights} does not fit config.json: {key} is {found.get(key, 'absent')}, not {shape or 'absent'}."
            )
