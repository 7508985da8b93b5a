"""The blind review: two of a comparison's models continue a held-out prompt, and a reader picks one."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from lmlab.configs.errors import UserError

from .base.model import LanguageModel
from .base.storage import read_json
from .corpus.examples import Example
from .load import load_model
from .report.pages import write_comparison_report
from .report.votes import Ballot, Side, WinRate, save_vote, win_rates
from .runs.folder import read_comparison
from .sampling.generate import continue_text

_CHARACTERS = 200


def find_comparisons(runs: Path) -> list[Path]:
    """The newest first."""
    found = [path.with_name("result.json") for path in [*runs.glob("pairs.json"), *runs.glob("*/pairs.json")]]
    return [path.parent for path in sorted(filter(Path.is_file, found), key=lambda path: -path.stat().st_mtime)]


def draw_ballot(folder: Path, random: np.random.Generator, load: Callable[[str], LanguageModel] = load_model) -> Ballot:
    """Two rows in random order. Lossy tokenizers sit out, since their text gives them away."""
    rows = [row for row in read_comparison(folder).rows if row.difference is not None]
    pairs = [Example(**pair) for pair in read_json(folder / "pairs.json")]
    if len(rows) < 2 or not pairs:
        raise UserError("A blind review needs two ranked rows, and test documents long enough to cut a prompt from.")
    pair, sides = pairs[random.integers(len(pairs))], []
    for place in random.permutation(len(rows))[:2]:
        run = str(random.choice(rows[place].runs))
        # Both are cut at the same character, so that where a text ends does not tell its tokenizer.
        text = continue_text(load(str(folder / run)), pair.prompt, _CHARACTERS, random)[:_CHARACTERS]
        sides.append(Side(run=run, text=text, failures=[]))
    return Ballot(pair=pair.id, prompt=pair.prompt, sides=sides, winner=None)


def cast_vote(folder: Path, ballot: Ballot, winner: int | None, failures: Sequence[Sequence[str]]) -> list[WinRate]:
    """Save the vote, bring the report up to date, and return the win rates."""
    sides = [side.but(failures=list(tags)) for side, tags in zip(ballot.sides, failures, strict=True)]
    save_vote(folder, ballot.but(sides=sides, winner=winner))
    result = read_comparison(folder)
    write_comparison_report(result, redraw=False)
    return win_rates(result)
