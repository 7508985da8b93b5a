"""Edit a count model's training text and settings, and watch its numbers change."""

import itertools
from typing import Any, get_args

import gradio as gr
from markupsafe import Markup

from lmlab.configs.schema import NgramSettings, Smoothing
from lmlab.recipes.ngram.fit import count_text
from lmlab.recipes.report import inside
from lmlab.recipes.report.pages import part
from lmlab.recipes.report.table import Table
from lmlab.recipes.sampling.generate import Decoding, generations
from lmlab.recipes.sampling.next_token import TrainingRow, next_tokens, training_rows
from lmlab.tokenizer.view import visible

from .parts import columns, heading, live, note, output

EXAMPLE = "the bug is urgent\nthe bug is urgent\nthe bug is reproducible\nthe bug is broken\nthe build is broken"
_SHOWN_ROWS = 100


def view(
    text: str, context: str, order: int, documents: str, smoothing: Smoothing, tokenizer: str, seed: int
) -> Markup:
    model = count_text(text, documents, tokenizer, NgramSettings(order=order, smoothing=smoothing))
    expected, rows = next_tokens(model, context), list(training_rows(model))
    matching = [
        row for row in rows if row.context[len(row.context) - len(expected.matched or ()) :] == expected.matched
    ]
    [generation] = generations(model, context, Decoding(max_tokens=20), seed=seed)
    continuation = "".join(generation)

    def listing(some: list[TrainingRow]) -> Markup:
        lines = [
            [row.document, inside.bracketed(row.context), visible(row.target)]
            for row in itertools.islice(some, _SHOWN_ROWS)
        ]
        return part(
            "table",
            Table(
                ["From", "Context", "Target"], lines, (0, 1, 2), f"The first {_SHOWN_ROWS}." * (len(some) > _SHOWN_ROWS)
            ),
        )

    return columns(
        [
            heading(f"After {inside.bracketed(expected.context)}") + part("bars", expected, visible),
            heading(f"The rows behind it: {len(matching)} of {len(rows)}")
            + (listing(matching) if matching else Markup())
            + Markup("<details><summary>All rows</summary>{}</details>").format(listing(rows)),
            heading("Generation")
            + part("sample", generation.prompt, continuation)
            + (part("table", inside.trace_table(generation.trace())) if generation.trace() else Markup())
            + note(f"Stopped: {generation.stop}."),
        ]
    )


def build(opened: Any) -> None:
    with gr.Row():
        with gr.Column():
            text = gr.Textbox(EXAMPLE, label="Training text", lines=6, max_lines=12)
            context = gr.Textbox("bug is", label="Context")
        with gr.Column():
            with gr.Row():
                order = gr.Slider(1, 6, value=3, step=1, label="Order")
                seed = gr.Slider(0, 20, value=0, step=1, label="Seed")
            smoothing = gr.Radio(list(get_args(Smoothing)), value="none", label="Smoothing")
            with gr.Row():
                documents = gr.Radio(
                    [("each line", "line"), ("all the text", "file")], value="line", label="One sequence is"
                )
                tokenizer = gr.Dropdown(["lower-word", "plain-word", "char"], value="lower-word", label="Tokens")
    live([opened], view, [text, context, order, documents, smoothing, tokenizer, seed], output())
