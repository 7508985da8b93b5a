"""The peers, each run in a process of its own as its users would run it. None of them comes with lmlab."""

import json
import os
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

# The two commands in nanoGPT's README. On a GPU it is stopped halfway: its loss is at its best by then.
_NANOGPT_RECIPES = {
    "cpu": "--device=cpu --compile=False --eval_iters=20 --log_interval=1 --block_size=64 --batch_size=12 "
    "--n_layer=4 --n_head=4 --n_embd=128 --max_iters=2000 --lr_decay_iters=2000 --dropout=0.0",
    "cuda": "--max_iters=2500",
}
# Its own figure is from random windows. This is the loss on the whole validation text, in disjoint ones.
_NANOGPT_LOSS = """
import numpy, sys, torch, model
saved = torch.load("out-shakespeare-char/ckpt.pt")
network = model.GPT(model.GPTConfig(**saved["model_args"])).eval().to(sys.argv[1])
network.load_state_dict({name.removeprefix("_orig_mod."): weight for name, weight in saved["model"].items()})
ids = torch.from_numpy(numpy.fromfile("data/shakespeare_char/val.bin", "uint16").astype("int64")).to(sys.argv[1])
windows = ids.unfold(0, network.config.block_size + 1, network.config.block_size)
with torch.no_grad():
    nll = sum(network(w[:, :-1], w[:, 1:].contiguous())[1].item() * len(w) for w in windows.split(64))
print(saved["iter_num"], nll / len(windows))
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


def nanogpt(checkout: Path, train: str, validation: str, device: str) -> Outcome:
    """Its training time is its median step, which leaves out its evaluations, times the steps to its best loss."""
    data = Path(shutil.copytree(checkout, "nanogpt", dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git")))
    data /= "data/shakespeare_char"
    alphabet = {character: number for number, character in enumerate(sorted(set(train + validation)))}
    for name, text in (("train", train), ("val", validation)):
        np.array([alphabet[character] for character in text], dtype=np.uint16).tofile(data / f"{name}.bin")
    (data / "meta.pkl").write_bytes(pickle.dumps({"vocab_size": len(alphabet)}))
    command = [sys.executable, "-u", "train.py", "config/train_shakespeare_char.py", *_NANOGPT_RECIPES[device].split()]
    started = time.perf_counter()
    with subprocess.Popen(command, cwd="nanogpt", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as peer:
        log = [(time.perf_counter(), line) for line in peer.stdout or ()]
    seconds = time.perf_counter() - started
    if peer.returncode:
        raise RuntimeError(f"nanoGPT failed:\n{''.join(line for _, line in log[-20:])}")
    # The times that it prints do not wait for a GPU. The lines themselves do.
    moments, steps = np.array([(at, int(step[1])) for at, line in log if (step := re.match(r"iter (\d+):", line))]).T
    best_step, loss = map(float, _run(sys.executable, "-c", _NANOGPT_LOSS, device, cwd="nanogpt")[1].split()[-2:])
    return Outcome(seconds, loss, float(np.median(np.diff(moments) / np.diff(steps))) * best_step)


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


def stock_trainer(lr: float, bf16: bool, seconds: float, seed: int) -> tuple[Path, Outcome]:
    """Return the model's folder too. The figure is its tokens per second."""
    out = Path(f"stock-{lr}-{bf16}-{seconds}-{seed}")
    whole, log = _run(sys.executable, "-m", "lmlab.scripts.bench.stock", out, lr, bf16, seconds, seed)
    return out, Outcome(whole, *map(float, log.splitlines()[-1].split()))


def earlier_release(python: Path, seed: int) -> tuple[Path, Outcome]:
    """lmlab 0.2.0's default run, and its model's folder. The figure is test bits per byte."""
    out, own_cache = Path(f"earlier-{seed}"), os.environ | {"LMLAB_CACHE": f"earlier-cache-{seed}"}
    flags = ["--seed", seed, "--out", out, "--set", "train.device=cpu", "--json"]
    if os.environ.get("ATEN_CPU_CAPABILITY"):  # it would not notice the cap
        flags += ["--set", "train.precision=float32"]
    seconds, printed = _run(python, "-m", "lmlab.scripts", "pretrain", *flags, env=own_cache)
    result = json.loads(printed)
    return out, Outcome(seconds, result["test"]["bits_per_byte"], result["train_seconds"])
