"""Pick the better of two unnamed continuations. Which model wrote which never leaves the server.

The browser holds only the id of the ballot that it shows, so a vote lands on that one, even after a restart.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np
from markupsafe import Markup

from lmlab.configs.errors import UserError
from lmlab.recipes import review
from lmlab.recipes.base.formatting import counted
from lmlab.recipes.report.pages import part
from lmlab.recipes.report.votes import FAILURES, read_votes, vote_file, votes_table, win_rates
from lmlab.recipes.runs.folder import read_comparison

from .parts import Loader, alert, heading, note, output

_CHOICES = {0: "A is better", None: "A tie", 1: "B is better"}
Updates = dict[Any, Any]


class ReviewTab:
    def __init__(self, load: Loader, runs: Path, opened: Any) -> None:
        self._load, self._runs = load, runs
        self.comparison = gr.Dropdown([], label="Comparison", filterable=False)
        self.ballot_id, self._prompt = gr.Textbox(visible=False), output()
        self._sides, self._tags = [], []
        with gr.Row(equal_height=True):
            for name in "AB":
                with gr.Column():
                    self._sides.append(output())
                    self._tags.append(gr.CheckboxGroup(list(FAILURES), label=f"What is wrong with {name}? (optional)"))
        with gr.Row(equal_height=True):
            self._votes = {winner: gr.Button(label, min_width=90) for winner, label in _CHOICES.items()}
        self._status = output()
        with gr.Row():
            self._undo, self._next = gr.Button("Undo my vote"), gr.Button("Next pair", variant="primary")
        with gr.Accordion("Standings so far (they name the models)", open=False):
            self._standings = output()

        self._on(opened, self._open, self.comparison, self.ballot_id)
        self._on(self.comparison.select, self._open, self.comparison, self.ballot_id)
        self._on(self._next.click, partial(self._open, ballot_id=""), self.comparison)
        self._on(self._undo.click, partial(self._on_ballot, review.undo_vote), self.ballot_id)
        for winner, button in self._votes.items():
            self._on(button.click, partial(self._vote, winner), self.ballot_id, *self._tags)

    def _on(self, event: Any, handle: Callable[..., Updates], *inputs: Any) -> None:
        def guarded(*values: Any) -> Updates:
            try:
                return handle(*values)
            except (UserError, OSError) as error:
                return self._without_ballot(error)

        shown = [self._prompt, *self._sides, self._status, self._standings]
        controls = [self.comparison, self.ballot_id, *self._tags, *self._votes.values(), self._undo]
        # After a restart, Gradio would refuse the name of a comparison that it has not offered yet.
        options = {"preprocess": False, "concurrency_id": "review", "show_progress": "minimal"}
        event(guarded, list(inputs), [*shown, *controls], **options)

    def _open(self, chosen: str | None, ballot_id: str | None) -> Updates:
        """The ballot that is open, if it is of the chosen comparison, else a new one."""
        found, home = review.find_comparisons(self._runs), review.find_ballot(self._runs, ballot_id or "")
        if not found:
            raise UserError("There is no comparison to review yet. `lmlab compare` makes one.")
        folder = next((folder for folder in found if folder.name == chosen), home or found[0])
        try:
            if not ballot_id or folder != home:
                ballot_id = review.draw_ballot(folder, np.random.default_rng(), self._load)
        except UserError as error:
            return self._of_comparison(folder) | self._without_ballot(error)
        return self._showing(folder, ballot_id)

    def _vote(self, winner: int | None, ballot_id: str, *failures: list[str]) -> Updates:
        return self._on_ballot(
            partial(review.cast_vote, winner=winner, failures=[tags or [] for tags in failures]), ballot_id
        )

    def _on_ballot(self, act: Callable[[Path, str], None], ballot_id: str | None) -> Updates:
        if not ballot_id or not (folder := review.find_ballot(self._runs, ballot_id)):
            raise UserError(f"Nothing was saved: this pair's comparison is no longer in {self._runs}.")
        act(folder, ballot_id)
        return self._showing(folder, ballot_id)

    def _of_comparison(self, folder: Path) -> Updates:
        names, rates = [found.name for found in review.find_comparisons(self._runs)], win_rates(read_comparison(folder))
        return {
            self.comparison: gr.Dropdown(choices=names, value=folder.name),
            self._standings: str(part("table", votes_table(rates)) if rates else note("There are no votes yet.")),
        }

    def _showing(self, folder: Path, ballot_id: str) -> Updates:
        ballot, has_vote = review.read_ballot(folder, ballot_id), vote_file(folder, ballot_id).is_file()
        status = f"Saved: {_CHOICES[ballot.winner]}. " if has_vote else ""
        status += f"{folder.name} has {counted(len(read_votes(folder)), 'vote')}."
        updates = self._of_comparison(folder) | {
            self.ballot_id: ballot_id,
            self._prompt: str(heading("Which continues this better?") + part("sample", "", ballot.prompt + "…")),
            self._status: str(Markup('<p role="status">{}</p>').format(status)),
            self._undo: gr.Button(interactive=has_vote),
        }
        for name, side, shown, tags in zip("AB", ballot.sides, self._sides, self._tags, strict=True):
            updates[shown] = str(heading(name) + part("sample", "", "…" + side.text))
            updates[tags] = gr.CheckboxGroup(value=side.failures, interactive=not has_vote)
        return updates | {button: gr.Button(interactive=not has_vote) for button in self._votes.values()}

    def _without_ballot(self, error: Exception) -> Updates:
        off: Updates = {button: gr.Button(interactive=False) for button in (*self._votes.values(), self._undo)}
        return off | dict.fromkeys([self.ballot_id, self._prompt, *self._sides], "") | {self._status: str(alert(error))}
