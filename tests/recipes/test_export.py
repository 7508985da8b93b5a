"""Those marked llama_cpp hold an export against the real llama.cpp."""

import json
import os
import random
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import torch
from support import SMALL, VOCABULARY, documents, prose, read, saved, small_run
from transformers import AutoModelForCausalLM, AutoTokenizer

from lmlab.recipes.count import count
from lmlab.recipes.export import export
from lmlab.recipes.generate import generate

SCRIPTS = [
    "It's 1234567 o'clock;  they'RE   late!\n\n\tdef f(x_1): return ~x[0]+=2 # ~/a.b  \n",
    "Tiếng Việt có dấu. Съешь ещё этих булок. İstanbul'da ığdır",
    "हिन्दी में १२३ लिखा है। مرحبا بالعالم ١٢٣٤ ไทยไม่มีช่องว่าง",
    "日本語のテキスト、中文。한국어 ❤️ 👩‍👩‍👧 ▁▂ a\u00a0b \x01 <0x41>",
]
_random = random.Random(0)
MIXED = "".join(_random.choices("".join(SCRIPTS), k=3000))


def llama(program, *arguments):
    found = shutil.which(program, path=os.environ.get("LLAMA_CPP_BIN"))
    assert found, "Put llama.cpp's programs on PATH, or name their folder in LLAMA_CPP_BIN."
    done = subprocess.run([found, "-m", "m.gguf", *map(str, arguments)], capture_output=True, timeout=120, input=b"")
    assert done.returncode == 0, done.stderr.decode(errors="replace")[-2000:]
    return done.stdout.decode(errors="replace"), done.stderr.decode(errors="replace")


def exported(tokenizer, steps):
    texts = [*documents(), *SCRIPTS[:3] * 3, MIXED[:1500]]
    changes = {"train.steps": steps, "model.context_tokens": 64, "model.width": 64, "model.layers": 2}
    small_run({"train": texts, "test": ["Ab"]}, tokenizer=tokenizer, out="run", push=False, set=changes)
    export("run", gguf="m.gguf")
    return AutoTokenizer.from_pretrained("run/model")


def assert_same_ids(stock):
    for text in [*SCRIPTS, MIXED]:
        ids, _ = llama("llama-tokenize", "-f", saved("text", text), "--ids", "--no-escape")
        assert json.loads(ids) == stock(text).input_ids


@pytest.mark.llama_cpp
@pytest.mark.parametrize("tokenizer", ["bpe:1500", "char", "byte"])
def test_llama_cpp_gives_the_same_ids_text_and_loss(tokenizer):
    assert_same_ids(stock := exported(tokenizer, 200))
    for prompt in (prose(500, 3), "Tiếng Vi"):
        text, _ = llama("llama-completion", "-p", prompt, "-n", 24, "--temp", 0, "-no-cnv", "--no-display-prompt")
        ours = generate("run", prompt, greedy=True, max_tokens=24)[0].text
        assert text.rstrip().removesuffix("[end of text]").rstrip() == ours.rstrip()

    # It scores the second half of each window, whose first token it replaces by the start marker.
    text = " ".join(prose(seed) for seed in range(900, 905))
    _, log = llama("llama-perplexity", "-f", saved("text", text), "-c", 64, "-b", 64, "--chunks", 4, "--no-escape")
    ids = torch.tensor(stock(text).input_ids[:256]).view(4, 64)
    ids[:, 0] = stock.bos_token_id
    logits = AutoModelForCausalLM.from_pretrained("run/model")(ids).logits
    nll = torch.nn.functional.cross_entropy(logits[:, 32:-1].flatten(0, 1), ids[:, 33:].flatten())
    assert torch.tensor(float(re.search(r"PPL = ([\d.]+)", log)[1])).log().item() == pytest.approx(nll.item(), abs=1e-3)


@pytest.mark.llama_cpp
def test_the_command_that_export_prints_works_on_a_list_of_names(lmlab):
    run = small_run(VOCABULARY, tokenizer="char", push=False, set={"train.steps": 40})
    advice = lmlab("export", run.folder, "--gguf", "m.gguf").partition("llama.cpp: ")[2].splitlines()[0]
    program, _, _, *arguments = shlex.split(advice)
    assert llama(program, *arguments)[0].startswith("A")


@pytest.mark.llama_cpp
@pytest.mark.parametrize("lines", ["pattern: gpt2", "pattern: qwen3.5", "pattern: cl100k", "size: 257"])
def test_llama_cpp_cuts_other_patterns_alike(lines):
    assert_same_ids(exported(saved("mine.yaml", f"kind: bpe:1500\n{lines}"), 2))


def test_the_files_are_written_and_none_is_overwritten(trained, lmlab):
    assert "ollama create" in lmlab("export", trained, "--gguf", "my model.gguf")
    assert Path("my model.gguf").read_bytes().startswith(b"GGUF")
    first = Path("Modelfile").read_text()
    assert first.startswith('FROM "./my model.gguf"\n')
    assert f"PARAMETER num_ctx {SMALL['model.context_tokens']}\n" in first
    assert export(trained, gguf="b.gguf").modelfile == "b.gguf.Modelfile"
    assert "exists" in lmlab.error("export", trained, "--gguf", "b.gguf")
    assert Path("Modelfile").read_text() == first
    assert read(saved("note.txt", "Mine.") and ".") == ["Mine."]


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"tokenizer": "bpe:300+case"}, r"\+case"),
        ({"tokenizer": "unigram:300"}, "differently from unigram"),
        ({"tokenizer": "words.yaml"}, r"pattern \(words\)"),
        ({"model.activation": "relu"}, "uses relu"),
    ],
)
def test_what_would_differ_is_refused(corpus_file, changes, reason):
    saved("words.yaml", "pattern: words")
    run = small_run(corpus_file, push=False, set=changes | {"train.checks": 0})
    with pytest.raises(ValueError, match=reason):
        export(run, gguf="m.gguf")
    assert not Path("m.gguf").exists()


def test_a_count_model_is_refused(corpus_file):
    with pytest.raises(ValueError, match="count model"):
        export(count(corpus_file, order=2), gguf="m.gguf")
