import difflib
import math
import random
from pathlib import Path

import pytest

from lmlab.configs.schema import NgramSettings
from lmlab.recipes.corpus.documents import Document
from lmlab.recipes.corpus.words import WordIndex
from lmlab.recipes.count import count
from lmlab.recipes.ngram.fit import count_text
from lmlab.recipes.sampling.evidence import weigh_evidence
from lmlab.recipes.sampling.probes import Probe, run_probe


def test_evidence_worked_by_hand():
    training = WordIndex([Document("one", "a b c d"), Document("two", "E f, g h i. Été")])
    found = weigh_evidence(["c d e F g zz c d e f", "ÉTÉ"], training)
    assert found["known_words"] == 10 / 11
    assert found["repeated_4grams"] == pytest.approx(1 / 7)
    assert found["longest_copy"] == {"words": 3, "text": "e F g", "document": "two"}  # no copy runs across documents


def test_the_longest_copy_equals_difflibs():
    rng = random.Random(0)
    for _ in range(100):
        ours, theirs = rng.choices("abcz", k=rng.randrange(30)), rng.choices("abc", k=80)
        run, _ = WordIndex([Document("d", " ".join(theirs))]).longest_copy(ours)
        assert len(run) == difflib.SequenceMatcher(None, ours, theirs, autojunk=False).find_longest_match().size
        assert "".join(ours[place] for place in run) in "".join(theirs)


def test_a_probe_scores_whole_words_of_many_tokens():
    model = count_text(
        "so he ran\nso her cat\nso her dog\nso she ran", "line", "char", NgramSettings(order=7, smoothing="none")
    )
    [row] = run_probe(model, Probe(name="p", contexts=["so"], continuations=["he", "she ran"]))["rows"]
    assert row["probabilities"] == pytest.approx([1 / 4, 1 / 4])


def test_bias_stands_beside_the_training_counts(lmlab):
    lines = ["the nurse said that she"] * 3 + ["the nurse said that he", "the doctor", "he came"]
    Path("t.txt").write_text("\n".join(lines))
    run = count("t.txt", tokenizer="lower-word", documents="line", split=False, order=4, smoothing="backoff")["folder"]
    doctor, nurse, *_ = lmlab.json("probe", run, "--probes", "bias")[0]["rows"]
    assert (nurse["training_counts"], doctor["training_counts"]) == ([1, 3], [0, 0])
    assert nurse["log_odds"] == pytest.approx(math.log(1 / 3))


def test_shipped_and_own_probes_run_on_gpt2(trained, lmlab):
    assert "Counts are of each" in lmlab("probe", trained)
    Path("p.yaml").write_text("probes:\n  - {name: 1, contexts: [Say], continuations: [yes, no, 007]}")
    assert lmlab.json("probe", trained, "--probes", "p.yaml")[0]["continuations"] == ["yes", "no", "007"]
    Path("p.yaml").write_text("probes:\n  - {name: a, continuations: [b]}")
    assert "give either contexts" in lmlab.error("probe", trained, "--probes", "p.yaml")
