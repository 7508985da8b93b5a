"""Verdicts on made-up runs, whose losses are chosen so that the answers can be worked by hand."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from support import documents

from lmlab.recipes.count import count
from lmlab.recipes.report import findings
from lmlab.recipes.report.summaries import summary_table
from lmlab.recipes.report.table import Table
from lmlab.recipes.scoring.score import Scored
from lmlab.recipes.stages.rank import Finished, rank
from lmlab.scripts import terminal

BUDGETS = [1e12, 4e12, 16e12]


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    return count(documents(), tokenizer="byte", order=2, out=tmp_path_factory.mktemp("template") / "run")


@pytest.fixture
def compared(template):
    def run(name, loss, flops, seed, epochs):
        folder, sizes = Path(f"{name}-{flops}-{seed}"), np.full(30, 1000)
        folder.mkdir(exist_ok=True)
        nll = sizes * loss * (1 + 0.001 * (seed - 1) + 0.002 * np.resize([1, -1], 30) * (len(name) % 2))
        columns = dict.fromkeys(("tokens", "reference_tokens", "bytes", "characters"), sizes.tolist())
        scored = Scored([""] * 30, [""] * 30, {"nll": nll.tolist(), **columns})
        (folder / "documents.json").write_text(json.dumps(vars(scored)))
        figures = {"test": scored.pooled(), "flops": flops, "steps": 100, "epochs": epochs, "order": None}
        return template.but(folder=str(folder), tokenizer=name, **figures)

    def comparison(curves, epochs=1):
        finished = [
            Finished(
                name,
                {},
                [[run(name, loss, flops, 1, epochs)] for loss, flops in zip(losses, BUDGETS, strict=True)],
                [run(name, losses[0], BUDGETS[0], seed, epochs) for seed in range(3)],
            )
            for name, losses in curves.items()
        ]
        result = rank(finished, BUDGETS, Path())
        return result.but(verdict=findings.verdict(result))

    return comparison


def test_a_stable_lead_and_what_it_is_worth(compared):
    result = compared({"word": [4.2, 3.2, 2.25 * (4 / 3) ** 0.5], "bpe": [4, 3, 2.25]})
    assert result.verdict[0].startswith("bpe is best at 16 TFLOP of training")
    assert "The next, word, needs 15.5% more bits" in result.verdict[0]
    assert result.verdict[1].startswith("Every clear lead is stable")
    # word ends halfway, on a log scale, between bpe's last two losses: bpe was there at 8 TFLOP.
    assert (
        result.verdict[2]
        == "word needs 2.0 times the compute to match bpe. The gap is opening (5.0%, then 6.7%, then 15.5%)."
    )
    assert result.seed_luck == pytest.approx(0.001, rel=1e-3)


def test_lines_that_cross(compared):
    result = compared({"large": [3.8, 2.7, 2.2], "tiny": [4, 3, 2]})
    assert result.verdict[1] == "The order changes with the budget: tiny passes large near 8 TFLOP."
    assert not result.pairs[0].stable


def test_a_gap_that_is_closing_fast_is_not_called_stable(compared):
    result = compared({"char": [6, 3.6, 2.1], "bpe": [4, 3, 2]})
    assert result.verdict[1].startswith("The order may not last")
    assert "is closing" in result.verdict[2]


def test_nothing_is_claimed_beyond_the_budgets(compared):
    assert "needs over 16 times the compute" in compared({"char": [6, 5.5, 5], "bpe": [4, 3, 2]}).verdict[2]


def test_a_lead_within_the_luck_of_the_seed_is_not_called(compared):
    result = compared({"aa": [4, 3, 2.002], "bb": [4, 3, 2], "cc": [5, 4, 3]})
    assert result.verdict[0].startswith("Too close to call between bb and aa")
    assert result.verdict[0].endswith("clearly ahead of cc.")


@pytest.mark.parametrize(("epochs", "is_limit"), [(1, False), (12, True)])
def test_it_says_when_the_text_is_the_limit(compared, epochs, is_limit):
    assert ("The text is the limit" in " ".join(compared({"a": [5, 4, 3], "b": [4, 3, 2]}, epochs).verdict)) == is_limit


def test_eight_tokenizers_fit_80_columns(compared, capsys):
    result = compared({f"unigram:{n}6384+phrases": [4 + n / 9, 3 + n / 9, 2 + n / 9] for n in range(8)})
    terminal.show_table(summary_table(result))
    *table, _caption = capsys.readouterr().out.strip("\n").splitlines()
    assert len(table) <= 12
    assert max(map(len, table)) <= 80


def test_a_name_stays_text_in_latex():
    assert r"{[}a\_b]\&50\%\textbackslash{}input\{x\} \\" in Table(["h"], [[r"[a_b]&50%\input{x}"]]).latex()


def test_the_verdict_on_count_models_quotes_the_manual():
    page = (Path(__file__).parents[3] / "docs/comparing.md").read_text(encoding="utf-8")
    total = re.search(r"^\| All .* (\d+) of (\d+)[^|]*\|$", page, re.MULTILINE)
    assert tuple(map(int, total.groups())) == (findings.COUNT_MODELS_CONFIRMED, findings.COUNT_MODELS_CALLED)
