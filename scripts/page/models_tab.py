"""Trained models and their snapshots, side by side."""

from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from markupsafe import Markup

from lmlab.recipes.corpus.text import canonical
from lmlab.recipes.hub.names import Content
from lmlab.recipes.hub.publish import summarize
from lmlab.recipes.hub.store import Hub
from lmlab.recipes.report.pages import part
from lmlab.recipes.sampling.generate import Decoding, generations
from lmlab.recipes.sampling.next_token import next_tokens
from lmlab.recipes.scoring.surprise import unit_bits, units
from lmlab.tokenizer.view import visible

from .parts import Loader, columns, explaining, heading, note, output


def model_names(runs: Path) -> list[str]:
    """Hub models, the newest first, then their snapshots, then runs that were never pushed."""
    repos = [repo for repo in map(summarize, Hub().repos()) if repo.kind in (Content.CAUSAL_LM, Content.COUNT_MODEL)]
    repos.sort(key=lambda repo: repo.updated, reverse=True)
    snapshots = [f"{repo.id}@{tag}" for repo in repos for tag in repo.tags]
    pushed = {repo.id.partition("/")[2] for repo in repos}
    unpushed = [str(path.parent) for path in sorted(runs.glob("*/model")) if path.parent.name not in pushed]
    return [*(repo.id for repo in repos), *snapshots, *unpushed]


def view(load: Loader, names: list[str], text: str, temperature: float, seed: int) -> Markup:
    if not names:
        return note("Pick a model. `make pretrain` or `make compare` puts some on the hub.")
    text, expecting, surprised, continuing = canonical(text), [], [], []
    for name in names:
        model = load(name)
        bits = unit_bits(model, [text]) if text else None
        [generation] = generations(
            model,
            text,
            Decoding(max_tokens=240 if model.tokenizer.spells else 60, temperature=temperature),
            seed=seed,
        )
        expecting.append(heading(name) + part("bars", next_tokens(model, text, top=6), visible))
        surprised.append(
            heading(name + (f": {bits[0].sum():.0f} bits" if bits else ""))
            + (
                part("shaded", units(text), bits[0])
                if bits
                else note("This model gives this text no finite, exact cost.")
            )
        )
        continuing.append(heading(name) + part("sample", generation.prompt, "".join(generation)))
    sections = {
        "Next token": columns(expecting),
        "Surprise": columns(surprised) + part("shading_key"),
        "Generation": columns(continuing),
    }
    return Markup().join(Markup('<h3 class="lm-section">{}</h3>{}').format(*section) for section in sections.items())


def build(load: Loader, runs: Path, example: str, opened: Any) -> None:
    def offer(chosen: list[str]) -> gr.Dropdown:
        names = model_names(runs)
        return gr.Dropdown(choices=names, value=[name for name in chosen or () if name in names] or names[:2])

    names = gr.Dropdown(model_names(runs), multiselect=True, max_choices=4, label="Models and snapshots")
    text = gr.Textbox(example, label="Text", lines=2)
    with gr.Row():
        temperature = gr.Slider(0, 2, value=0.8, step=0.1, label="Temperature")
        seed = gr.Slider(0, 20, value=0, step=1, label="Seed")
    button, shown, inputs = gr.Button("Run the models", variant="primary"), output(), [names, text, temperature, seed]
    opened(offer, names, names).then(explaining(partial(view, load)), inputs, shown)
    button.click(explaining(partial(view, load)), inputs, shown)
