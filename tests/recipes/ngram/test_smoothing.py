import itertools
import math
import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from support import documents

from lmlab.configs.schema import NgramSettings
from lmlab.recipes.base.model import Window
from lmlab.recipes.count import count
from lmlab.recipes.load import load_model
from lmlab.recipes.ngram.arpa import arpa_words, write_arpa
from lmlab.recipes.ngram.counts import _sorted
from lmlab.recipes.ngram.fit import count_text

LINES = [*(line for text in documents(60) for line in text.split("\n")), "<unk> </s> <s> a\\b <unk>"]


def model_of(lines, tokenizer="plain-word", **settings):
    return count_text("\n".join(lines), "line", tokenizer, NgramSettings(**settings))


def window(model, text):
    ids = np.array([model.start_id, *model.tokenizer.encode(text), model.start_id])
    return Window(ids, len(ids) - 1)


@pytest.mark.parametrize("smoothing", ["add-k", "backoff", "interpolate", "kneser-ney"])
def test_every_distribution_sums_to_one_and_agrees_with_scoring(smoothing):
    rng = random.Random(0)
    for _ in range(25):
        lines = [" ".join(rng.choices("abcde", k=rng.randint(1, 9))) for _ in range(rng.randint(1, 40))]
        model = model_of(lines, rng.choice(["plain-word", "char"]), order=rng.randint(1, 7), smoothing=smoothing, k=0.3)
        sequence = window(model, " ".join(rng.choices("abcdez", k=8)))
        for place, log in enumerate(model.log_probabilities([sequence]), 1):
            distribution = model.distribution(sequence.ids[:place].tolist())
            assert distribution.sum() == pytest.approx(1)
            assert distribution[sequence.ids[place]] == pytest.approx(math.exp(log))


def naive_kneser_ney(lines, order):
    """Chen and Goodman's definition, on dicts."""
    sentences = [("^", *line.split(), "$") for line in lines]
    raw = Counter(s[i : i + n] for s in sentences for n in range(1, order + 1) for i in range(len(s) - n + 1))
    del raw[("^",)]
    before = Counter(gram[1:] for gram in raw if len(gram) > 1)
    counts = {gram: raw[gram] if len(gram) == order or gram[0] == "^" else before[gram] for gram in raw}

    def probability(context, word):
        level = {gram: count for gram, count in counts.items() if len(gram) == len(context) + 1}
        n = Counter(level.values())
        discounts = [0, *(j - (j + 1) * n[1] / (n[1] + 2 * n[2]) * n[j + 1] / n[j] for j in (1, 2, 3))]
        lower = probability(context[1:], word) if context else 1 / sum(len(gram) == 1 for gram in raw)
        seen = {gram[-1]: count for gram, count in level.items() if gram[:-1] == context}
        if not seen:
            return lower
        freed = sum(discounts[min(count, 3)] for count in seen.values())
        return (seen.get(word, 0) - discounts[min(seen.get(word, 0), 3)] + freed * lower) / sum(seen.values())

    return probability


def test_kneser_ney_equals_its_definition():
    rng = random.Random(3)
    words, odds = [f"w{n}" for n in range(300)], [1 / n**1.3 for n in range(1, 301)]
    lines = [" ".join(rng.choices(words, odds, k=rng.randint(1, 9))) for _ in range(500)]
    model, naive = model_of(lines, order=3), naive_kneser_ney(lines, 3)
    assert not any(weights.used_fallback for weights in model.weights)
    for line in [*lines[:5], "w9 w8 w7 w0 w0 w30"]:
        s = ("^", *line.split(), "$")
        expected = [math.log(naive(s[max(i - 2, 0) : i], s[i])) for i in range(1, len(s))]
        assert model.log_probabilities([window(model, line)]) == pytest.approx(expected)


@pytest.mark.parametrize("tokenizer", ["plain-word", "char", "bpe:300"])
def test_an_arpa_reader_gets_the_same_probabilities(tokenizer):
    model = model_of(LINES, tokenizer, order=4)
    write_arpa(model, Path("m.arpa"))
    lines = Path("m.arpa").read_text().split("\n")
    entries = [line.split("\t") for line in lines if "\t" in line]
    table = {tuple(gram.split(" ")): (float(log), float(rest[0]) if rest else 0) for log, gram, *rest in entries}
    assert len(table) == len(entries) == sum(int(line.split("=")[1]) for line in lines if line.startswith("ngram "))

    def log10(gram):
        return table[gram][0] if gram in table else table.get(gram[:-1], (0, 0))[1] + log10(gram[1:])

    names = arpa_words(model.tokenizer)
    for text in [LINES[0], LINES[-1], " ".join(reversed(LINES[1].split()))]:
        sequence = window(model, text)
        words = ("<s>", *(names[token_id] for token_id in sequence.ids[1:]))
        assert not {"<unk>", "<s>", "</s>"} & set(words[1:-1])
        expected = [log10(words[max(i - 3, 0) : i + 1]) * math.log(10) for i in range(1, len(words))]
        assert model.log_probabilities([sequence]) == pytest.approx(expected, abs=1e-5)


def test_a_saved_model_scores_as_it_did_and_unk_is_an_outcome(corpus_file, lmlab):
    result = count(corpus_file, tokenizer="plain-word", order=3)
    assert lmlab.json("score", result["folder"])[0]["nll"] == result["test"]["nll"]
    model = load_model(result["folder"])
    assert model.distribution([model.start_id])[model.tokenizer.unknown_id] > 0
    assert {path.suffix for path in Path(result["folder"], "model").iterdir()} == {
        ".json",
        ".md",
        ".safetensors",
        ".yaml",
    }


def test_the_order_is_chosen_on_validation(corpus_file):
    chosen = count(corpus_file, tokenizer="char")
    assert count(corpus_file, tokenizer="char", config="tiny")["folder"] != chosen["folder"]
    losses = {n: count(corpus_file, tokenizer="char", order=n)["validation_nll"] for n in (2, chosen["order"] - 1)}
    assert chosen["validation_nll"] < min(losses.values())
    assert any("(0.5, 1, 1.5)" in note.text for note in chosen["notes"])


@pytest.mark.parametrize("largest", [100, 2**62])
def test_keys_sort_whether_or_not_their_places_fit_beside_them(largest):
    keys = np.random.default_rng(0).integers(largest, size=500)
    ordered, places = _sorted(keys.copy())
    assert all(a <= b for a, b in itertools.pairwise(ordered))
    assert (keys[places] == ordered).all()


def test_arpa_files_have_orders_that_kenlm_reads(corpus_file, lmlab):
    rng = random.Random(0)  # only the seventh character back tells how a word ends
    texts = ["".join(rng.choices(["a------b", "c------d", "e", "f", "g", "h"], k=60)) for _ in range(200)]
    assert count(texts, tokenizer="char")["order"] > 6
    assert count(texts, tokenizer="char", arpa="m.arpa")["order"] == 6
    assert "ngram 7=" not in Path("m.arpa").read_text()
    for order in (1, 7):
        assert "order 2 to 6" in lmlab.error("ngram", corpus_file, "--order", order, "--arpa", "other.arpa")
