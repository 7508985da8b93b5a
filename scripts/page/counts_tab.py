"""Edit a count model's training text and settings, and check each of its numbers by hand."""

from collections.abc import Sequence
from functools import partial
from typing import Any, get_args

import gradio as gr
from markupsafe import Markup

from lmlab.configs.load import changed
from lmlab.configs.schema import Settings, Smoothing
from lmlab.recipes.ngram.by_hand import RULES, outcomes
from lmlab.recipes.ngram.fit import count_text
from lmlab.recipes.report import inside
from lmlab.recipes.report.pages import part
from lmlab.recipes.report.table import Table
from lmlab.recipes.sampling.generate import Decoding, generations, prompt_ids
from lmlab.recipes.sampling.next_token import TrainingRow, next_tokens, training_rows
from lmlab.tokenizer.view import visible

from .parts import SEED, TEMPERATURE, Dial, columns, generated, heading, live, note, output

EXAMPLE = "the bug is urgent\nthe bug is urgent\nthe bug is reproducible\nthe bug is broken\nthe build is broken"
_SHOWN_ROWS, _MOST_TOKENS = 100, 20
_ORDER, _K = Dial("Order", 1, 6, 1), Dial("k, for add-k", 0.01, 2, 0.01)
_TOP_K = Dial("Top-k (0 is all)", 0, 20, 1)


def _listing(rows: Sequence[TrainingRow]) -> Markup:
    lines = [[row.document, inside.bracketed(row.context), visible(row.target)] for row in rows[:_SHOWN_ROWS]]
    caption = f"The first {_SHOWN_ROWS}." if len(rows) > _SHOWN_ROWS else ""
    return part("table", Table(["From", "Context", "Target"], lines, (0, 1, 2), caption)) if rows else Markup()


def view(
    text: str,
    context: str,
    documents: str,
    tokenizer: str,
    smoothing: Smoothing,
    order: object,
    k: object,
    greedy: bool,
    temperature: object,
    top_k: object,
    seed: object,
) -> Markup:
    settings = changed(
        Settings(), {"ngram.order": _ORDER.whole(order), "ngram.smoothing": smoothing, "ngram.k": _K.read(k)}
    )
    decoding = Decoding(_MOST_TOKENS, 0 if greedy else TEMPERATURE.read(temperature), _TOP_K.whole(top_k) or None)
    model = count_text(text, documents, tokenizer, settings.ngram)
    expected, rows = next_tokens(model, context), list(training_rows(model))
    matched = expected.matched
    matching = [row for row in rows if row.context[len(row.context) - len(matched or ()) :] == matched]
    [generation] = generations(model, context, decoding, seed=SEED.whole(seed))
    written = generated(generation, _MOST_TOKENS)
    if expected.reason:
        chances = Markup("<p>{}</p>").format(expected.reason)
    else:
        chances = part("sums", outcomes(model, prompt_ids(model, context)), inside.listed_tokens)
        chances += note(f"{RULES[smoothing]} Entropy: {expected.entropy_bits:.2f} bits.")
    behind = f"The rows behind it: {len(matching)} of {len(rows)}"
    return (
        heading(f"After {inside.bracketed(expected.context)}")
        + chances
        + columns(
            [
                heading(behind + (f", after {inside.bracketed(matched)}" if matched is not None else ""))
                + _listing(matching)
                + Markup("<details><summary>All rows</summary>{}</details>").format(_listing(rows)),
                heading("Generation")
                + written
                + (part("table", inside.trace_table(generation.trace())) if generation.trace() else Markup()),
            ]
        )
    )


def build(opened: Any) -> list[Any]:
    with gr.Row():
        with gr.Column():
            text = gr.Textbox(EXAMPLE, label="Training text", lines=6, max_lines=12)
            context = gr.Textbox("bug is", label="Context")
            with gr.Row():
                sequences = [("each line", "line"), ("all the text", "file")]
                documents = gr.Radio(sequences, value="line", label="One sequence is")
                tokenizer = gr.Dropdown(["lower-word", "plain-word", "char"], value="lower-word", label="Tokens")
        with gr.Column():
            smoothing = gr.Radio(list(get_args(Smoothing)), value="none", label="Smoothing")
            with gr.Row():
                counting = [_ORDER.slider(3), _K.slider(1)]
            greedy = gr.Checkbox(label="Greedy: always take the likeliest token")
            with gr.Row():
                drawing = [TEMPERATURE.slider(1), _TOP_K.slider(0), SEED.slider(0)]
    inputs: list[Any] = [text, context, documents, tokenizer, smoothing, *counting, greedy, *drawing]
    live(partial(gr.on, [opened, *(each.change for each in inputs)]), view, inputs, output())
    return inputs
