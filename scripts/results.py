"""Printing the results that several commands give."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from lmlab.configs import system
from lmlab.recipes.base.formatting import percent
from lmlab.recipes.report.table import Table, harmless

from .terminal import explain, say, show_notes, show_table

if TYPE_CHECKING:
    from lmlab.recipes.corpus.leaks import Overlap
    from lmlab.recipes.runs.results import RunResult


def show_run(result: "RunResult") -> None:
    from lmlab.recipes.report import tables
    from lmlab.recipes.report.verdict import has_more_to_learn, verdict_of

    show_table(tables.evidence_table(result, widest=19))
    if result.test:
        show_table(tables.run_scores(result))
    show_verdict(verdict_of(result))
    show_notes(result.notes)
    if result.waste and any(result.waste.values()):
        explain(tables.waste_sentence(result.waste, result.has_answers))
    say(f"\nReport:    {Path(result.folder, 'report.html')}")
    prompt = result.checks[-1].prompt or ""
    if result.has_answers:
        opening = harmless(" ".join(prompt.rpartition("user:\n")[2].removesuffix("assistant:\n").split()[:30]))
    else:
        opening = harmless(" ".join(prompt.split()[:4]))
    say(f"Try it:    {system.lmlab_command('generate', result.folder, opening)}")
    if has_more_to_learn(result):
        longer = ["pretrain", "--init-from", result.folder, "--steps", str(result.steps)]
        say(f"Go on:     {system.lmlab_command(*longer)}")


def show_verdict(sentences: list[str]) -> None:
    explain(f"\n{sentences[0]}", "bold")
    for sentence in sentences[1:]:
        explain(sentence)


def show_loading(result: "RunResult") -> None:
    say("Load it:   from transformers import pipeline")
    folder = json.dumps(str(Path(result.folder, "model")), ensure_ascii=False)
    say(f'           pipeline("text-generation", {folder})  # up to {result.context_tokens} tokens, prompt included')
    if result.hub_id:
        from lmlab.recipes.hub.store import Hub

        if system.IS_WINDOWS:
            say(f"Or by id:  {system.shell_export('HF_HUB_CACHE', str(Hub().root))}; $env:HF_HUB_OFFLINE = 1; python")
        else:
            say(f"Or by id:  HF_HUB_CACHE={shlex.quote(str(Hub().root))} HF_HUB_OFFLINE=1 python")
        say(f'           pipeline("text-generation", "{result.hub_id}")  # or revision="step-{result.steps}"')


def show_overlap(overlaps: dict[str, "Overlap"]) -> None:
    rows = [[case.id, name, percent(case.share)] for name, found in overlaps.items() for case in found.worst]
    if rows:
        copied = sum(found.mostly_copied for found in overlaps.values())
        caption = f"The share of passages of about nine words that the training text has too. Over half: {copied:,}."
        show_table(Table(["Most overlap", "In", "Also in train"], rows, prose=(0, 1), caption=caption))
