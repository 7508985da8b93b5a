"""What an earlier release stored opens whole. Each stored-VERSION.tar.xz was written by the calls below."""

import tarfile
from pathlib import Path

import pytest
from support import documents

from lmlab.recipes.compare import compare
from lmlab.recipes.count import count
from lmlab.recipes.hub.store import Hub, verify
from lmlab.recipes.load import training_corpus
from lmlab.recipes.pretrain import pretrain
from lmlab.recipes.report.votes import win_rates
from lmlab.recipes.runs.folder import read_comparison, read_run
from lmlab.recipes.score import score

SETTINGS = {"model.layers": 1, "model.heads": 1, "model.width": 8, "model.context_tokens": 8, "train.steps": 20}
SETTINGS |= {"train.device": "cpu", "train.precision": "float32", "score.reference": "byte", "sample.characters": 20}


def train(out):
    return pretrain(documents(), config="tiny", tokenizer="char", set=SETTINGS, out=out)


def compare_counts():
    return compare(documents(), tokenizers=["char", "bpe:300"], models=["ngram"], reference="byte", out="compared")


def unpack(version):
    with tarfile.open(Path(__file__).with_name(f"stored-{version}.tar.xz")) as archive:
        archive.extractall(filter="data")


@pytest.fixture
def first_release():
    unpack("0.1.0")


@pytest.fixture
def second_release(tmp_path, monkeypatch):
    """It was made in /tmp/stored, from the notes, names and pairs that it holds. Nothing of it is cached."""
    unpack("0.2.0")
    for config in Path().glob("[!h]*/**/config.yaml"):
        config.write_text(config.read_text().replace("/tmp/stored", str(tmp_path)))
    for name in ("CACHE", "DATA"):
        monkeypatch.setenv(f"LMLAB_{name}", str(tmp_path / name))


def test_a_finished_run_is_reported_and_scores_as_it_did(first_release):
    before = read_run(Path("finished"))
    assert train("finished") == before
    for name in ("finished", before["hub_id"], f"{before['hub_id']}@step-20"):
        assert score(name, corpus=documents())[0]["nll"] == pytest.approx(before["test"]["nll"], rel=1e-6)
    assert [verify(repo) for repo in Hub().repos()] == [[]]


def test_a_stopped_run_resumes_to_where_the_finished_one_ended(first_release):
    assert Path("stopped/checkpoints/checkpoint-15").is_dir()
    assert train("stopped")["test"]["nll"] == pytest.approx(read_run(Path("finished"))["test"]["nll"], rel=1e-5)


def test_count_models_and_votes(first_release):
    before = read_comparison(Path("compared"))
    for old, new in zip(before.rows, compare_counts().rows, strict=True):
        assert (old.runs, old.test, old.interval) == (new.runs, new.test, pytest.approx(new.interval))
        assert [old.gap.share, *old.gap.interval] == pytest.approx([new.gap.share, *new.gap.interval])
    for row in before["rows"]:
        assert score(Path("compared", *row["runs"]), corpus=documents())[0]["nll"] == pytest.approx(row["test"]["nll"])
    assert sorted(row["win_rate"] for row in win_rates(before)) == [0, 1]


NOTES, STOPPED, COMPARED = (
    f"runs/{name}" for name in ("notes-char-tiny-673135", "names-unigram-300-tiny-673135", "names-compare-tiny-42f9b6")
)


@pytest.mark.parametrize("run", [NOTES, "answers", "unbroken", "runs/names-char-ngram-6903ac"])
def test_a_run_scores_on_its_own_split_though_its_text_is_read_otherwise_today(second_release, run):
    origin = training_corpus(run)
    assert origin.fingerprint == read_run(Path(run))["corpus"]["fingerprint"]
    if run != "answers":
        assert score(run)[0]["nll"] == pytest.approx(read_run(Path(run))["test"]["nll"], rel=1e-6)


def test_a_run_is_reported_and_repeated_from_its_folder(second_release):
    before = read_run(Path(NOTES))
    assert pretrain("notes", config="tiny", tokenizer="char", set=SETTINGS, out=NOTES) == before
    again = pretrain(config=f"{NOTES}/config.yaml", out="again", push=False)
    assert again["test"]["nll"] == pytest.approx(before["test"]["nll"], rel=1e-5)
    assert score(before["hub_id"], corpus="notes")[0]["nll"] == pytest.approx(before["test"]["nll"], rel=1e-6)


def test_the_same_command_resumes_a_stopped_run(second_release):
    found = pretrain("names.txt", config="tiny", tokenizer="unigram:300", set=SETTINGS)
    assert found["folder"] == STOPPED
    assert found["test"]["nll"] == pytest.approx(read_run(Path("unbroken"))["test"]["nll"], rel=1e-5)


def test_the_same_command_keeps_a_finished_run_and_makes_a_new_one(second_release):
    before = read_run(Path(NOTES))
    found = pretrain("notes", config="tiny", tokenizer="char", set=SETTINGS)
    assert (found["folder"], read_run(Path(NOTES))) == (f"{NOTES}-2", before)
    assert {repo.id for repo in Hub().repos()} == {before["hub_id"], found["hub_id"]} != {before["hub_id"]}
    assert count("names.txt", tokenizer="char", order=2, reference="byte")["folder"].endswith("-2")


def test_a_comparison_keeps_its_runs_and_votes(second_release):
    before = read_comparison(Path(COMPARED))
    found = compare("names.txt", tokenizers="char,bpe:300", config="tiny", set=SETTINGS, out=COMPARED, push=False)
    assert [(row.runs, row.test) for row in found.rows] == [(row.runs, row.test) for row in before.rows]
    assert sorted(row["win_rate"] for row in win_rates(found)) == [0, 1]


def test_an_earlier_run_is_cleaned_as_the_changelog_says(second_release, lmlab):
    before = read_run(Path(NOTES))
    private = [before["checks"][-1]["prompt"], before["documents"]["best"][0]["id"], "/tmp/stored", str(Path.cwd())]

    def shared():
        files = b"".join(path.read_bytes() for path in Hub().root.glob("*/blobs/*"))
        return [text for text in private if text.encode() in files]

    assert shared() == private[:3]
    lmlab("hub", "rm", before["hub_id"], "--yes")
    lmlab("hub", "push", NOTES)
    assert shared() == []
    assert score(before["hub_id"])[0]["nll"] == pytest.approx(before["test"]["nll"], rel=1e-6)
