"""From the names that users type to models and tokenizers."""

import difflib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from lmlab.configs.errors import UserError
from lmlab.configs.parsing import split_commas
from lmlab.tokenizer.codec import Tokenizer
from lmlab.tokenizer.load import from_object, load_tokenizer
from lmlab.tokenizer.spec import parse_spec

from .base.model import LanguageModel
from .base.storage import atomic, data_root, digest
from .corpus.corpus import Corpus
from .corpus.tokens import trained_tokenizer, vocabulary_for
from .hub.loadable import check_loads
from .hub.names import NAMESPACE, Content, content_of, repo_and_revision
from .hub.repo import identify
from .hub.store import Hub
from .ngram.files import DESCRIPTION, load_ngram
from .progress import listener
from .runs.folder import MANIFEST
from .runs.migration import earlier_spec
from .runs.origins import Origin
from .runs.results import EDITED

ModelArgument = str | os.PathLike[str]  # a result is one too
TokenizerArgument = str | Path | Any  # or a tokenizer of lmlab, `tokenizers` or transformers


def locate(name: ModelArgument) -> Path | str:
    """The folder for a run, a model folder or a local hub id; else the name itself, as a Hugging Face id."""
    folder = Path(name := os.fspath(name)).expanduser()
    if (folder / MANIFEST).is_file():
        if not (folder / "model").is_dir():
            raise UserError(f"{name} holds no finished model. Finish the run, or name one of a comparison's runs.")
        return folder / "model"
    if folder.is_dir():
        return folder
    repo_id, revision = repo_and_revision(name)
    hub = Hub()
    if repo_id.startswith(f"{NAMESPACE}/") or hub.has(repo_id):
        return hub.repo(repo_id).snapshot(revision)
    if name.count("/") != 1 or folder.parent.is_dir() or folder.parts[0] == "runs":
        known = [*(str(path.parent) for path in Path("runs").glob("*/model")), *(repo.id for repo in hub.repos())]
        raise UserError(
            f"Nothing is called {name}. "
            + "".join(f"Did you mean {near}? " for near in difflib.get_close_matches(name, known, 1, 0.4))
            + "Give a run folder, a model folder, a local hub id, or a Hugging Face id with its owner, "
            "such as distilbert/distilgpt2."
        )
    return name


def load_model(name: ModelArgument, device: str = "auto") -> LanguageModel:
    """Load a run, a model folder, a local hub id or a Hugging Face id. `device` is auto, cpu, cuda or mps."""
    if isinstance(place := locate(name), Path):
        content = content_of(place)
        if content not in (Content.COUNT_MODEL, Content.CAUSAL_LM):
            raise UserError(f"{name} holds no model: it has neither config.json nor {DESCRIPTION}.")
        if content is Content.COUNT_MODEL or (place / "result.json").is_file():
            require_whole(place)
        if content is Content.COUNT_MODEL:
            return load_ngram(place)
        if (origin := Origin.of(place)) and origin.result.is_edited:
            listener().note(f"{os.fspath(name)}: {EDITED.text}")
    from .causal.hardware import find_device
    from .causal.model import load_causal

    return load_causal(place, find_device(device))


def tokenizer_name(tokenizer: TokenizerArgument) -> str:
    """An object is saved in the data folder, so that a run's settings can name it."""
    if isinstance(tokenizer, str | os.PathLike):
        return os.fspath(tokenizer)
    ours = tokenizer if isinstance(tokenizer, Tokenizer) else from_object(tokenizer)
    own_name = Path(getattr(tokenizer, "name_or_path", "")).name
    kind = own_name or (type(ours.backend.model).__name__.lower() if ours.kind == "existing" else ours.kind)
    if not (folder := data_root().absolute() / "tokenizers" / f"{kind}-{ours.size}-{ours.fingerprint[:8]}").is_dir():
        with atomic(folder) as draft:
            ours.save(draft)
    return str(folder)


def tokenizer_names(tokenizers: TokenizerArgument | Sequence[TokenizerArgument]) -> list[str]:
    if isinstance(tokenizers, str):
        return split_commas(tokenizers)
    return split_commas(list(map(tokenizer_name, tokenizers if isinstance(tokenizers, Sequence) else [tokenizers])))


def tokenizer_label(name: str) -> str:
    """What tables call it."""
    return Path(name).name if Path(name).parent == data_root().absolute() / "tokenizers" else name


def existing_tokenizer(name: str) -> Tokenizer:
    path = Path(name).expanduser()
    if not path.exists() and path.suffix in (".json", ".model", ".tiktoken", ".yaml", ".yml"):
        raise UserError(f"The tokenizer file {name} does not exist.")
    is_bare_word = "/" not in name and not path.exists()  # its own message lists the kinds
    return load_tokenizer(name if is_bare_word or path.is_file() else locate(name))


def get_tokenizer(name: str, corpus: Corpus, size: int | None = None) -> Tokenizer:
    """Train `name` on the corpus's train split if it is a kind, else load it. `size` is for a name that has none."""
    spec = parse_spec(name, size or vocabulary_for(corpus))
    return trained_tokenizer(earlier_spec(spec, corpus), corpus) if spec else existing_tokenizer(name)


def as_reference(tokenizer: Tokenizer, name: str, texts: Iterable[str]) -> Tokenizer:
    if not tokenizer.is_lossless_on(texts):
        raise UserError(f"The reference {name} drops text, so it cannot count it. Name a lossless tokenizer.")
    return tokenizer


def training_corpus(name: ModelArgument) -> Corpus | None:
    origin = Origin.of(locate(name))
    return origin.corpus if origin else None


def weights_fingerprint(name: str) -> str | None:
    """None for a Hugging Face id, which has to stand for its weights."""
    place = locate(name)
    return (
        digest([identify(path) for path in sorted(place.glob("*.safetensors"))])[:12]
        if isinstance(place, Path)
        else None
    )


def require_whole(model: Path) -> None:
    try:
        check_loads(model)
    except UserError as error:
        raise UserError(f"The model in {model} is damaged, and does not load: {error}") from error
