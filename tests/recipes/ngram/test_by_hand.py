"""The examples that a student would work on paper, through the command line."""

from pathlib import Path

import pytest
from support import BUGS

from lmlab.configs.schema import NgramSettings
from lmlab.recipes.ngram.by_hand import outcomes
from lmlab.recipes.ngram.fit import count_text
from lmlab.recipes.sampling.generate import prompt_ids


@pytest.fixture
def model(lmlab):
    def make(text=BUGS, smoothing="none", documents="line"):
        Path("lines.txt").write_text(text)
        flags = ["--tokenizer", "lower-word", "--order", 3, "--documents", documents, "--no-split"]
        result = lmlab.json("ngram", "--corpus", "lines.txt", "--smoothing", smoothing, *flags)
        assert result["test"] is None
        return result["folder"]

    return make


def after(lmlab, model, context):
    return {c["token"]: pytest.approx(c["probability"]) for c in lmlab.json("next", model, context)["candidates"]}


def test_rows_and_counts(lmlab, model):
    view = lmlab.json("next", model(), "bug is", "--rows")
    assert len(view["rows"]) == 25
    assert (view["rows"][0]["context"], view["rows"][4]["target"]) == (["<start>", "<start>"], "<end>")
    found = [(c["token"], c["count"], c["probability"]) for c in view["candidates"]]
    assert found == [("urgent", 2, 2 / 4), ("broken", 1, 1 / 4), ("reproducible", 1, 1 / 4)]
    assert (view["matches"], view["entropy_bits"]) == (4, 1.5)
    assert view["candidates"][1]["occurrences"] == [{"document": "lines.txt:4", "before": "the bug is"}]
    assert "2/4" in lmlab("next", model(), "bug is")


def test_add_one_has_eight_outcomes(lmlab, model):
    others = dict.fromkeys(["the", "bug", "build", "is", "<end>"], 1 / 12)
    expected = {"urgent": 3 / 12, "broken": 2 / 12, "reproducible": 2 / 12, **others}
    assert after(lmlab, model(smoothing="add-k"), "bug is") == expected


def test_an_unseen_context_has_no_estimate(lmlab, model):
    assert lmlab.json("next", model(), "is the")["entropy_bits"] is None
    assert "No estimate" in lmlab("next", model(), "is the")
    assert lmlab.json("generate", model(), "is the")[0]["stop"] == "unseen context"


def test_backoff_uses_the_longest_context_seen(lmlab, model):
    assert after(lmlab, model(smoothing="backoff"), "urgent is") == {"urgent": 0.4, "broken": 0.4, "reproducible": 0.2}


def test_interpolation(lmlab, model):
    unigram = 0.7 * 2 / 25 + 0.3 / 8
    expected = 0.7 * 2 / 4 + 0.3 * (0.7 * 2 / 5 + 0.3 * unigram)
    assert after(lmlab, model(smoothing="interpolate"), "bug is")["urgent"] == expected


def test_one_more_line_changes_the_counts(lmlab, model):
    assert after(lmlab, model(BUGS + "the bug is broken"), "bug is") == {
        "urgent": 0.4,
        "broken": 0.4,
        "reproducible": 0.2,
    }


def test_starts_and_ends_are_counted(lmlab, model):
    folder = model(BUGS + "a bug is urgent again")
    assert after(lmlab, folder, "") == {"the": 5 / 6, "a": 1 / 6}
    assert after(lmlab, folder, "is urgent") == {"<end>": 2 / 3, "again": 1 / 3}


@pytest.mark.parametrize(("documents", "crosses"), [("file", True), ("line", False)])
def test_only_a_passage_has_rows_across_lines(lmlab, model, documents, crosses):
    rows = lmlab("next", model("red bird\nblue sky", documents=documents), "--rows")
    assert ("[red, bird] → blue" in rows) == crosses


def test_an_unseen_continuation_has_infinite_perplexity_in_words(lmlab, model):
    Path("new.txt").write_text("the build is urgent")
    [score] = lmlab.json("score", model(), "--corpus", "new.txt")
    assert score["perplexity"] is None
    assert "perplexity is infinite" in lmlab("score", model(), "--corpus", "new.txt")


def test_count_models_have_no_minimum(lmlab):
    Path("hi.txt").write_text("hi")
    assert "Nothing is held out" in lmlab("ngram", "--corpus", "hi.txt")


@pytest.mark.parametrize("smoothing", ["none", "add-k", "backoff", "interpolate", "kneser-ney"])
@pytest.mark.parametrize(
    ("tokenizer", "context"), [("lower-word", ""), ("lower-word", "bug is"), ("char", "the bu"), ("char", "xu")]
)
def test_each_written_sum_gives_its_probability(smoothing, tokenizer, context):
    model = count_text(BUGS, "line", tokenizer, NgramSettings(order=4, smoothing=smoothing, k=0.5))
    ids = prompt_ids(model, context)
    if model.distribution(ids) is None:
        assert smoothing == "none"
        return
    found = outcomes(model, ids)
    for outcome in found:
        assert eval(outcome.sum.replace("×", "*").replace("−", "-")) == pytest.approx(outcome.probability, rel=2e-3)
    assert sum(outcome.probability * len(outcome.tokens) for outcome in found) == pytest.approx(1)
    assert {token for outcome in found for token in outcome.tokens} <= {*BUGS, *BUGS.split(), "<end>"}
