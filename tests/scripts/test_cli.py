import json
import ntpath
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import LMLAB, documents

from lmlab.configs import system
from lmlab.configs.system import lmlab_command

WITHOUT_TORCH = """
import json, sys
from lmlab.scripts.cli import run
assert "numpy" not in sys.modules
for command in json.loads(sys.argv[1]):
    assert run(command) == 0, command
assert not {"torch", "transformers"} & set(sys.modules)
"""


def test_all_but_gpt2_works_without_torch_and_beside_a_users_own_modules(corpus_file):
    Path("tokenizer.py").write_text("raise SystemExit(1)")
    Path("configs").mkdir()
    text = ["--corpus", str(corpus_file)]
    commands = [
        ["--help"],
        ["data", *text],
        ["tokenizer", "stats", *text],
        ["ngram", *text, "--out", "m", "--arpa", "m.arpa"],
        *([command, "m"] for command in ("next", "generate", "score", "probe")),
        ["compare", *text, "--models", "ngram"],
        ["hub", "push", "m", "--with-text"],
        ["hub", "list"],
    ]
    done = subprocess.run([sys.executable, "-c", WITHOUT_TORCH, json.dumps(commands)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_exported_splits_read_back_as_the_same_corpus(lmlab, corpus_file):
    summary = lmlab.json("data", "--corpus", corpus_file, "--export", "out")
    rows = [json.loads(line) for path in Path("out").iterdir() for line in path.read_text().splitlines()]
    assert sorted(row["text"] for row in rows) == sorted(documents())
    assert set(rows[0]) == {"id", "text"}
    assert lmlab.json("data", "--corpus", "out")["fingerprint"] == summary["fingerprint"]
    assert "exists" in lmlab.error("data", "--export", "out")


def test_a_newcomers_slips(lmlab, corpus_file):
    assert lmlab.json("data", corpus_file) == lmlab.json("data", "--corpus", corpus_file)
    assert "--smoothing" in lmlab("help", "ngram")
    first, again = (lmlab.run("ngram", corpus_file, "--out", "runs/counts")[2] for _ in range(2))
    assert ("is finished" in first, "is finished" in again) == (False, True)
    assert "Did you mean runs/counts?" in lmlab.error("next", "runs/count")


def test_a_terminal_that_lacks_a_character_gets_its_escape(corpus_file):
    command = [*LMLAB, "tokenizer", "show", "a b", "--tokenizers", "byte", "--corpus", corpus_file]
    assert b"\\xb7" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "ascii"})


def test_tokenizers_side_by_side(lmlab, corpus_file):
    out = lmlab("tokenizer", "show", "a [red]\n\x1bệ", "--tokenizers", "char", "--corpus", corpus_file)
    labels, ids = out.splitlines()[1:3]
    assert labels.split() == ["a", "·", *"[red]", "↵", "‹U+001B›", "‹E1›", "‹BB›", "‹87›"]
    assert ids.split()[:2] == ["97", "32"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["next", "runs/none", "a"], "Nothing is called runs/none"),
        (["next", "lab/none", "a"], "The local hub has no repo lab/none"),
        (["generate", "m", "two", "words"], "too many: words. Put quotes"),
        (["generate", "m", "--top-p", "2"], "top-p"),
        (["pretrain", "--steps", "many"], "--steps"),
        (["pretrain", "--config", "tinny"], "The presets are"),
        (["ui", "--port", "99999"], "65535"),
        (["ngram", "--smoothing", "kn"], "kneser-ney"),
        (["compare", "--sweep", "train.steps=1,2"], "cannot be swept"),
        (["data", "--encoding", "nope", "--corpus", __file__], "No encoding is called nope"),
    ],
)
def test_a_mistake_gets_a_line_that_names_it(lmlab, arguments, message):
    error = lmlab.error(*arguments)
    assert message in error
    assert error.count("\n") <= 2


def test_lmlab_on_another_drive_is_named_in_full(monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(sys, "argv", ["C:/venv/Scripts/lmlab"])
    monkeypatch.setattr(os.path, "relpath", lambda path, relpath=ntpath.relpath: relpath(path, "D:/work"))
    assert lmlab_command() == "C:/venv/Scripts/lmlab"


REDIRECTED_ON_WINDOWS = """
import sys
from lmlab.configs import system
from lmlab.scripts.cli import main
system.IS_WINDOWS = True
for stream in (sys.stdout, sys.stderr):
    stream.reconfigure(encoding="cp1252")
main()
"""


def test_windows_redirects_in_utf8(corpus_file, monkeypatch):
    monkeypatch.delenv("PYTHONIOENCODING", raising=False)
    corpus = Path("Việt.jsonl")
    corpus.write_bytes(corpus_file.read_bytes())
    command = [sys.executable, "-c", REDIRECTED_ON_WINDOWS, "data"]
    assert "Việt".encode() in subprocess.check_output([*command, corpus])
    assert "日本".encode() in subprocess.run([*command, "日本"], capture_output=True).stderr


def test_windows_chooses_files_with_backslashes(lmlab, corpus_file, monkeypatch):
    monkeypatch.setattr(system, "IS_WINDOWS", True)
    Path("notes/sub").mkdir(parents=True)
    for name in ("notes/a.jsonl", "notes/sub/b.jsonl"):
        Path(name).write_bytes(corpus_file.read_bytes())
    assert lmlab.json("data", "notes", "--files", r"sub\*.jsonl")["read"].endswith(": sub/b.jsonl.")
