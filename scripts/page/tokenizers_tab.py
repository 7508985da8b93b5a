"""Type, and see the cuts side by side."""

import functools
from typing import Any

import gradio as gr
from markupsafe import Markup

from ...recipes.corpus.corpus import Corpus
from ...recipes.corpus.text import canonical
from ...recipes.load import get_tokenizer
from ...tokenizer.spec import COMPARED_KINDS, KINDS
from ...tokenizer.view import cut
from .parts import live, note, output, part

_cached_tokenizer = functools.cache(get_tokenizer)


def view(corpus: Corpus, text: str, names: list[str]) -> Markup:
    cuts = Markup().join(part("cuts", name, cut(_cached_tokenizer(name, corpus), canonical(text))) for name in names)
    return cuts + note(
        f"Trained on {corpus.name}. Under each token is its id. "
        "· is a space, ↵ a line end, ‹E1› one byte of a character."
    )


def build(corpus: Corpus, example: str, opened: Any) -> None:
    text = gr.Textbox(example, label="Text", lines=2)
    names = gr.CheckboxGroup(list(KINDS), value=list(COMPARED_KINDS), label="Tokenizers")
    live([opened], lambda text, names: view(corpus, text, names), [text, names], output())
