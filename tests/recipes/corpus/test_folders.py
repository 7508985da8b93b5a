"""Which files of a folder are read."""

import json
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest
from support import LMLAB, documents, prose, read, saved, write_jsonl

from lmlab.configs.errors import UserError
from lmlab.recipes.intake import read_corpus

PEM = "-----BEGIN OPENSSH " + "PRIVATE KEY-----\nb3BlbnNzaC1rZXk\n"
NOT_THE_OWNERS_TEXT = {
    "id_rsa": "abc",
    "keys/deploy": PEM,
    "credentials.json": '{"user": "an"}',
    "gcp.json": json.dumps({"private_key": PEM}),
    "prod.env": "A=1",
    "aws.txt": "the id is AKIA" + "ABCDEFGH23456789",
    "bot.py": 'token = "ghp_' + "a1" * 18 + '"',
    "settings.ini": "[db]\npassword = hunter2\n",
    "db.yaml": "url: postgres://an:hunter2@example.test/db",
    "node_modules/left-pad/index.js": "pad",
    "src/vendor/lib.go": "lib",
    "my-python/pyvenv.cfg": "home = /usr",
    "my-python/lib/six.py": "six",
    "conda/conda-meta/history": "log",
    "src/__pycache__/a.txt": "cache",
}


def names(source, **options):
    return {document.id for document in read_corpus(source, split=False, **options).documents("train")}


def notes(source, **options):
    return "\n".join(note.text for note in read_corpus(source, split=False, **options).summary.notes)


@pytest.mark.parametrize("packed", [False, True])
def test_keys_and_packages_are_left_out_where_nothing_lists_them(packed):
    own = {"a.md": "The secret: never tell.", "b.py": 'password = input()\neos_token = "<|endoftext|>"', "venv.md": "x"}
    for name, content in (own | NOT_THE_OWNERS_TEXT).items():
        saved(f"project/{name}", content)
    source = shutil.make_archive("project", "zip", "project") if packed else "project"
    assert names(source) == names(source, ignore=False) == set(own)
    assert all(name in notes(source) for name in ("gcp.json", "node_modules/", "% of the bytes"))


def test_a_file_named_directly_is_always_read():
    saved("project/.gitignore", "*")
    assert read(saved("project/id_rsa", PEM)) == [PEM]


def test_a_key_deep_in_a_large_file_costs_only_its_own_row():
    Path("project").mkdir()
    write_jsonl(Path("project/rows.jsonl"), [*documents(400), PEM, "last"])
    assert read("project") == [*documents(400), "last"]
    assert "passwords: rows.jsonl:401" in notes("project")


def test_ignore_files_are_read_as_git_reads_them():
    rules = {
        ".gitignore": "\ufeff*.log\r\n/top.txt\r\ndrafts/\r\n!keep.log\r\n",
        "sub/.gitignore": "a*.txt\n!b.log\n!\n",
    }
    files = ["a.txt", "top.txt", "a.log", "keep.log", "drafts/keep.log", "sub/top.txt", "sub/a1.txt", "sub/b.log"]
    files += ["sub/c.log", "sub/drafts/d.txt", "sub/mine.txt", "sub/deep/a2.txt"]
    subprocess.run(["git", "init", "-q", "project"], check=True)
    for name, content in (dict.fromkeys(files, "text") | rules | {".git/info/exclude": "mine.txt"}).items():
        saved(f"project/{name}", content)
    for folder in ("project", "project/sub"):
        by_git = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=folder, text=True)
        assert names(folder) == {name for name in by_git.split() if ".gitignore" not in name}
    assert names("project", ignore=False) == set(files)


@pytest.mark.parametrize("rule", ["data/", "data/*", "*.txt"])
def test_an_ignored_data_folder_is_pointed_out_and_can_be_named(rule):
    for name, content in {".git/HEAD": "", ".gitignore": rule, "a.md": "a", "data/b.txt": prose(0)}.items():
        saved(f"project/{name}", content)
    assert "leave out most of the folder" in notes("project")
    assert names("project", ignore=False) == {"a.md", "data/b.txt"}
    assert names("project/data") == {"b.txt"}


