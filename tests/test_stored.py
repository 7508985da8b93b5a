"""What an earlier release stored opens whole. stored-0.1.0.tar.xz was written by lmlab 0.1.0, with the calls below."""

import tarfile
from pathlib import Path

import pytest
from support import documents

from lmlab.recipes.compare import compare
from lmlab.recipes.hub.store import Hub, verify
from lmlab.recipes.pretrain import pretrain
from lmlab.recipes.report.votes import standings
from lmlab.recipes.runs import read_result
from lmlab.recipes.score import score

SETTINGS = {"model.layers": 1, "model.heads": 1, "model.width": 8, "model.context_tokens": 8, "train.steps": 20}
SETTINGS |= {"train.device": "cpu", "train.precision": "float32", "score.reference": "byte", "sample.characters": 20}


def train(out):
    return pretrain(documents(), config="tiny", tokenizer="char", set=SETTINGS, out=out)


def compare_counts():
    return compare(documents(), tokenizers=["char", "bpe:300"], models=["ngram"], reference="byte", out="compared")


@pytest.fixture(autouse=True)
def stored(own_folders):
    with tarfile.open(Path(__file__).with_name("stored-0.1.0.tar.xz")) as archive:
        archive.extractall(filter="data")


def test_a_finished_run_is_reported_and_scores_as_it_did():
    before = read_result(Path("finished"))
    assert train("finished") == before | {"folder": "finished"}
    for name in ("finished", before["hub_id"], f"{before['hub_id']}@step-20"):
        assert score(name, corpus=documents())[0]["nll"] == pytest.approx(before["test"]["nll"], rel=1e-6)
    assert [verify(repo) for repo in Hub().repos()] == [[]]


def test_a_stopped_run_resumes_to_where_the_finished_one_ended():
    assert Path("stopped/checkpoints/checkpoint-15").is_dir()
    assert train("stopped")["test"]["nll"] == pytest.approx(read_result(Path("finished"))["test"]["nll"], rel=1e-5)


def test_count_models_and_votes():
    before = read_result(Path("compared"))
    assert compare_counts()["rows"] == before["rows"]
    for row in before["rows"]:
        assert score(Path("compared", *row["runs"]), corpus=documents())[0]["nll"] == pytest.approx(row["test"]["nll"])
    assert sorted(row["win_rate"] for row in standings(Path("compared"), before)) == [0, 1]
