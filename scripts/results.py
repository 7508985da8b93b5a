"""Printing a finished run."""

import json
import shlex
from pathlib import Path
from typing import Any

from ..recipes.report.table import harmless
from .terminal import command_name, say, show_table


def show_run(result: dict[str, Any]) -> None:
    from ..recipes.report import tables
    from ..recipes.report.verdict import run_verdict

    show_table(tables.evidence_table(result, widest=22))
    if result["test"]:
        show_table(tables.run_scores(result))
    say(f"\n{run_verdict(result)}", "bold")
    for note in result["notes"]:
        say(note, "dim")
    if "waste" in result and any(result["waste"].values()):
        say(tables.waste_sentence(result["waste"]))
    say(f"\nReport:    {Path(result['folder'], 'report.html')}")
    opening = harmless(" ".join(result["checks"][-1]["prompt"].split()[:4]))
    say(f"Try it:    {shlex.join([command_name(), 'generate', result['folder'], opening])}")


def show_loading(result: dict[str, Any]) -> None:
    say("Load it:   from transformers import pipeline")
    folder = json.dumps(str(Path(result["folder"], "model")), ensure_ascii=False)
    say(f'           pipeline("text-generation", {folder})')
    if result["hub_id"]:
        from ..recipes.hub.store import Hub

        say(f"From the local hub, with HF_HUB_CACHE={shlex.quote(str(Hub().root))} HF_HUB_OFFLINE=1:")
        say(f'           pipeline("text-generation", "{result["hub_id"]}")  # or revision="step-{result["steps"]}"')
