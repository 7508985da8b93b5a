"""From the names that users type to models and tokenizers."""

import difflib
from collections.abc import Iterable
from pathlib import Path

from ..configs.errors import UserError
from ..tokenizer.codec import Tokenizer
from ..tokenizer.load import load_tokenizer
from ..tokenizer.spec import parse_spec
from .corpus.corpus import Corpus
from .corpus.tokens import trained_tokenizer
from .hub.loadable import check_loads
from .hub.names import NAMESPACE, repo_and_revision
from .hub.repo import identify
from .hub.store import Hub
from .model import LanguageModel
from .ngram.files import DESCRIPTION, load_ngram
from .origins import Origin
from .runs import MANIFEST
from .storage import digest


def locate(name: str | Path) -> Path | str:
    """The folder for a run, a model folder or a local hub id; else the name itself, as a Hugging Face id."""
    folder = Path(name).expanduser()
    if (folder / MANIFEST).is_file():
        if not (folder / "model").is_dir():
            raise UserError(f"{name} holds no finished model. Finish the run, or name one of a comparison's runs.")
        return folder / "model"
    if folder.is_dir():
        return folder
    repo_id, revision = repo_and_revision(str(name))
    hub = Hub()
    if repo_id.startswith(f"{NAMESPACE}/") or hub.has(repo_id):
        return hub.repo(repo_id).snapshot(revision)
    if str(name).count("/") != 1 or folder.parent.is_dir() or folder.parts[0] == "runs":
        known = [*(str(path.parent) for path in Path("runs").glob("*/model")), *(repo.id for repo in hub.repos())]
        raise UserError(
            f"Nothing is called {name}. "
            + "".join(f"Did you mean {near}? " for near in difflib.get_close_matches(str(name), known, 1, 0.4))
            + "Give a run folder, a model folder, a local hub id, or a Hugging Face id with its owner, "
            "such as distilbert/distilgpt2."
        )
    return str(name)


def load_model(name: str | Path, device: str = "auto") -> LanguageModel:
    """`device` is auto, cpu, cuda or mps. A count model runs on the CPU whatever it is."""
    place = locate(name)
    if isinstance(place, Path) and any((place / mark).is_file() for mark in (DESCRIPTION, "result.json")):
        require_whole(place)
    if isinstance(place, Path) and (place / DESCRIPTION).is_file():
        return load_ngram(place)
    if isinstance(place, Path) and not (place / "config.json").is_file():
        raise UserError(f"{name} holds no model: it has neither config.json nor {DESCRIPTION}.")
    from .gpt2.causal import load_causal
    from .gpt2.hardware import find_device

    return load_causal(place, find_device(device))


def existing_tokenizer(name: str) -> Tokenizer:
    is_bare_word = "/" not in name and not Path(name).exists()  # its own message lists the kinds
    return load_tokenizer(name if is_bare_word else locate(name))


def get_tokenizer(name: str, corpus: Corpus) -> Tokenizer:
    """Train `name` on the corpus's train split if it is a kind, else load it."""
    spec = parse_spec(name)
    return trained_tokenizer(spec, corpus) if spec else existing_tokenizer(name)


def as_reference(tokenizer: Tokenizer, name: str, texts: Iterable[str]) -> Tokenizer:
    if not tokenizer.is_lossless_on(texts):
        raise UserError(f"The reference {name} drops text, so it cannot count it. Name a lossless tokenizer.")
    return tokenizer


def training_corpus(name: str | Path) -> Corpus | None:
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
