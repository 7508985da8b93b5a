"""Seeded text, and settings small enough for a test."""

import json
import random
import string
import sys
from pathlib import Path

LMLAB = [sys.executable, "-m", "lmlab.scripts"]
SMALL = {
    "model.layers": 1,
    "model.heads": 2,
    "model.width": 32,
    "model.context_tokens": 16,
    "train.steps": 12,
    "train.device": "cpu",
    "sample.characters": 30,
    "score.reference": "bpe:400",
}
SMALL_FLAGS = ["--config", "tiny", *(word for key, value in SMALL.items() for word in ("--set", f"{key}={value}"))]
BUGS = "the bug is urgent\nthe bug is urgent\nthe bug is reproducible\nthe bug is broken\nthe build is broken\n"
HOSTILE = "<img src=x onerror=window.injected=1><script>injected=1</script>${window.injected=1}{{7*7}}"

_random = random.Random(0)
VOCABULARY = ["".join(_random.choices(string.ascii_lowercase, k=_random.randint(2, 8))) for _ in range(400)]
_WEIGHTS = [1 / (rank + 5) for rank in range(len(VOCABULARY))]


def prose(seed, words=60):
    chosen = random.Random(seed).choices(VOCABULARY, _WEIGHTS, k=words)
    sentences = (" ".join(chosen[start : start + 10]).capitalize() + "." for start in range(0, words, 10))
    return "\n".join(sentences)


def documents(count=160, words=40):
    return [prose(seed, words) for seed in range(count)]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row if isinstance(row, dict) else {"text": row}) + "\n" for row in rows))
    return path


def saved(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def read(source, **options):
    from lmlab.recipes.intake import read_corpus

    return list(read_corpus(source, split=False, **options).texts("train"))


def small_run(corpus, **options):
    from lmlab.recipes.pretrain import pretrain

    return pretrain(corpus, config="tiny", **options | {"set": SMALL | options.get("set", {})})


def weights(folder):
    return (folder / "model" / "model.safetensors").read_bytes()


def random_network(vocabulary=50, context=16):
    import torch
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    config = GPT2Config(
        vocab_size=vocabulary, n_positions=context, n_embd=32, n_layer=2, n_head=2, bos_token_id=0, eos_token_id=0
    )
    network = GPT2LMHeadModel(config).eval()
    for weight in network.parameters():
        weight.data += torch.randn_like(weight) * 0.1
    return network
