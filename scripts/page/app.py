"""The page and its server."""

from functools import partial
from pathlib import Path

import gradio as gr

from lmlab.configs.errors import UserError
from lmlab.recipes.corpus.corpus import Corpus
from lmlab.recipes.corpus.examples import word_end
from lmlab.recipes.load import load_model
from lmlab.recipes.report.pages import TEMPLATES

from . import counts_tab, models_tab, tokenizers_tab
from .parts import kept_fresh
from .review_tab import ReviewTab

_CSS = """
.lm-section { font-size: 1.15rem; font-weight: 600; margin-top: 1em; padding-top: 0.5em; border-top: 1px solid #8883; }
@media (max-width: 30rem) { .tab-container button { padding: 0 0.4rem !important; font-size: 0.8rem !important; } }
summary { cursor: pointer; margin-top: 0.5rem; }
[role="alert"] { border-left: 3px solid #d55e00; padding-left: 0.6rem; overflow-wrap: anywhere; }
"""
# What was typed outlasts a reload. It stays in the browser's tab, and goes with it.
_REMEMBER = "(restored, ...values) => { if (restored) sessionStorage.setItem('lmlab', JSON.stringify(values)) }"
_RESTORE = "(...values) => [1, ...(JSON.parse(sessionStorage.getItem('lmlab')) ?? values)]"


def serve(corpus: Corpus, runs: Path, port: int, device: str = "auto") -> gr.Blocks:
    """Start serving on loopback, and return at once."""
    load = kept_fresh(partial(load_model, device=device))
    opening = next(corpus.texts(corpus.held_out)).lstrip()
    example = opening[: word_end(opening, 50)]  # in the language that the models know
    page = gr.Blocks(title="lmlab", analytics_enabled=False)
    with page:
        gr.HTML('<h1 style="font-size: 1.5rem; font-weight: 700">lmlab</h1>', padding=False)
        restored = gr.Number(0, visible=False)  # changes once, when what was typed is back
        with gr.Tab("Tokenizers"):
            typed = tokenizers_tab.build(corpus, example, restored.change)
        with gr.Tab("Counts") as tab:
            typed += counts_tab.build(tab.select)
        with gr.Tab("Models") as tab:
            typed += models_tab.build(load, runs, example, tab.select)
        with gr.Tab("Blind review") as tab:
            review = ReviewTab(load, runs, tab.select)
        typed += [review.comparison, review.ballot_id]
        page.load(None, typed, [restored, *typed], js=_RESTORE)
        gr.on([each.change for each in typed], None, [restored, *typed], js=_REMEMBER)
    # The default theme would fetch its fonts from Google.
    theme = gr.themes.Base(font=["system-ui", "Noto Sans", "sans-serif"], font_mono=["ui-monospace", "monospace"])
    styles = (TEMPLATES / "parts.css").read_text(encoding="utf-8") + _CSS
    try:
        page.launch(
            server_name="127.0.0.1",
            server_port=port,
            share=False,
            quiet=True,
            prevent_thread_lock=True,
            ssr_mode=False,
            footer_links=[],
            theme=theme,
            css=styles,
            head=f"<style>{styles}</style>",  # from `css`, Gradio drops container queries
        )
    except OSError as error:
        raise UserError(f"Port {port} is taken. Choose another with --port.") from error
    return page
