"""Trained models and their snapshots, side by side."""

from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from markupsafe import Markup

from lmlab.recipes.base.model import SAMPLING, LanguageModel
from lmlab.recipes.base.storage import read_json
from lmlab.recipes.corpus.text import canonical
from lmlab.recipes.hub.names import Content
from lmlab.recipes.hub.publish import summarize
from lmlab.recipes.hub.store import Hub
from lmlab.recipes.report.pages import part
from lmlab.recipes.runs.folder import is_finished
from lmlab.recipes.sampling.generate import Decoding, as_question, generations
from lmlab.recipes.sampling.next_token import next_tokens
from lmlab.recipes.scoring.surprise import unit_bits, units
from lmlab.tokenizer.view import visible

from .parts import SEED, TEMPERATURE, Loader, columns, generated, heading, live, note, output


def model_names(runs: Path) -> list[str]:
    """Hub models, the newest first, then their snapshots, then runs that are not on the hub."""
    repos = [repo for repo in map(summarize, Hub().repos()) if repo.kind in (Content.CAUSAL_LM, Content.COUNT_MODEL)]
    repos.sort(key=lambda repo: repo.updated, reverse=True)
    snapshots = [f"{repo.id}@{tag}" for repo in repos for tag in repo.tags]
    finished = (path.parent for path in sorted(runs.glob("*/model")) if is_finished(path.parent))
    ids = [repo.id for repo in repos]
    return [
        *ids,
        *snapshots,
        *(str(run) for run in finished if read_json(run / "result.json").get("hub_id") not in ids),
    ]


def _surprise(model: LanguageModel, name: str, text: str) -> Markup:
    if not text:
        return heading(name) + note("Type some text to see how much each word surprises the model.")
    if not (bits := unit_bits(model, [text])):
        return heading(name) + note("This model cannot score the text: it drops some of it, or finds it impossible.")
    return heading(f"{name}: {bits[0].sum():.0f} bits") + part("shaded", units(text), bits[0])


def view(load: Loader, names: list[str] | None, typed: str, temperature: object, seed: object) -> Markup:
    if not names:
        return note("Pick a model. `lmlab pretrain` or `lmlab compare` makes some.")
    text, sections = canonical(typed).rstrip(" "), []
    for name in names:
        model = load(name)
        prompt, most = as_question(model, text), 240 if model.tokenizer.spells else 60
        decoding = Decoding.asked(most, temperature=TEMPERATURE.read(temperature))(model.sampling)
        [generation] = generations(model, prompt, decoding, seed=SEED.whole(seed))
        expecting = part("bars", next_tokens(model, prompt, top=6), visible)
        sections.append(
            [heading(name) + expecting, _surprise(model, name, text), heading(name) + generated(generation, most)]
        )
    expected, surprised, continued = map(columns, zip(*sections, strict=True))
    titled = {"Next token": expected, "Surprise": surprised + part("shading_key"), "Generation": continued}
    spaces = "The space at the end is left out everywhere: most tokenizers join a space to the word after it."
    return (note(spaces) if typed.endswith(" ") else Markup()) + Markup().join(
        Markup('<h3 class="lm-section">{}</h3>{}').format(*section) for section in titled.items()
    )


def build(load: Loader, runs: Path, example: str, opened: Any) -> list[Any]:
    def offer(chosen: list[str] | None) -> gr.Dropdown:
        names = model_names(runs)
        return gr.Dropdown(choices=names, value=[name for name in chosen or () if name in names] or names[:2])

    names = gr.Dropdown(model_names(runs), multiselect=True, max_choices=4, label="Models and snapshots")
    text = gr.Textbox(example, label="Text", lines=2)
    with gr.Row():
        inputs: list[Any] = [names, text, TEMPERATURE.slider(SAMPLING.temperature), SEED.slider(0)]
    button, shown = gr.Button("Run the models", variant="primary"), output()
    live(opened(offer, names, names, preprocess=False).then, partial(view, load), inputs, shown)
    live(button.click, partial(view, load), inputs, shown)
    return inputs
