import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import documents, small_run

from lmlab.recipes.compare import compare
from lmlab.recipes.count import count
from lmlab.recipes.report.verdict import run_verdict


def record(values):
    """Only the fields that a verdict reads."""
    return json.loads(json.dumps(values), object_hook=lambda fields: SimpleNamespace(**fields))


@pytest.mark.parametrize(
    ("nll", "interval", "opening", "ending"),
    [
        (94, [0.05, 0.07], "GPT-2 needs 6.0% fewer bits", "(95% interval over 12 documents: 5.0% to 7.0%)."),
        (99, [-0.01, 0.03], "Too close to call.", "-1.0% to 3.0%)."),
        (110, [-0.12, -0.08], "The count model wins. GPT-2 needs 10.0% more bits", "8.0% to 12.0%)."),
    ],
)
def test_a_runs_verdict_follows_its_interval(nll, interval, opening, ending):
    result = {"test": {"nll": nll}, "baseline_details": {"order": 3}, "smoothing": None, "architecture": None}
    result |= {"lead": {"units": 12, "grouped": False, "interval": interval}}
    result = record(result)
    result.baselines = {"ngram": record({"nll": 100})}
    assert run_verdict(result).startswith(opening)
    assert run_verdict(result).endswith(ending)


def test_one_test_document_names_no_winner():
    assert run_verdict(small_run(documents(12), push=False)).startswith("No winner: the test split has only 1 document")


def test_the_method_claims_only_what_was_done(corpus_file):
    def claims(result):
        page = Path(result["folder"], "report.html").read_text().partition("<h2>Method")[2]
        return [
            words for words in ("Validation chose", "between seeds", "test split chose", "by a hash") if words in page
        ]

    assert claims(count(corpus_file, split=False)) == []
    assert claims(count(corpus_file, order=2)) == ["test split chose", "by a hash"]
    assert "between seeds" not in claims(compare(corpus_file, tokenizers="char,byte", models="ngram"))
