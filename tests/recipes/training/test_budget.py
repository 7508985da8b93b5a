"""Budgets and the sizing rule, on a machine whose speed the test chooses."""

from pathlib import Path

import pytest
from support import documents, weights

import lmlab as lab
from lmlab.configs.load import load_settings
from lmlab.recipes.intake import load_data
from lmlab.recipes.runs.folder import stored_settings
from lmlab.recipes.training import budget, job
from lmlab.recipes.training.budget import LADDER, plan_budget


@pytest.fixture(scope="module")
def sotu():
    return load_data(load_settings("default", {"tokenizer": "byte", "reference": "byte"}))


def plan(data, speed=2e11, **options):
    """Each step has 2 ms of overhead."""
    return plan_budget(load_settings("default", options), data, lambda draft: 0.002 + draft.flops_per_step / speed)


@pytest.mark.parametrize("speed", [2e10, 9e10, 4e11, 3e12])
def test_the_default_is_a_rung_that_takes_about_four_minutes(sotu, speed):
    found = plan(sotu, speed)
    assert found.sized_for in LADDER
    assert 160 < found.steps * (0.002 + found.flops_per_step / speed) <= 245
    assert plan(sotu, 1.01 * speed).sized_for <= 1.3 * found.sized_for


def test_a_small_text_gets_less(corpus_file):
    found = plan(load_data(load_settings("default", {"corpus.source": corpus_file})))
    assert found.steps * found.flops_per_step < 1e12
    assert found.steps * found.epochs_per_step < 20


def test_each_budget_is_met_and_a_larger_one_buys_a_larger_model(sotu):
    small, large = (plan(sotu, flops=flops) for flops in (1e12, 1e14))
    assert large.steps * large.flops_per_step == pytest.approx(1e14, rel=0.001)
    assert large.shape.parameters > 5 * small.shape.parameters
    assert plan(sotu, steps=77).steps == 77
    timed = plan(sotu, minutes=2)
    assert timed.steps * (0.002 + timed.flops_per_step / 2e11) == pytest.approx(120, rel=0.001)


@pytest.mark.parametrize(
    "given",
    [
        {"model.heads": 5},
        {"model.width": 100},
        {"model.layers": 7, "train.batch_rows": 9},
        {"model.context_tokens": 999},
    ],
)
def test_what_the_user_sets_stands(sotu, given):
    found = plan(sotu, flops=1e13, **given)
    assert all(getattr(getattr(found.settings, key.split(".")[0]), key.split(".")[1]) == given[key] for key in given)
    assert found.shape.width % found.shape.heads == 0


def test_the_vocabulary_follows_from_the_text_alone():
    for count, size in ((40, 1024), (2000, 8192)):
        found = lab.tokenizer_stats(documents(count, 60), tokenizers="word,bpe,unigram,wordpiece")
        assert {each.places for each in found} == {size}


def test_the_machine_is_timed_once_and_the_config_repeats_the_run_on_another(corpus_file, monkeypatch, tmp_path):
    monkeypatch.setenv("LMLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(budget, "DEFAULT_SECONDS", 0.3)
    monkeypatch.setattr(job.Job, "_time_steps", lambda *_: 0.02)
    first = lab.pretrain(corpus_file, out="first", push=False, device="cpu")
    monkeypatch.setattr(job.Job, "_time_steps", lambda *_: 0.001)
    lab.pretrain(corpus_file, out="second", push=False, device="cpu")
    monkeypatch.setattr(job, "machine", lambda: ["a faster one"])
    lab.pretrain(config="first/config.yaml", out="elsewhere", push=False)
    assert 5 < first.steps <= 15
    assert weights(Path("first")) == weights(Path("second")) == weights(Path("elsewhere"))


def test_in_a_comparison_each_tokenizer_gets_the_model_that_suits_it(corpus_file):
    result = lab.compare(corpus_file, tokenizers="bpe,char", flops=2e10, push=False, device="cpu")
    assert [row.flops for row in result.rows] == pytest.approx([2e10, 2e10], rel=0.05)
    bpe, char = (stored_settings(Path(result, row.runs[0], "config.yaml")).train for row in result.rows)
    assert (bpe.batch_rows, bpe.embedding_lr) != (char.batch_rows, char.embedding_lr)


def test_a_sweep_is_checked_by_its_combinations_and_a_short_name_by_its_section(corpus_file):
    with pytest.raises(ValueError, match="3 heads do not divide the width of 32"):
        lab.compare(corpus_file, sweep={"model.heads": [2, 3], "model.width": [48, 32]})
    with pytest.raises(ValueError, match=r"does not use train\.steps"):
        lab.count(corpus_file, set={"steps": 5})


def test_a_tilde_in_out_is_the_home_folder(corpus_file, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert Path(lab.count(corpus_file, out="~/run")) == tmp_path / "home/run"


def test_a_large_model_on_a_small_text_still_gets_its_passes(corpus_file):
    data = load_data(load_settings("default", {"corpus.source": corpus_file}))
    found = plan(data, **{"model.layers": 6, "model.width": 384})
    assert found.steps * found.epochs_per_step == pytest.approx(8, rel=0.02)
