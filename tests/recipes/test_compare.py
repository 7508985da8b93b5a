import csv
import shlex
from pathlib import Path

import numpy as np
import pytest
from support import SMALL, SMALL_FLAGS, documents

from lmlab.configs.errors import Diverged, UserError
from lmlab.configs.load import load_settings
from lmlab.configs.schema import Settings
from lmlab.recipes.compare import compare
from lmlab.recipes.hub.store import Hub
from lmlab.recipes.intake import load_data
from lmlab.recipes.pretrain import GPT2
from lmlab.recipes.report.votes import win_rates
from lmlab.recipes.review import cast_vote, draw_ballot, find_comparisons, read_ballot
from lmlab.recipes.runs.folder import read_comparison, read_run
from lmlab.recipes.runs.spec import RunSpec
from lmlab.recipes.training.job import Job
from lmlab.recipes.training.matching import Budget
from lmlab.recipes.training.plan import draft_plan
from lmlab.recipes.training.workers import Workers

FLAGS = [*SMALL_FLAGS, "--set", "train.steps=160"]
RANKED = SMALL | {"train.steps": 40}


def test_a_comparison_and_then_one_more_row_seed_and_budget(lmlab, corpus_file):
    flags = ["compare", "--corpus", corpus_file, *FLAGS]
    status, out, err = lmlab.run(*flags, "--tokenizers", "word,char", "--budgets", 2)
    assert status == 0
    assert err.index("8 GPT-2 runs") < err.index("bits per byte")
    assert all(words in out for words in ("95% interval", "luck of the seed (about", "times the compute"))
    [folder] = find_comparisons(Path("runs"))
    finished = {path: path.stat().st_mtime_ns for path in folder.glob("runs/*/model/model.safetensors")}

    result = lmlab.json(*flags, "--tokenizers", "bpe:300,char,word", "--seeds", 2)
    rows = result["rows"]
    assert Path(result["folder"]) == folder
    assert all(path.stat().st_mtime_ns == time for path, time in finished.items())
    assert (
        sum(
            folder / run / "model/model.safetensors" in finished
            for r in rows
            for at in r["budgets"]
            for run in at["runs"]
        )
        == 6
    )
    assert [(row["tokenizer"], len(row["runs"])) for row in rows] == [(n, 2) for n in ("bpe:300", "char", "word")]
    assert len({(row["test"]["reference_tokens"], row["continuation"]["bytes"]) for row in rows}) == 1
    assert {row["hub_id"] for row in rows} == {repo.id for repo in Hub().repos()}
    for row in rows:
        for at, share in zip(row["budgets"], (1 / 16, 1 / 4, 1), strict=True):
            assert abs(at["flops"] - share * result["budget"]) <= at["flops"] / at["steps"] / 2
        assert [at["fault"] for at in row["budgets"]] == ["starved", None, None]
        assert row["budgets"][-1]["test"] == row["test"]
        assert row["interval"][0] < row["test"]["reference_perplexity"] < row["interval"][1]
        assert row["difference_interval"][0] <= row["difference"] <= row["difference_interval"][1]
        assert row["test"]["nll"] == pytest.approx(np.mean([read_run(folder / run).test.nll for run in row["runs"]]))
    table = list(csv.DictReader((folder / "table.csv").read_text().splitlines()))
    assert [float(line["bits_per_byte"]) for line in table] == [row["test"]["bits_per_byte"] for row in rows]
    assert (folder / "table.tex").read_text().count(r"\\") == 4
    assert (folder / "charts/budgets.pdf").read_bytes().startswith(b"%PDF")
    assert "<image" not in (folder / "charts/budgets.svg").read_text()


def test_the_order_of_the_names_changes_nothing_and_the_next_command_adds_a_budget(lmlab, corpus_file):
    one, other = (
        compare(corpus_file, tokenizers=names, budgets=1, config="tiny", set=RANKED, out=names, push=False)
        for names in ("byte,bpe:300", "bpe:300,byte")
    )
    assert (one.verdict, [row.test for row in one.rows]) == (other.verdict, [row.test for row in other.rows[::-1]])
    larger = lmlab.json(*shlex.split(one.next_command)[1:], "--no-push")
    assert larger["budgets"] == [one.budget * 4**rung for rung in (-2, -1, 0, 1)]
    assert [row["budgets"][2]["runs"] for row in larger["rows"]] == [row.runs for row in one.rows]


