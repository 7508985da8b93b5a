"""Type, and see the cuts side by side."""

import functools
from typing import Any

import gradio as gr
from markupsafe import Markup

from lmlab.recipes.corpus.corpus import Corpus
from lmlab.recipes.corpus.text import canonical
from lmlab.recipes.load import get_tokenizer
from lmlab.recipes.report.pages import part
from lmlab.tokenizer.spec import COMPARED_KINDS, KINDS
from lmlab.tokenizer.view import cut

from .parts import live, note, output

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
