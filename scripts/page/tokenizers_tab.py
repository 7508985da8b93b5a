"""Type, and see the cuts side by side."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gradio as gr
from markupsafe import Markup

from lmlab.configs.errors import UserError
from lmlab.configs.parsing import split_commas
from lmlab.recipes.corpus.corpus import Corpus
from lmlab.recipes.corpus.text import canonical
from lmlab.recipes.load import get_tokenizer
from lmlab.recipes.report.pages import part
from lmlab.tokenizer.codec import Tokenizer
from lmlab.tokenizer.spec import COMPARED_KINDS
from lmlab.tokenizer.view import LEGEND, cut

from .parts import alert, heading, kept_fresh, live, note, output

_MOST_TOKENIZERS = 12


def view(load: Callable[[str], Tokenizer], corpus_name: str, text: str, names: str) -> Markup:
    def cuts(name: str) -> Markup:
        try:
            tokenizer = load(name)
        except (UserError, OSError) as error:
            return heading(name) + alert(error)
        return part("cuts", name, cut(tokenizer, canonical(text)), tokenizer.size)

    if not 0 < len(listed := split_commas(names)) <= _MOST_TOKENIZERS:
        raise UserError(f"Name from 1 to {_MOST_TOKENIZERS} tokenizers, as in `word, bpe:1024`.")
    about = f"Kinds such as bpe are trained on {corpus_name}. Under each token is its id. {LEGEND}"
    return Markup().join(map(cuts, listed)) + note(about)


def build(corpus: Corpus, example: str, opened: Any) -> list[Any]:
    text = gr.Textbox(example, label="Text", lines=2)
    about = "Kinds such as bpe:1024+case, folders or hub ids, with commas between them. Press Enter to use them."
    names = gr.Textbox(", ".join(COMPARED_KINDS), label="Tokenizers", info=about, max_lines=1)
    # Not at each keystroke of a name: a half-typed one would be trained, or fetched.
    on = partial(gr.on, [opened, text.change, names.submit, names.blur])
    live(on, partial(view, kept_fresh(partial(get_tokenizer, corpus=corpus)), corpus.name), [text, names], output())
    return [text, names]