@pytest.mark.parametrize(
    ("match", "cost"), [("flops", "flops_per_step"), ("text", "bytes_per_step"), ("steps", None), ("time", None)]
)
def test_each_budget_is_matched_and_remembered(match, cost, corpus_file, monkeypatch):
    monkeypatch.setattr(Job, "seconds_per_step", lambda job, *_: job.plan.shape.vocabulary / 1000)
    base = SMALL | {"corpus.source": corpus_file, "match": match, "train.steps": 1000}
    both = [load_settings("tiny", base | {"tokenizer": name}) for name in ("bpe:514", "byte")]
    specs, workers = [RunSpec(GPT2, settings, load_data(settings)) for settings in both], Workers(1, 1, Settings())
    budget = Budget(Path("budget.json"), specs[::-1], workers, None)
    first, second = (draft_plan(budget.apply(spec).settings, spec.data) for spec in specs)
    assert first.steps == 1000
    expected = 1000 * getattr(first, cost) / getattr(second, cost) if cost else {"steps": 1000, "time": 2000}[match]
    assert second.steps == round(expected)
    budget.save()
    monkeypatch.setattr(Job, "seconds_per_step", lambda *_: 9.0)
    assert Budget(Path("budget.json"), specs, workers, None).apply(specs[1]).settings.train.steps == second.steps


def test_starved_and_diverged_runs_are_not_ranked(corpus_file, monkeypatch):
    real = Job.train

    def train(job, checkpoints):
        if job.plan.settings.tokenizer == "word":
            raise Diverged
        return real(job, checkpoints)

    monkeypatch.setattr(Job, "train", train)
    result = compare(corpus_file, tokenizers="char,word", budgets=1, config="tiny", set=SMALL, push=False)
    assert [(row.tokenizer, row.difference) for row in result.rows] == [("char", None)]
    assert "char is not ranked: it had only 21 steps" in result.verdict[1]
    assert "diverged: word" in result.verdict[2]


def test_a_sweep_keeps_the_value_that_is_best_on_validation(corpus_file):
    sweep = {"train.lr": [1e-6, 0.02]}
    result = compare(
        corpus_file, tokenizers=["char"], sweep=sweep, budgets=1, config="tiny", set=RANKED, out="c", push=False
    )
    first_seeds = (run for run in Path("c/runs").iterdir() if load_settings(run / "config.yaml").train.seed == 0)
    losses = [read_run(run)["validation_nll"] for run in first_seeds]
    [row] = result["rows"]
    assert "Chosen on validation: char has train.lr=0.02." in result.verdict
    assert (row["swept"], len(losses)) == ({"train.lr": 0.02}, 2)
    assert read_run(Path("c", row["runs"][0]))["validation_nll"] == min(losses)


def test_count_models_lossy_rows_and_the_size_chart(corpus_file):
    result = compare(corpus_file, tokenizers="bpe:260,bpe:900,lower-word", models="ngram", out="c")
    assert [row["interval"] is None for row in result["rows"]] == [False, False, True]
    assert result["rows"][0]["baselines"]["uniform"]["perplexity"] == pytest.approx(260)
    assert "lower-word is not ranked" in " ".join(result["verdict"])
    assert Path("c/charts/vocabulary.png").exists()


def test_too_few_documents_give_no_winner():
    result = compare(documents(12), tokenizers="char,bpe", models="ngram")
    assert result["verdict"][0].startswith("No winner")
    assert {row["interval"] for row in result["rows"]} == {None}


def test_it_needs_held_out_text(corpus_file):
    with pytest.raises(UserError, match="--no-split"):
        compare(corpus_file, split=False)


def test_blind_votes_are_saved_at_once_and_reach_the_report(corpus_file):
    compare(corpus_file, tokenizers="char,bpe", models="ngram", out="c")
    random, firsts = np.random.default_rng(0), set()
    for _ in range(6):
        ballot = read_ballot(Path("c"), ballot_id := draw_ballot(Path("c"), random))
        firsts.add(ballot["sides"][0]["run"])
        char = int("char" in ballot["sides"][1]["run"])
        for winner in (char, 1 - char):
            cast_vote(Path("c"), ballot_id, winner, [["nonsense"] * (side != char) for side in (0, 1)])
    rates = win_rates(read_comparison(Path("c")))
    assert len(firsts) == 2
    assert [(s["name"], s["win_rate"], s["failures"]) for s in rates] == [
        ("char", 1, {}),
        ("bpe", 0, {"nonsense": 6}),
    ]
    compare(corpus_file, tokenizers="char,bpe,word", models="ngram", out="c")
    assert "61% to 100%" in Path("c/report.html").read_text()


def test_two_tokenizer_folders_of_the_same_name(lmlab, corpus_file):
    for folder, spec in (("a/tok", "bpe:300"), ("b/tok", "char")):
        lmlab("tokenizer", "train", spec, "--corpus", corpus_file, "--out", folder)
    rows = compare(corpus_file, tokenizers="a/tok,b/tok", models="ngram")["rows"]
    assert [(row["tokenizer"], row["tokenizer_stats"]["vocabulary"]) for row in rows] == [
        ("a/tok", 300),
        ("b/tok", 257),
    ]


def test_a_chart_of_an_earlier_table_does_not_come_back_after_a_vote(corpus_file):
    for tokenizers in ("bpe:300,bpe:400", "bpe:300,char"):
        compare(corpus_file, tokenizers=tokenizers, models="ngram", out="c")
    cast_vote(Path("c"), draw_ballot(Path("c"), np.random.default_rng(0)), 0, [[], []])
    assert "<img" not in Path("c/report.html").read_text()
