import shlex
from pathlib import Path

import pytest
from support import SMALL, SMALL_FLAGS
from transformers import AutoTokenizer

from lmlab.recipes.runs.folder import read_run, read_search
from lmlab.recipes.score import score
from lmlab.recipes.search import FAMILIES, _best, search
from lmlab.recipes.stages.race import Candidate


def test_a_search_from_the_command_to_the_next_one(lmlab, corpus_file, monkeypatch):
    monkeypatch.setattr("lmlab.recipes.search.FAMILIES", ("bpe", "bpe+digits1", "unigram", "char"))
    changes = {"train.steps": 140, "model.vocabulary": 300}
    flags = [word for key, value in changes.items() for word in ("--set", f"{key}={value}")]
    out = lmlab("search", corpus_file, *SMALL_FLAGS, *flags, "--out", "found")
    result = read_search(Path("found"))
    finals = {trial.tokenizer: trial for trial in result.trials if trial.flops == result.budget}
    assert result.best == min(finals, key=lambda name: finals[name].bits_per_byte) != result.default
    assert not any("digits" in trial.tokenizer for trial in result.trials)  # the text has none
    assert {read_run(run).test for run in Path("found/runs").iterdir()} == {None}
    assert list(result.test) == [result.best, result.default]
    assert score(Path("found", finals[result.best].run))[0].nll == pytest.approx(result.test[result.best].nll)
    assert len(AutoTokenizer.from_pretrained("found/tokenizer")) == finals[result.best].vocabulary
    assert all(Path("found", name).is_file() for name in ("tokenizer/README.md", "charts/vocabulary.pdf", "table.tex"))
    assert result.verdict[0] in out
    assert search(corpus_file, config="tiny", set=SMALL | changes, out="found") == result
    trained = lmlab.json(*shlex.split(result.pretrain_command)[1:], "--steps", 5)
    assert trained["tokenizer"] == result.best


class Reversal:
    """Large vocabularies lead at a cheap budget, and lose at the whole one."""

    has_time_left = True

    def __init__(self):
        self.finals = {}

    def run(self, purpose, candidates, rung=0):
        losses = {c: (1 / c.size if rung else abs(c.size - 2048)) + ("phrases" not in c.family) for c in candidates}
        self.finals |= {} if rung else losses
        return sorted(losses, key=losses.get)

    def untried(self, candidates):
        return [candidate for candidate in candidates if candidate not in self.finals]

    @property
    def leader(self):
        return min(self.finals, key=self.finals.get)


def test_a_cheap_budget_never_chooses_the_size():
    families = [Candidate(family, 16384) for family in FAMILIES]
    assert str(_best(Reversal(), families[0], families)) == "bpe:2048+phrases"
