"""Pick the better of two unnamed continuations. Which model wrote which never leaves the server."""

from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np

from lmlab.configs.errors import UserError
from lmlab.recipes.report.pages import part
from lmlab.recipes.report.votes import FAILURES, Ballot, votes_table
from lmlab.recipes.review import cast_vote, draw_ballot, find_comparisons

from .parts import Loader, heading, note, output


def _deal(load: Loader, folder: str | None) -> tuple[Any, ...]:
    """A new ballot, its prompt and two sides as HTML, and both sides' tags cleared."""
    try:
        if not folder:
            raise UserError("There is no comparison to review yet. `make compare` makes one.")
        ballot = draw_ballot(Path(folder), np.random.default_rng(), load)
    except UserError as error:
        return None, str(note(str(error))), "", "", [], []
    sides = (heading(name) + part("sample", "", "…" + side.text) for name, side in zip("AB", ballot.sides, strict=True))
    prompt = heading("Which continues this better?") + part("sample", "", ballot.prompt + "…")
    return (folder, ballot), str(prompt), *map(str, sides), [], []


def _vote(load: Loader, winner: int | None, dealt: tuple[str, Ballot] | None, *failures: list[str]) -> tuple[Any, ...]:
    if dealt is None:
        return gr.skip(), *(gr.skip(),) * 6
    folder, ballot = dealt
    rates = cast_vote(Path(folder), ballot, winner, failures)
    return str(part("table", votes_table(rates))), *_deal(load, folder)


def build(load: Loader, runs: Path, opened: Any) -> None:
    def choices() -> list[tuple[str, str]]:
        return [(folder.name, str(folder)) for folder in find_comparisons(runs)]

    def offer() -> gr.Dropdown:
        found = choices()
        return gr.Dropdown(choices=found, value=found[0][1] if found else None)

    comparison, dealt, prompt = gr.Dropdown(choices(), label="Comparison"), gr.State(), output()
    sides, tags = [], []
    with gr.Row(equal_height=True):
        for name in "AB":
            with gr.Column():
                sides.append(output())
                tags.append(gr.CheckboxGroup(list(FAILURES), label=f"What is wrong with {name}? (optional)"))
    with gr.Row(equal_height=True):
        buttons = {
            winner: gr.Button(label, min_width=90)
            for winner, label in ((0, "A is better"), (None, "A tie"), (1, "B is better"))
        }
    with gr.Accordion("Standings so far (they name the models)", open=False):
        standings = output()
    ballot = [dealt, prompt, *sides, *tags]
    opened(offer, None, comparison).then(partial(_deal, load), comparison, ballot)
    comparison.input(partial(_deal, load), comparison, ballot)
    for winner, button in buttons.items():
        button.click(partial(_vote, load, winner), [dealt, *tags], [standings, *ballot], concurrency_id="vote")
