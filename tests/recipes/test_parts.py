import json
from pathlib import Path

import pytest
from support import documents, prose, saved, write_jsonl

from lmlab.recipes.compare import compare
from lmlab.recipes.count import count
from lmlab.recipes.intake import read_corpus
from lmlab.recipes.score import score
from lmlab.recipes.tokenizing import tokenizer_stats

CYRILLIC = str.maketrans("abcdefghijklmnopqrstuvwxyz", "абцдефгхийклмнопярстувшжыз")


@pytest.fixture
def mixed():
    rows = [{"text": text, "language": "en"} for text in documents(400)]
    rows += [{"text": prose(1000 + n).lower().translate(CYRILLIC), "language": "ru"} for n in range(60)]
    return write_jsonl(Path("mixed.jsonl"), [*rows, {"text": prose(7777, 4000).upper(), "language": "loud"}])


def test_parts_add_up_and_small_ones_get_text_enough_for_an_interval(mixed):
    result = compare(mixed, tokenizers="char,bpe", models="ngram", by="language")
    for row in result.rows:
        assert list(row.parts) == ["en", "loud", "ru"]
        for key in ("nll", "bytes", "reference_tokens"):
            assert sum(part[key] for part in row.parts.values()) == pytest.approx(row.test[key])
        assert all(part.gap.interval for part in row.parts.values())
        assert row.parts["ru"].bytes > 1.5 * row.parts["ru"].characters
    assert "By language" in Path(result, "report.html").read_text()
    assert "--by language" in result.command


def test_score_by_a_field_keeps_the_models_own_split(mixed, lmlab):
    runs = [count(mixed, tokenizer=name, order=3) for name in ("char", "bpe")]
    scores = score(*runs, by="language")
    for run, found in zip(runs, scores, strict=True):
        assert sum(part.nll for part in found.parts.values()) == pytest.approx(run.test.nll)
    assert sum(found.parts["en"].best for found in scores) == 1
    assert "Language" in lmlab("score", *(run.folder for run in runs), "--by", "language")


@pytest.mark.parametrize("form", ["txt", "jsonl"])
def test_stats_by_folder(form, lmlab):
    for n, text in enumerate(documents(60)):
        text = text.lower().translate(CYRILLIC) if n % 2 else text
        saved(f"texts/{'ru' if n % 2 else 'en'}/{n}.{form}", text if form == "txt" else json.dumps({"text": text}))
    [stats] = tokenizer_stats("texts", tokenizers="char", by="folder")
    assert (stats.parts["en"].bytes_per_token, stats.parts["ru"].bytes_per_token > 1.7) == (1, True)
    assert "\nru " in lmlab("tokenizer", "stats", "--corpus", "texts", "--by", "folder")


def test_grouping_by_language_is_impossible_to_miss(mixed, lmlab):
    message = lmlab.error("compare", mixed, "--models", "ngram", "--group-by", "language")
    assert "tested only on" in message
    assert "--by language" in message
    assert "tested only on" in lmlab("ngram", mixed, "--group-by", "language")


def test_a_field_with_too_many_values_is_refused():
    with pytest.raises(ValueError, match="over 100 parts"):
        read_corpus([{"text": text, "n": n} for n, text in enumerate(documents())], by="n")


def test_a_corpus_that_was_read_by_a_field_keeps_its_parts(mixed):
    result = compare(read_corpus(mixed, by="language"), tokenizers="char,bpe", models="ngram")
    assert list(result.rows[0].parts) == ["en", "loud", "ru"]
