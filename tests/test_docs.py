"""Every example of the manual runs, on a small corpus and at tiny size."""

import os
import re
import shlex
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import LMLAB, SMALL, VOCABULARY, documents, prose, saved, write_jsonl

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
READS_TEXT = ("data", "tokenizer", "ngram", "pretrain", "compare", "search")
BUDGETS = ("--steps", "--minutes", "--flops", "--config")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def commands(page):
    """A command may go on over several lines, within single quotes."""
    return [line for block in blocks(page, "sh") for line in re.findall(r"(?:[^'\n]|'[^']*')+", block)]


@pytest.fixture(autouse=True)
def files(own_folders, monkeypatch):
    for number, text in enumerate(documents(40)):
        saved(f"notes/{number}.txt", text)
    saved("names.txt", "\n".join(VOCABULARY))
    saved("reviews.csv", "body,author\n" + "".join(f"{prose(n, 10)},{n % 30}\n" for n in range(90)))
    saved("llama.json", *blocks("after-training.md", "json"))
    write_jsonl(Path("mixed.jsonl"), [{"text": text, "language": "ab"[n % 2]} for n, text in enumerate(documents(80))])
    write_jsonl(Path("chats.jsonl"), [{"instruction": f"{word}?", "output": "Fine."} for word in VOCABULARY[:60]])
    monkeypatch.setenv("PATH", os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]))
    monkeypatch.setattr("lmlab.recipes.search.FAMILIES", ("bpe", "char"))
    monkeypatch.setattr("lmlab.recipes.search._MOST_SIZE_STEPS", 0)


def tiny(words):
    """The same lmlab command, with the notes for the default corpus and the smallest of budgets."""
    command = words[0]
    has_text = any(word in ("--corpus", "--init-from") or Path(word).is_file() or word == "notes/" for word in words)
    words = words + ["--corpus", "notes"] * (command in READS_TEXT and not has_text)
    if command not in ("pretrain", "compare", "search") or "ngram" in words:
        return words
    words = [word for before, word in zip(["", *words], words, strict=False) if not {before, word} & {*BUDGETS}]
    values = SMALL | {"train.steps": {"pretrain": 12, "compare": 4, "search": 30}[command], "model.context_tokens": 32}
    return [*words, "--config", "tiny", *(f"--set={key}={value}" for key, value in values.items())]


@contextmanager
def own_hub():
    """The environment that sends a stock client to a hub of ours."""
    home = os.environ | {"LMLAB_HUB": "remote"}
    with subprocess.Popen([*LMLAB, "hub", "serve", "--port=0"], stdout=subprocess.PIPE, text=True, env=home) as server:
        try:
            _, endpoint, token = (server.stdout.readline().strip().partition("=")[2] for _ in range(3))
            assert endpoint.startswith("http://127.0.0.1:")
            quiet = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1"}
            yield os.environ | quiet | {"HF_ENDPOINT": endpoint, "HF_TOKEN": token, "HF_HUB_OFFLINE": "0"}
        finally:
            server.terminate()


def shell(line, environment=None):
    done = subprocess.run(line, shell=True, capture_output=True, text=True, env=environment, input="", timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def run(line, lmlab):
    program, *words = shlex.split(line, comments=True)
    if program == "make":  # it would install into the project's own folder
        planned = shell(shlex.join(["make", "-nsC", str(ROOT), "-o.venv/.core", "-o.venv/.dev", *words]))
        if words != ["test"]:
            values = dict(word.split("=") for word in words[1:])
            run(re.sub(r"\$(\w+)", lambda name: values[name[1]], planned.removeprefix(".venv/bin/")), lmlab)
    elif program == "lmlab":
        assert lmlab(*tiny(words))
    elif program == "torchrun":
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        start = words.index("lmlab.scripts") + 1
        loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
        launch = [program, "--master-addr=127.0.0.1", f"--master-port={port}", *words[:start], *tiny(words[start:])]
        assert "Report:" in shell(shlex.join(launch), os.environ | loopback)
    elif program == "hf":
        with own_hub() as environment:
            shell(line, environment)
            load = f"from transformers import pipeline; print(pipeline('text-generation', '{words[1]}')('a'))"
            assert "generated_text" in shell(shlex.join(["python", "-c", load]), environment)
    elif not program.startswith("llama-"):  # the test below runs those
        shell(line)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_commands(page, lmlab, capsys):
    for line in commands(page):
        run(line, lmlab)
    if page == "after-training.md":
        exec(*blocks(page, "python"), {})
        assert capsys.readouterr().out.endswith("\n")


@pytest.mark.llama_cpp
def test_the_commands_for_llama_cpp(lmlab):
    lines = [line for line in commands("after-training.md") if re.search("--out runs/notes$|gguf", line)]
    for line in lines[:-1]:
        run(line, lmlab)
    assert "The" in shell(str(Path(os.environ.get("LLAMA_CPP_BIN", ""), lines[-1])))


def test_python_examples(capsys):
    exec("\n".join(blocks("python.md", "python")), {})
    assert "'reference_perplexity': 18.86" in capsys.readouterr().out  # exp(23.5 / 8)


def test_the_example_probes(lmlab, trained):
    Path("mine.yaml").write_text(*blocks("counts.md", "yaml"))
    assert [probe["name"] for probe in lmlab.json("probe", trained, "--probes", "mine.yaml")] == ["drinks", "subjects"]


def test_the_example_tokenizer_file(lmlab):
    Path("mine.yaml").write_text(*blocks("tokenizers.md", "yaml"))
    assert lmlab.json("tokenizer", "train", "mine.yaml", "--corpus", "notes", "--out", "mine")["vocabulary"] == 1024


@pytest.mark.parametrize("page", PAGES.values(), ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8")):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