def test_a_folder_of_pdfs_is_refused_and_pictures_beside_notes_are_not():
    saved("notes/a.txt", "text")
    saved("notes/photo.jpg", b"\xff\xd8\0\0" * 999)
    assert names("notes") == {"a.txt"}
    saved("notes/paper.pdf", "%PDF-1.7" * 999)
    with pytest.raises(UserError, match=r"Most of .* is not text .*paper\.pdf.*--files '\*\.txt'"):
        names("notes")
    assert names("notes", files="*.txt") == {"a.txt"}


def test_lmlabs_own_output_is_never_read(lmlab, monkeypatch, trained):
    for number, text in enumerate(documents(30)):
        saved(f"notes/{number}.txt", text)
    monkeypatch.chdir("notes")
    for name in ("CACHE", "DATA", "HUB"):
        monkeypatch.setenv(f"LMLAB_{name}", f"my-{name}")
    before = read_corpus(".").fingerprint
    for export in ("splits", "."):
        lmlab("data", ".", "--export", export)
    write_jsonl(Path(saved("older/train.jsonl", "")), [{"id": "7.txt", "text": "x"}])
    Path("earlier.log").write_text(lmlab("data", "."))
    Path("earlier.json").write_text(lmlab("ngram", ".", "--order", 2, "--arpa", "model", "--json"))
    lmlab("tokenizer", "train", "char", "--corpus", ".", "--out", "chars")
    lmlab("hub", "push", trained, "gpt")
    lmlab("hub", "pull", "lab/gpt")
    with Path("out.txt").open("w") as out:
        print("Started.", file=out, flush=True)
        subprocess.run([*LMLAB, "data", "."], stdout=out, check=True)
    assert f"fingerprint {before}" in Path("out.txt").read_text()
    assert read_corpus("splits").fingerprint == before
    assert "not a corpus" in lmlab.error("data", "gpt")


def test_archives_in_a_folder_are_read_as_folders():
    Path("notes").mkdir()
    with zipfile.ZipFile("notes/more.zip", "w") as archive:
        for name in ("a.txt", "sub/b.txt", "__MACOSX/a.txt"):
            archive.writestr(name, name)
    assert names("notes") == {"more.zip/a.txt", "more.zip/sub/b.txt"}
    with pytest.raises(UserError, match="not a whole zip"):
        read(saved("cut.zip", Path("notes/more.zip").read_bytes()[:-9]))


def test_every_command_says_what_it_read(lmlab, trained):
    for number, text in enumerate(documents(200)[170:]):
        write_jsonl(Path(saved(f"notes/{number}.jsonl", "")), [{"body": text}])
    told = "0.jsonl, 1.jsonl, 10.jsonl and 27 more.\nOne document is the field body of a row."
    commands = [["ngram", "--out", "run"], ["compare", "--models", "ngram"], ["score", trained], ["tokenizer", "stats"]]
    for command in [*commands, ["tokenizer", "show", "a"]]:
        assert lmlab.run(*command, "--corpus", "notes")[2].count(told) == 1
    [shown, *_] = read_corpus("notes").summary["excerpt"]
    opening = shown["text"].partition("\n")[0]
    assert all(opening in page for page in (lmlab("data", "notes"), Path("run/report.html").read_text()))


@pytest.mark.parametrize(
    "line",
    [
        "data a.txt --text-field body",
        "data a.txt --files *.md",
        "data a.txt --no-ignore",
        "data a.txt --no-split --group-by file",
        "data a.txt --no-split --held-out 0.1",
        "data given --held-out 0.1",
        "data --encoding cp1252",
        "ngram a.txt --k 2",
        "ngram a.txt --stride 2",
        "ngram a.txt --set train.lr=1",
        "compare a.txt --models ngram --steps 5",
        "compare a.txt --models ngram --seeds 2",
        "pretrain a.txt --set ngram.order=2",
        "pretrain --init-from m --pairs a.txt --text-field body",
        "pretrain --init-from m --context-bytes 9",
        "tokenizer show a --tokenizers ./m --corpus a.txt",
        "generate m --greedy --top-k 3",
    ],
)
def test_an_option_that_has_no_effect_is_an_error(lmlab, line):
    for name in ("a", "given/train", "given/test", "given/dev"):
        saved(f"{name}.txt", name)
    option = next(word for word in reversed(line.split()) if word.startswith("--"))
    assert f"{option} has no effect" in lmlab.error(*line.split())
