"""The peers, each run in a process of its own as its users would run it. None of them comes with lmlab."""

import json
import pickle
import re
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

# The command in nanoGPT's README for a machine with no GPU.
_NANOGPT_CPU_RECIPE = (
    "train.py config/train_shakespeare_char.py --device=cpu --compile=False --eval_iters=20 --log_interval=1 "
    "--block_size=64 --batch_size=12 --n_layer=4 --n_head=4 --n_embd=128 --max_iters=2000 --lr_decay_iters=2000 "
    "--dropout=0.0"
)
# Its own figure is from random windows. This is the loss on the whole validation text, in disjoint ones.
_NANOGPT_LOSS = """
import numpy, torch, model
saved = torch.load("out-shakespeare-char/ckpt.pt")
network = model.GPT(model.GPTConfig(**saved["model_args"])).eval()
network.load_state_dict(saved["model"])
ids = torch.from_numpy(numpy.fromfile("data/shakespeare_char/val.bin", "uint16").astype("int64"))
windows = ids.unfold(0, 65, 64)
with torch.no_grad():
    print(sum(network(w[:, :-1], w[:, 1:].contiguous())[1].item() * len(w) for w in windows.split(64)) / len(windows))
"""
_HARNESS_NLL = """
import json, sys
from lm_eval.api.instance import Instance
from lm_eval.models.huggingface import HFLM
name, path, batch = sys.argv[1:]
model = HFLM(name, batch_size=int(batch), device="cpu", dtype="float32")
rows = [json.loads(line) for line in open(path, encoding="utf-8")]
requests = [Instance("loglikelihood_rolling", {}, (row["continuation"],), n) for n, row in enumerate(rows)]
print(-sum(model.loglikelihood_rolling(requests)))
"""


@dataclass(frozen=True)
class Outcome:
    seconds: float  # of the whole process
    figure: float
    train_seconds: float = 0.0


def _run(*command: object, **options: Any) -> tuple[float, str]:
    started = time.perf_counter()
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr[-2000:]}")
    return time.perf_counter() - started, done.stdout


def nanogpt(checkout: Path, train: str, validation: str) -> Outcome:
    """Its training time is its median step, which leaves out its evaluations, times its steps."""
    data = Path(shutil.copytree(checkout, "nanogpt", dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git")))
    data /= "data/shakespeare_char"
    alphabet = {character: number for number, character in enumerate(sorted(set(train + validation)))}
    for name, text in (("train", train), ("val", validation)):
        np.array([alphabet[character] for character in text], dtype=np.uint16).tofile(data / f"{name}.bin")
    (data / "meta.pkl").write_bytes(pickle.dumps({"vocab_size": len(alphabet)}))
    seconds, log = _run(sys.executable, *_NANOGPT_CPU_RECIPE.split(), cwd="nanogpt")
    step_ms = np.array(re.findall(r"time ([\d.]+)ms", log), dtype=float)
    loss = float(_run(sys.executable, "-c", _NANOGPT_LOSS, cwd="nanogpt")[1].split()[-1])
    return Outcome(seconds, loss, float(np.median(step_ms)) * len(step_ms) / 1000)


def kenlm(programs: Path, corpus: Path) -> Outcome:
    """`programs` holds lmplz and query. They are given the lines that lmlab reads, with <unk> as an ordinary word."""
    train, test = (
        "".join(line for line in (corpus / name).read_text("utf-8").splitlines(True) if line.strip()).replace(
            "<unk>", "UNK_"
        )
        for name in ("train.txt", "test.txt")
    )
    counting, _ = _run(programs / "lmplz", "-o", 5, "-S", "1G", "-T", ".", "--arpa", "kenlm.arpa", input=train)
    scoring, summary = _run(programs / "query", "-v", "summary", "kenlm.arpa", input=test)
    return Outcome(counting + scoring, float(summary.splitlines()[0].split()[-1]))


def harness(python: Path, model: str, pairs: Path, batch: int) -> Outcome:
    """`python` has lm-evaluation-harness installed. The figure is the NLL of the continuations."""
    seconds, out = _run(python, "-c", _HARNESS_NLL, model, pairs, batch)
    return Outcome(seconds, float(out.split()[-1]))


def stock_trainer(lr: float, bf16: bool, seconds: float, seed: int) -> tuple[Path, float]:
    """Return the model's folder and its tokens per second."""
    out = Path(f"stock-{lr}-{bf16}-{seconds}-{seed}")
    log = _run(sys.executable, "-m", "lmlab.scripts.bench.stock", out, lr, bf16, seconds, seed)[1]
    return out, float(json.loads(log.splitlines()[-1]))
