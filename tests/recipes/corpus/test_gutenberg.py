from pathlib import Path

import pytest
from support import prose

from lmlab.recipes.count import count
from lmlab.recipes.intake import read_corpus
from lmlab.recipes.score import score

START, END = (f"*** {word} OF THE PROJECT GUTENBERG EBOOK A\nTALE ***\n\n" for word in ("START", "END"))
HEADER = "The Project Gutenberg eBook of A Tale\n\nTitle: A Tale\n\n" + START
LICENCE = END + "Terms of use.\n" * 1000 + "Subscribe to hear about new\neBooks.\n"


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        (f"{HEADER}Once.\n{LICENCE}", "Once.\n"),
        (f"{HEADER}Once.\nEnd of Project Gutenberg's A Tale\n\n{LICENCE}", "Once.\n"),
        (f"Mine.\n{HEADER}One.\n{LICENCE}Mine too.\n{HEADER}Two.\n{LICENCE}", "Mine.\nOne.\nMine too.\nTwo.\n"),
        (f"{START}One.\n{END}Mine.\n{HEADER}Two.\n{LICENCE}", "One.\nMine.\nTwo.\n"),
        ("Project Gutenberg has a PROJECT GUTENBERG EBOOK.\n", "Project Gutenberg has a PROJECT GUTENBERG EBOOK.\n"),
    ],
    ids=["plain", "older", "joined", "marks alone", "only mentioned"],
)
def test_only_the_header_and_licence_are_left_out(text, kept):
    Path("book.txt").write_text(text)
    corpus = read_corpus("book.txt", split=False)
    assert list(corpus.texts("train")) == [kept]
    assert any(f"left out: {len(text) - len(kept):,}." in note.text for note in corpus.summary.notes) == (text != kept)


def test_a_run_from_before_the_setting_finds_its_own_split(monkeypatch, tmp_path):
    Path("book.txt").write_text(f"{HEADER}{prose(0, 6000)}\n{LICENCE}")
    run = count("book.txt", order=2, out="run", set={"corpus.trim_gutenberg": False})
    config = Path("run/model/config.yaml")
    config.write_text(config.read_text().replace("  trim_gutenberg: false\n", ""))
    monkeypatch.setenv("LMLAB_CACHE", str(tmp_path / "empty"))
    assert "gutenberg" not in config.read_text().replace(str(tmp_path), "")
    assert score("run")[0]["nll"] == run["test"]["nll"]
