"""The blind review: two of a comparison's models continue a held-out prompt, and a reader picks one."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from lmlab.configs.errors import UserError

from .base.model import LanguageModel
from .base.storage import read_json, write_json
from .corpus.examples import Example
from .load import load_model
from .report.pages import write_comparison_report
from .report.votes import Ballot, Side, new_ballot_id, save_vote, vote_file
from .runs.folder import read_comparison
from .sampling.generate import continue_text

_CHARACTERS = 200


def find_comparisons(runs: Path) -> list[Path]:
    """The newest first."""
    found = [path.with_name("result.json") for path in [*runs.glob("pairs.json"), *runs.glob("*/pairs.json")]]
    return [path.parent for path in sorted(filter(Path.is_file, found), key=lambda path: -path.stat().st_mtime)]


def _ballot_file(folder: Path, ballot_id: str) -> Path:
    return folder / "ballots" / f"{ballot_id}.json"


def draw_ballot(folder: Path, random: np.random.Generator, load: Callable[[str], LanguageModel] = load_model) -> str:
    """Two rows in random order. Returns the ballot's id. It is stored, so that a vote on it can come at any time.

    Lossy tokenizers sit out, since their text gives them away.
    """
    ranked = (row for row in read_comparison(folder).rows if row.difference is not None)
    rows = [runs for row in ranked if (runs := [run for run in row.runs if (folder / run / "model").is_dir()])]
    pairs = [Example(**pair) for pair in read_json(folder / "pairs.json")]
    if len(rows) < 2:
        raise UserError(f"A blind review needs two ranked models, and {folder / 'runs'} does not have them.")
    if not pairs:
        raise UserError("A blind review needs test documents that are long enough to cut a prompt from.")
    pair, sides = pairs[random.integers(len(pairs))], []
    for place in random.permutation(len(rows))[:2]:
        run = str(random.choice(rows[place]))
        # Both are cut at the same character, so that where a text ends does not tell its tokenizer.
        text = continue_text(load(str(folder / run)), pair.prompt, _CHARACTERS, random)[:_CHARACTERS]
        sides.append(Side(run=run, text=text, failures=[]))
    ballot = Ballot(pair=pair.id, prompt=pair.prompt, sides=sides, winner=None)
    write_json(_ballot_file(folder, ballot_id := new_ballot_id()), ballot)
    return ballot_id


def find_ballot(runs: Path, ballot_id: str) -> Path | None:
    """The comparison that holds it, whatever its folder is called now."""
    folders = find_comparisons(runs) if re.fullmatch(r"[\w-]{1,40}", ballot_id) else []
    return next((folder for folder in folders if _ballot_file(folder, ballot_id).is_file()), None)


def read_ballot(folder: Path, ballot_id: str) -> Ballot:
    """With its vote, if it has one."""
    vote = vote_file(folder, ballot_id)
    return Ballot.of(read_json(vote if vote.is_file() else _ballot_file(folder, ballot_id)))


def cast_vote(folder: Path, ballot_id: str, winner: int | None, failures: Sequence[Sequence[str]]) -> None:
    """Save the vote, and bring the report up to date. A ballot takes one vote: the first."""
    if not vote_file(folder, ballot_id).is_file():
        ballot = read_ballot(folder, ballot_id)
        sides = [side.but(failures=list(tags)) for side, tags in zip(ballot.sides, failures, strict=True)]
        save_vote(folder, ballot_id, ballot.but(sides=sides, winner=winner))
        write_comparison_report(read_comparison(folder), redraw=False)


def undo_vote(folder: Path, ballot_id: str) -> None:
    vote_file(folder, ballot_id).unlink(missing_ok=True)
    write_comparison_report(read_comparison(folder), redraw=False)
