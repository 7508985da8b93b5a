"""How every recipe starts: from its arguments to settings, and from settings to tokenized text."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from lmlab.configs import system
from lmlab.configs.errors import UserError, no_effect
from lmlab.configs.load import SHORT_NAMES, load_settings, preset_names, read_config
from lmlab.configs.schema import Settings
from lmlab.tokenizer.spec import parse_spec

from .corpus.corpus import Corpus, load_corpus, open_source
from .corpus.examples import Example
from .corpus.from_rows import Texts, rereadable
from .corpus.seen import Memory
from .corpus.tokenized import TokenizedCorpus, pairs_corpus
from .load import as_reference, existing_tokenizer, get_tokenizer, locate, tokenizer_name
from .progress import listener
from .runs.migration import earlier_defaults
from .runs.origins import Origin
from .runs.spec import FROM_PYTHON

CorpusArgument = str | Path | Corpus | Texts | None


class Arguments:
    """A recipe's arguments by name. Those that are None were not given."""

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        self._given = {name: value for name, value in arguments.items() if value is not None}
        corpus = self._given.get("corpus")
        if isinstance(corpus, Corpus):
            corpus = {split: list(corpus.documents(split)) for split in corpus.summary.splits}
        self.texts: Texts | None = None if isinstance(corpus, str | Path | None) else rereadable(corpus)

    def refuse(self, reason: str, *names: str) -> None:
        if given := [name for name in names if name in self._given]:
            raise no_effect(given[0], reason)

    @property
    def names_text(self) -> bool:
        config = self._given.get("config", "default")
        in_file = {} if config in preset_names() else read_config(Path(config).expanduser())
        return "corpus" in self._given or "corpus.source" in {**in_file, **self._given.get("set", {})}

    def again(self, **changes: object) -> dict[str, Any]:
        return self._given | ({} if self.texts is None else {"corpus": self.texts}) | changes

    def settings(
        self, command: str = "data", sections: Collection[str] = (), defaults: Mapping[str, object] = {}
    ) -> Settings:
        """A file of settings may serve several commands, but `set` is meant for this one, which uses `sections`."""
        given = self._given
        for key in (SHORT_NAMES.get(key, key) for key in given.get("set", {})):
            if "." in key and key.partition(".")[0] not in sections:
                raise no_effect("set", f"`lmlab {command}` does not use {key}")
        if "pairs" in given:
            self.refuse("--pairs reads its own fields", "documents", "text_field", "files", "ignore", "group_by")
        if "by" in given and given["by"] == given.get("group_by"):
            raise UserError(f"--group-by would keep every {given['by']} on one side. Leave it out, and keep --by.")
        if given.get("split") is False:
            self.refuse("--no-split holds nothing out", "held_out", "group_by")
        values = {name: _as_setting(name, given[name]) for name in SHORT_NAMES if name in given}
        if "by" in given:
            values |= {"corpus.by": given["by"], "corpus.stratify_by": given["by"]}
        if "corpus" in given:
            values["corpus.source"] = _source(given["corpus"]) if self.texts is None else FROM_PYTHON
        config = given.get("config", "default")
        defaults = {**defaults, **earlier_defaults(config, given.get("out"), is_repeat="corpus" not in given)}
        return load_settings(config, values | dict(given.get("set", {})), defaults)


def _as_setting(name: str, value: Any) -> object:
    if name in ("tokenizer", "reference"):
        return tokenizer_name(value)
    if name == "pairs":
        return Path(value).expanduser().absolute()
    if isinstance(value, list | tuple):
        value = ",".join(value)
    if name == "files" and system.IS_WINDOWS:  # to a pattern, a backslash is an escape
        return value.replace("\\", "/")
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _source(corpus: str | Path) -> str:
    """A path in full, so that a run finds its text again from any folder."""
    is_named = corpus in ("sotu", "") or str(corpus).startswith("hf:") or not Path(corpus).expanduser().exists()
    return str(corpus if is_named else Path(corpus).expanduser().absolute())


def read_corpus(
    corpus: CorpusArgument = None,
    *,
    documents: str | None = None,
    text_field: str | Sequence[str] | None = None,
    files: str | Sequence[str] | None = None,
    ignore: bool | None = None,
    group_by: str | None = None,
    by: str | None = None,
    encoding: str | None = None,
    limit: int | None = None,
    held_out: float | None = None,
    split: bool | None = None,
) -> Corpus:
    """Read a corpus and split it. Its `splits` are a `datasets.DatasetDict`, and any recipe takes it as its corpus.

    Args:
        corpus: A file, a folder, "hf:NAME", "sotu" (the default), strings, a `Dataset`, or a mapping of splits.
        documents: What one document is: "file", "line" or "paragraph".
        text_field: The field or fields that hold the text, such as "post.body".
        files: In a folder, read only the files that match, as in "*.md".
        ignore: False also reads what .gitignore lists.
        group_by: Keep documents with the same value of this field on one side of the split.
        by: A field, "file" or "folder". Each of its values is a part, with held-out text and scores of its own.
        encoding: Of files with no byte-order mark. Default: UTF-8.
        limit: Read only this many documents.
        held_out: The share of the text for each of validation and test. Default: 0.05.
        split: False holds nothing out.
    """
    given = Arguments(locals())
    return corpus_for(given.settings(), given.texts)


def corpus_for(settings: Settings, texts: Texts | None, base: Sequence[Memory] = ()) -> Corpus:
    corpus = load_corpus(settings.corpus, open_source(settings.corpus, texts), base)
    corpus.tell()
    return corpus


def load_data(settings: Settings, texts: Texts | None = None, is_bases_own: bool = False) -> TokenizedCorpus:
    """Read the corpus or the pairs, split them, and train or load the tokenizer."""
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
    elif is_bases_own and origin and origin.corpus and origin.settings[0].corpus == settings.corpus:
        corpus = origin.corpus
        listener().note(f"Going on with the model's own text and split: {corpus.name}.")
    else:
        corpus = corpus_for(settings, texts, base)
    return replace(tokenize(settings, corpus), pairs=pairs, base_memories=memories)


def tokenize(settings: Settings, corpus: Corpus) -> TokenizedCorpus:
    base, name = settings.train.init_from, settings.score.reference
    tokenizer = (
        existing_tokenizer(base) if base else get_tokenizer(settings.tokenizer, corpus, settings.model.vocabulary)
    )
    texts = (document.text for document in corpus.sample("test" if corpus.has("test") else "train", 1_000_000))
    reference = None if tokenizer.lossy else as_reference(get_tokenizer(name, corpus), name, texts)
    return TokenizedCorpus(corpus, tokenizer, reference)
