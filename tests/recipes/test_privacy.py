"""What is pushed holds no text, name or path, and what a model has seen is never scored."""

import shutil
from pathlib import Path

import pytest
from support import SMALL_FLAGS, VOCABULARY, documents, prose, saved, small_run, write_jsonl

from lmlab.configs.errors import UserError
from lmlab.recipes.count import count
from lmlab.recipes.hub.store import Hub
from lmlab.recipes.intake import read_corpus
from lmlab.recipes.load import training_corpus
from lmlab.recipes.score import score


def write_notes(folder="notes", name="{}.txt"):
    for number, text in enumerate(documents(120)):
        saved(f"{folder}/{name.format(number)}", text)
    return folder


def edit_a_line(run, split="train"):
    path = Path("notes", next(training_corpus(run).documents(split)).id)
    path.write_text("\n".join([prose(999, 10), *path.read_text().split("\n")[1:]]))
    return path.name


def forget(monkeypatch, *folders):
    for name in folders:
        monkeypatch.setenv(f"LMLAB_{name}", str(Path(f"new-{name}").absolute()))


def test_nothing_marked_is_in_anything_pushed(lmlab, monkeypatch, tmp_path):
    notes = write_notes("MARKhome/MARKdiary", "MARKname{}.txt")
    for path in Path(notes).iterdir():
        path.write_text("MARKtext " + path.read_text())
    saved(f"{notes}/MARKphoto.png", b"\x89PNG\0")
    lmlab("tokenizer", "train", "char", "--corpus", notes, "--out", "MARKhome/MARKchars")
    chars = tmp_path / "MARKhome/MARKchars"
    flags = [*SMALL_FLAGS, "--set", f"score.reference={chars}", "--prompt", "MARKprompt"]
    run = lmlab.json("pretrain", notes, "--tokenizer", chars, "--files", "MARK*", "--out", "MARKrun", *flags)
    pairs = write_jsonl(Path("MARKpairs.jsonl"), [{"prompt": "MARK", "completion": f" {w}"} for w in VOCABULARY[:40]])
    lmlab("pretrain", "--init-from", tmp_path / "MARKrun", "--pairs", pairs, *flags)
    lmlab("compare", notes, "--tokenizers", "char,byte", *flags)
    lmlab("hub", "push", "MARKrun/checkpoints/step-10", "snapshot")
    assert len(Hub().repos()) == 5
    shared = [*Hub().root.glob("*/blobs/*"), *Hub().root.glob("*/.hub/**/*"), *Path("MARKrun").glob("[mc]*/**/*")]
    marks = [
        f"mark{word}".encode() for word in ("home", "diary", "name", "text", "photo", "chars", "pr", "run", "pairs")
    ]
    for path in (path for path in shared if path.is_file() and path.parent.name != "charts"):
        assert [mark for mark in [*marks, bytes(tmp_path)] if mark.lower() in path.read_bytes().lower()] == [], path
    assert "MARKtext" in Path("MARKrun/result.json").read_text()

    shutil.rmtree("MARKrun")
    forget(monkeypatch, "CACHE")
    monkeypatch.chdir("MARKhome")
    assert score(run["hub_id"])[0]["nll"] == run["test"]["nll"]


def test_a_count_model_is_pushed_only_with_its_text_named(lmlab, corpus_file):
    count(corpus_file, order=2, out="run")
    for source in ("run", "run/model"):
        assert "--with-text" in lmlab.error("hub", "push", source)
    assert not Hub().repos()
    lmlab("hub", "push", "run", "--with-text")


@pytest.mark.parametrize("moved", [False, True])
def test_after_an_edit_only_unseen_text_is_scored(moved, monkeypatch):
    run = count(write_notes(), order=3, out="run")
    edit_a_line("run")
    forget(monkeypatch, "CACHE", "DATA")
    notes = shutil.move("notes", "elsewhere") if moved else "notes"
    [found] = score("run", corpus=notes)
    assert found["nll"] == pytest.approx(run["test"]["nll"])
    assert found["scored"].startswith("only what no model has seen")
    assert score("run", corpus=notes, split="all")[0]["perplexity"] < found["perplexity"] / 2


def test_so_too_in_a_book_that_was_cut():
    book = prose(0, 30_000).replace("\n", " ")
    run = count(saved("book.txt", book), order=3, out="run")
    saved("book.txt", book[:90_000] + "Edited. " + book[90_000:])
    [found] = score("run", corpus="book.txt")
    assert found["bytes"] == pytest.approx(run["test"]["bytes"], rel=0.1)
    assert found["bits_per_byte"] == pytest.approx(run["test"]["bits_per_byte"], rel=0.01)


def test_text_that_was_all_seen_is_refused(trained):
    seen = list(training_corpus(trained).texts("train"))[:5]
    with pytest.raises(UserError, match="--split all"):
        score(trained, corpus=seen)


@pytest.mark.parametrize("given", [False, True])
def test_a_continued_model_is_never_tested_on_what_its_base_trained_on(trained, given, monkeypatch):
    seen, new = set(training_corpus(trained).texts("train")), [prose(seed, 40) for seed in range(1000, 1060)]
    edited = [text + " More." for text in documents()]
    corpus = {"train": new[5:], "test": edited[:20] + new[:5]} if given else edited + new
    held_out = [text for split in ("validation", "test") for text in read_corpus(corpus).texts(split)]
    assert seen & {text.removesuffix(" More.") for text in held_out}
    run = small_run(corpus, init_from=str(trained), out="run", push=False)
    held_out = [text for split in ("validation", "test") for text in training_corpus("run").texts(split)]
    assert not seen & {text.removesuffix(" More.") for text in held_out}
    forget(monkeypatch, "CACHE", "DATA")
    assert score("run", corpus=corpus)[0]["nll"] == run["test"]["nll"]
    with pytest.raises(UserError, match="seen all"):  # it remembers its base's text too
        score("run", corpus=sorted(seen)[:5])


def test_a_resume_on_changed_text_names_the_files(lmlab, signal_in_step_15):
    signal_in_step_15(2)
    command = ["pretrain", write_notes(), *SMALL_FLAGS, "--set", "train.steps=20"]
    assert lmlab.run(*command)[0] == 130
    saved("notes/3.txt", "Changed.")
    saved("notes/new.txt", "New.")
    Path("notes/4.txt").unlink()
    error = lmlab.error(*command)
    assert "3.txt (edited), 4.txt (gone) and new.txt (new)" in error
    assert "delete" not in error.lower()
