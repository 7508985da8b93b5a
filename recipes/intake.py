"""How every recipe starts: from its arguments to settings, and from settings to material."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..configs import system
from ..configs.errors import no_effect
from ..configs.load import load_settings
from ..configs.schema import Settings
from ..tokenizer.codec import Tokenizer
from ..tokenizer.spec import parse_spec
from .corpus.corpus import Corpus, load_corpus, open_source
from .corpus.examples import Example
from .corpus.from_rows import Texts, rereadable
from .corpus.material import Material, pairs_corpus
from .corpus.seen import Memory
from .load import as_reference, existing_tokenizer, get_tokenizer, locate
from .migration import earlier_defaults, saved_tokenizer
from .origins import Origin
from .progress import listener
from .runs import stored_settings
from .storage import digest

CorpusArgument = str | Path | Texts | None
FROM_PYTHON = "texts"


def read_arguments(
    corpus: CorpusArgument, config: str | Path, options: Mapping[str, Any], out: str | Path | None = None
) -> tuple[Settings, Texts | None]:
    """`options` are short names (`steps=500`), and under `set` a mapping of dotted keys (`{"train.lr": 0.01}`)."""
    overrides = {name: value for name, value in options.items() if name != "set"} | dict(options.get("set") or {})
    if overrides.get("pairs"):
        overrides["pairs"] = Path(overrides["pairs"]).expanduser().absolute()
        refuse_options(
            options, "--pairs reads its own fields", "documents", "text_field", "files", "ignore", "group_by"
        )
    if overrides.get("split") is False:
        refuse_options(options, "--no-split holds nothing out", "held_out", "group_by")
    for name in ("text_field", "files"):
        if isinstance(overrides.get(name), list | tuple):
            overrides[name] = ",".join(overrides[name]) or None
    if system.IS_WINDOWS and overrides.get("files"):  # to a pattern, a backslash is an escape
        overrides["files"] = overrides["files"].replace("\\", "/")
    texts = None
    if isinstance(corpus, str | Path):
        # In full, so that a run finds its text again from any folder.
        is_named = corpus in ("sotu", "") or str(corpus).startswith("hf:") or not Path(corpus).expanduser().exists()
        overrides["corpus.source"] = str(corpus if is_named else Path(corpus).expanduser().absolute())
    elif corpus is not None:
        overrides["corpus.source"], texts = FROM_PYTHON, rereadable(corpus)
    return load_settings(config, overrides, earlier_defaults(config, out, is_repeat=corpus is None)), texts


def refuse_options(options: Mapping[str, Any], reason: str, *names: str) -> None:
    if given := [name for name in names if options.get(name) not in (None, ())]:
        raise no_effect(given[0], reason)


def refuse_sections(options: Mapping[str, Any], command: str, sections: Sequence[str]) -> None:
    """A file of settings may serve several commands, but `--set` is meant for this one."""
    for key in options.get("set") or {}:
        if "." in key and key.partition(".")[0] not in sections:
            raise no_effect("set", f"`lmlab {command}` does not use {key}")


def read_corpus(corpus: CorpusArgument = None, **options: Any) -> Corpus:
    """`options` are those for reading text: `documents="line"`, `group_by="source"` and so on."""
    return corpus_for(*read_arguments(corpus, "default", options))


def corpus_for(settings: Settings, texts: Texts | None, base: Sequence[Memory] = ()) -> Corpus:
    corpus = load_corpus(settings.corpus, open_source(settings.corpus, texts), base)
    corpus.tell()
    return corpus


def read_tokenizers(names: Sequence[str], corpus: CorpusArgument = None, **options: Any) -> dict[str, Tokenizer]:
    """The corpus is read only if one of them has to be trained."""
    if any(map(parse_spec, names)):
        text = read_corpus(corpus, **options)
        return {name: get_tokenizer(name, text) for name in names}
    refuse_options({"corpus": corpus} | options, "no tokenizer here is to be trained", "corpus", *options)
    return {name: existing_tokenizer(name) for name in names}


def load_material(settings: Settings, texts: Texts | None = None) -> Material:
    parse_spec(settings.tokenizer)  # a mistyped size is refused before any text is read
    origin = Origin.of(locate(settings.train.init_from)) if settings.train.init_from else None
    memories = origin.memories if origin and settings.corpus.rules > 1 else []
    base = [Memory.load(path) for path in memories]
    if origin and not origin.memories:
        listener().note("The base model's text is not on this machine, so it may have trained on the test split.")
    pairs: Sequence[Example] = ()
    if settings.train.pairs:
        corpus, pairs = pairs_corpus(Path(settings.train.pairs).expanduser(), settings.corpus, base)
        corpus.tell()
    else:
        corpus = corpus_for(settings, texts, base)
    return replace(material_for(settings, corpus, pairs), base_memories=memories)


def material_for(settings: Settings, corpus: Corpus, pairs: Sequence[Example] = ()) -> Material:
    base = settings.train.init_from
    tokenizer = existing_tokenizer(base) if base else get_tokenizer(settings.tokenizer, corpus)
    spec = None if base else parse_spec(settings.tokenizer)
    if spec and ":" in settings.tokenizer and tokenizer.size < spec.size:
        listener().note(
            f"The text fills only {tokenizer.size:,} of the {spec.size:,} places in the {spec.kind} vocabulary."
        )
    name = settings.score.reference
    texts = (document.text for document in corpus.sample("test" if corpus.has("test") else "train", 1_000_000))
    reference = None if tokenizer.lossy else as_reference(get_tokenizer(name, corpus), name, texts)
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


def as_begun(material: Material, settings: Settings, folder: Path) -> Material:
    """An earlier release's run goes on with the tokenizer that it began with."""
    saved = saved_tokenizer(folder)
    if not saved or not parse_spec(settings.tokenizer) or settings.train.init_from:
        return material
    is_same = stored_settings(folder / "config.yaml").tokenizer == settings.tokenizer
    return replace(material, tokenizer=existing_tokenizer(str(saved))) if is_same else material
