"""How every recipe starts: from its arguments to settings, and from settings to material."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..configs.load import load_settings
from ..configs.schema import Settings
from ..tokenizer.codec import Tokenizer
from ..tokenizer.spec import parse_spec
from .corpus.corpus import Corpus, load_corpus
from .corpus.examples import Example
from .corpus.material import Material, pairs_corpus
from .corpus.sources import Texts, rereadable
from .load import as_reference, existing_tokenizer, get_tokenizer
from .progress import listener
from .storage import digest

CorpusArgument = str | Path | Texts | None
FROM_PYTHON = "texts"


def read_arguments(
    corpus: CorpusArgument, config: str | Path, options: Mapping[str, Any]
) -> tuple[Settings, Texts | None]:
    """`options` are short names (`steps=500`), and under `set` a mapping of dotted keys (`{"train.lr": 0.01}`)."""
    overrides = {name: value for name, value in options.items() if name != "set"} | dict(options.get("set") or {})
    if overrides.get("pairs"):
        overrides["pairs"] = Path(overrides["pairs"]).expanduser().absolute()
    if corpus is None:
        return load_settings(config, overrides), None
    if not isinstance(corpus, str | Path):
        return load_settings(config, overrides | {"corpus.source": FROM_PYTHON}), rereadable(corpus)
    # In full, so that a run finds its text again from any folder.
    is_named = corpus in ("sotu", "") or str(corpus).startswith("hf:") or not Path(corpus).expanduser().exists()
    source = str(corpus if is_named else Path(corpus).expanduser().absolute())
    return load_settings(config, overrides | {"corpus.source": source}), None


def read_corpus(corpus: CorpusArgument = None, **options: Any) -> Corpus:
    """`options` are those for reading text: `documents="line"`, `group_by="source"` and so on."""
    settings, texts = read_arguments(corpus, "default", options)
    return load_corpus(settings.corpus, texts)


def read_tokenizers(names: Sequence[str], corpus: CorpusArgument = None, **options: Any) -> dict[str, Tokenizer]:
    """The corpus is read only if one of them has to be trained."""
    text = read_corpus(corpus, **options) if any(map(parse_spec, names)) else None
    return {name: get_tokenizer(name, text) if text else existing_tokenizer(name) for name in names}


def load_material(settings: Settings, texts: Texts | None = None) -> Material:
    parse_spec(settings.tokenizer)  # a mistyped size is refused before any text is read
    if settings.train.pairs:
        corpus, pairs = pairs_corpus(Path(settings.train.pairs).expanduser(), settings.corpus)
        return material_for(settings, corpus, pairs)
    return material_for(settings, load_corpus(settings.corpus, texts))


def material_for(settings: Settings, corpus: Corpus, pairs: Sequence[Example] = ()) -> Material:
    base = settings.train.init_from
    tokenizer = existing_tokenizer(base) if base else get_tokenizer(settings.tokenizer, corpus)
    spec = None if base else parse_spec(settings.tokenizer)
    if spec and ":" in settings.tokenizer and tokenizer.size < spec.size:
        listener().note(
            f"The text fills only {tokenizer.size:,} of the {spec.size:,} places in the {spec.kind} vocabulary."
        )
    name = settings.score.reference
    reference = None if tokenizer.lossy else as_reference(get_tokenizer(name, corpus), name)
    return Material(corpus, tokenizer, reference, pairs)


def fingerprints(command: str, material: Material) -> dict[str, Any]:
    """The part of a run's identity that is not a setting."""
    text = digest(material.pairs)[:12] if material.pairs else material.corpus.fingerprint
    return {
        "the command": command,
        "the data's fingerprint": text,
        "the tokenizer's fingerprint": material.tokenizer.fingerprint,
        "the reference's fingerprint": material.reference and material.reference.fingerprint,
    }


def corpus_label(settings: Settings, corpus: Corpus) -> str:
    """Texts from Python have no name to tell them apart."""
    return f"{corpus.name}-{corpus.fingerprint[:6]}" if settings.corpus.source == FROM_PYTHON else corpus.name
