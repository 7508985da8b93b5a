"""The manual's examples run, on a small corpus and at tiny size."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from support import SMALL_FLAGS, documents

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
READS_TEXT = ("data", "tokenizer", "ngram", "pretrain", "compare")


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture(autouse=True)
def notes(own_folders):
    Path("notes").mkdir()
    for number, text in enumerate(documents(40)):
        Path("notes", f"{number}.txt").write_text(text)


@pytest.mark.parametrize("page", ["README.md", "docs/tour.md", "docs/tokenizers.md", "docs/counts.md"])
def test_commands(page, lmlab):
    lines = [
        line for block in blocks(page, "sh") for line in block.splitlines() if line.startswith(("lmlab", "printf"))
    ]
    assert lines
    for line in lines:
        if line.startswith("printf"):
            subprocess.run(line, shell=True, check=True)
            continue
        _, *words = shlex.split(line, comments=True)
        words += ["--corpus", "notes"] * (words[0] in READS_TEXT and "--corpus" not in words)
        words += SMALL_FLAGS * (words[0] in ("pretrain", "compare") and "--config" not in words)
        assert lmlab(*words)


def test_python_examples(capsys):
    exec("\n".join(blocks("docs/python.md", "python")), {})
    assert "'reference_perplexity': 18.86" in capsys.readouterr().out  # exp(23.5 / 8)


def test_the_example_probes(lmlab, trained):
    Path("mine.yaml").write_text(*blocks("docs/counts.md", "yaml"))
    assert [probe["name"] for probe in lmlab.json("probe", trained, "--probes", "mine.yaml")] == ["drinks", "subjects"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_example_tokenizer_file(lmlab):
    Path("mine.yaml").write_text(*blocks("docs/tokenizers.md", "yaml"))
    assert lmlab.json("tokenizer", "train", "mine.yaml", "--corpus", "notes", "--out", "mine")["vocabulary"] == 1024
