"""lmlab against its peers, in turn on one machine: `make bench`."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import cyclopts
from cyclopts.types import ResolvedExistingPath

from lmlab.recipes.intake import read_corpus
from lmlab.recipes.report.table import Table

from . import peers
from .harness import Measured, measure, scratch

PRECISIONS = ("bf16", "float32")
NANOGPT_TRAIN_CHARACTERS = 1_003_854
Line = list[str]  # the work, the peer's figure, lmlab's, and what that comes to
Existing = ResolvedExistingPath | None


@dataclass(frozen=True)
class Given:
    repeats: int = 3
    shakespeare: Existing = None
    """Tiny Shakespeare, as one file."""
    nanogpt: Existing = None
    """A checkout of nanoGPT."""
    wikitext: Existing = None
    """A folder with WikiText-2's train.txt, validation.txt and test.txt."""
    kenlm: Existing = None
    """The folder with KenLM's lmplz and query."""
    harness: Path | None = None
    """The absolute path of a Python that has lm-evaluation-harness."""


def cold(*arguments: object) -> Measured:
    """With an empty cache and a new run folder, as a first run has."""
    for folder in (os.environ["LMLAB_CACHE"], os.environ["LMLAB_HUB"], "runs"):
        shutil.rmtree(folder, ignore_errors=True)
    return measure(*arguments)


def _loss(run: Measured) -> float:
    return float(run.result["test"]["nll"] / run.result["test"]["tokens"])


def _train_seconds(runs: Sequence[Measured]) -> float:
    return float(median(run.result["train_seconds"] for run in runs))


def _shakespeare(path: Path) -> tuple[str, str]:
    """Write nanoGPT's split to a folder. Its validation text is our test.txt."""
    text = path.read_text(encoding="utf-8")
    parts = text[:NANOGPT_TRAIN_CHARACTERS], text[NANOGPT_TRAIN_CHARACTERS:]
    Path("shakespeare").mkdir(exist_ok=True)
    for name, part in zip(("train.txt", "test.txt"), parts, strict=True):
        Path("shakespeare", name).write_text(part, encoding="utf-8")
    return parts


def _pretrain(preset: str, precision: str, seed: int, *flags: object, device: str = "cpu") -> Measured:
    hardware = (
        "--set",
        f"train.precision={precision}",
        "--set",
        f"train.device={'cpu' if device == 'cpu' else 'auto'}",
    )
    return cold("pretrain", "--config", preset, *hardware, "--seed", seed, *flags)


def _nanogpt(given: Given, device: str) -> list[peers.Outcome]:
    assert given.shakespeare and given.nanogpt
    texts = _shakespeare(given.shakespeare)
    return [peers.nanogpt(given.nanogpt, *texts, device) for _ in range(given.repeats)]


def _to_nanogpts_loss(
    theirs: Sequence[peers.Outcome], preset: str, precisions: Sequence[str], device: str
) -> Iterator[Line]:
    training, whole = median(run.train_seconds for run in theirs), median(run.seconds for run in theirs)
    peer = f"{median(run.figure for run in theirs):.3f} in {training:.1f} s ({whole:.1f} s whole)"
    for precision in precisions:
        ours = [
            _pretrain(preset, precision, seed, "--corpus", "shakespeare", device=device) for seed in range(len(theirs))
        ]
        seconds, process = _train_seconds(ours), median(run.seconds for run in ours)
        found = f"{max(map(_loss, ours)):.3f} at worst, in {seconds:.1f} s ({process:.1f} s whole)"
        ratios = f"{training / seconds:.1f}× ({whole / process:.1f}× whole)"
        yield [f"To nanoGPT's loss, {device.upper()}, {precision}", peer, found, ratios]


def against_nanogpt(given: Given) -> Iterator[Line]:
    theirs = _nanogpt(given, "cpu")
    yield from _to_nanogpts_loss(theirs, "shakespeare-sprint", PRECISIONS, "cpu")
    training = median(run.train_seconds for run in theirs)
    peer = f"{theirs[0].figure:.3f} in {training:.1f} s"
    in_its_time = ("--corpus", "shakespeare", "--minutes", 0.95 * training / 60)  # a time budget is an estimate
    for precision in PRECISIONS:
        ours = [_pretrain("shakespeare-minute", precision, seed, *in_its_time) for seed in range(given.repeats)]
        loss = median(map(_loss, ours))
        yield [
            f"In nanoGPT's time, {precision}",
            peer,
            f"{loss:.3f} in {_train_seconds(ours):.1f} s",
            f"{theirs[0].figure - loss:.2f} nats lower",
        ]


def against_the_published_loss(given: Given) -> Iterator[Line]:
    assert given.shakespeare
    _shakespeare(given.shakespeare)
    run = _pretrain("shakespeare", "auto", 0, "--corpus", "shakespeare")
    found = f"{_loss(run):.4f} in {_train_seconds([run]):.0f} s ({run.seconds:.0f} s whole)"
    yield ["To nanoGPT's GPU loss", "1.4697 in about 180 s on an A100 (published)", found, ""]


def against_nanogpt_on_cuda(given: Given) -> Iterator[Line]:
    import torch

    if not torch.cuda.is_available():
        yield ["nanogpt-cuda", "Skipped: needs a CUDA device", "", ""]
        return
    yield from _to_nanogpts_loss(_nanogpt(given, "cuda"), "shakespeare-gpu", ["bf16"], "cuda")


def against_the_stock_trainer(given: Given) -> Iterator[Line]:
    def bits(model: object, split: str) -> float:
        return float(measure("score", model, "--corpus", "sotu", "--split", split).result[0]["bits_per_byte"])

    bf16 = max((False, True), key=lambda bf16: peers.stock_trainer(1e-3, bf16, 3, 0)[1].figure)
    first_seed = {lr: peers.stock_trainer(lr, bf16, 240, 0) for lr in (5e-4, 1e-3, 2e-3)}
    lr = min(first_seed, key=lambda lr: bits(first_seed[lr][0], "validation"))
    theirs = [first_seed[lr], *(peers.stock_trainer(lr, bf16, 240, seed) for seed in range(1, given.repeats))]
    goal, speed = median(bits(model, "test") for model, _ in theirs), median(run.figure for _, run in theirs)
    training = median(run.train_seconds for _, run in theirs)
    chosen = f"{'bf16' if bf16 else 'float32'}, rate {lr}"
    peer = f"{goal:.3f} bits per byte in {training:.0f} s, {speed:,.0f} tokens/s ({chosen})"
    steps = 150
    while _pretrain("default", "auto", 0, "--steps", steps).result["test"]["bits_per_byte"] > goal:
        steps = round(steps * 1.25)
    for precision in PRECISIONS:
        ours = [_pretrain("default", precision, seed, "--steps", steps) for seed in range(given.repeats)]
        seconds, reached = _train_seconds(ours), median(run.result["test"]["bits_per_byte"] for run in ours)
        ours_speed = ours[0].result["tokens_seen"] / seconds
        found = f"{reached:.3f} in {seconds:.1f} s, {ours_speed:,.0f} tokens/s"
        yield [
            f"To the stock Trainer's loss, {precision}",
            peer,
            found,
            f"{training / seconds:.1f}×, {ours_speed / speed:.1f}× the tokens/s",
        ]


def against_kneser_ney(given: Given) -> Iterator[Line]:
    runs = [_pretrain("default", "auto", seed) for seed in range(given.repeats)]
    ours, count = median(run.result["test"]["bits_per_byte"] for run in runs), runs[0].result["baselines"]["ngram"]
    whole = median(run.seconds for run in runs)
    found = f"{ours:.3f} in {whole:.0f} s, {1 - _train_seconds(runs) / whole:.0%} of it not training"
    yield [
        "`make pretrain`",
        f"{count['bits_per_byte']:.3f} bits per byte",
        found,
        f"{1 - ours / count['bits_per_byte']:.1%} fewer bits",
    ]


def _race(work: str, theirs: Sequence[peers.Outcome], ours: Sequence[Measured], figure: float) -> Line:
    their_time, our_time = median(run.seconds for run in theirs), median(run.seconds for run in ours)
    return [
        work,
        f"{theirs[0].figure:,.2f} in {their_time:.1f} s",
        f"{figure:,.2f} in {our_time:.1f} s",
        f"{their_time / our_time:.1f}×",
    ]


def against_kenlm(given: Given) -> Iterator[Line]:
    assert given.wikitext and given.kenlm
    flags = ("--corpus", given.wikitext, "--documents", "line", "--tokenizer", "plain-word", "--order", 5)
    theirs = [peers.kenlm(given.kenlm, given.wikitext) for _ in range(given.repeats)]
    ours = [cold("ngram", *flags) for _ in range(given.repeats)]
    yield _race("WikiText-2 5-gram, perplexity", theirs, ours, ours[0].result["test"]["perplexity"])


def against_the_harness(given: Given) -> Iterator[Line]:
    """As pairs with no prompt, at a stride of the whole context, lmlab's windows are the harness's."""
    assert given.harness
    model, pairs = "distilbert/distilgpt2", Path("pairs.jsonl")
    rows = ({"prompt": "", "continuation": text[:8000]} for text in list(read_corpus().texts("test"))[:8])
    pairs.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    batch = min((1, 4), key=lambda batch: peers.harness(given.harness or Path(), model, pairs, batch).seconds)
    theirs = [peers.harness(given.harness, model, pairs, batch) for _ in range(given.repeats)]
    ours = [measure("score", model, "--pairs", pairs, "--stride", 1024) for _ in range(given.repeats)]
    yield _race("Scoring distilgpt2, NLL", theirs, ours, ours[0].result[0]["nll"])


def against_the_ceiling(given: Given) -> Iterator[Line]:
    import torch

    from lmlab.recipes.gpt2.matmul import matmul

    for precision, dtype in zip(PRECISIONS, (torch.bfloat16, torch.float32), strict=True):
        square, times = torch.randn(2048, 2048, dtype=dtype), []
        for _ in range(20):
            started = time.perf_counter()
            matmul(square, square)
            times.append(time.perf_counter() - started)
        run = _pretrain("default", precision, 0, "--steps", 100).result
        ceiling, ours = 2 * 2048**3 / min(times) / 1e9, run["flops"] / run["train_seconds"] / 1e9
        yield [
            f"A training step, {precision}",
            f"{ceiling:,.0f} GFLOP/s in one large product",
            f"{ours:,.0f} GFLOP/s",
            f"{ours / ceiling:.0%}",
        ]


# Each benchmark, and what it must be given.
BENCHMARKS: dict[str, tuple[Callable[[Given], Iterator[Line]], tuple[str, ...]]] = {
    "nanogpt": (against_nanogpt, ("shakespeare", "nanogpt")),
    "nanogpt-gpu": (against_the_published_loss, ("shakespeare",)),
    "nanogpt-cuda": (against_nanogpt_on_cuda, ("shakespeare", "nanogpt")),
    "trainer": (against_the_stock_trainer, ()),
    "kneser-ney": (against_kneser_ney, ()),
    "kenlm": (against_kenlm, ("wikitext", "kenlm")),
    "harness": (against_the_harness, ("harness",)),
    "ceiling": (against_the_ceiling, ()),
}


def main(*names: str, given: Annotated[Given, cyclopts.Parameter(name="*")] = Given()) -> None:
    """Run the benchmarks named (default: all), and print a Markdown table as its lines come."""
    if unknown := set(names) - set(BENCHMARKS):
        raise SystemExit(f"No benchmark is called {min(unknown)}. They are {', '.join(BENCHMARKS)}.")
    print(Table(["Work", "Peer", "lmlab", "Which is"], [], prose=range(4)).markdown(), end="")
    for name in names or BENCHMARKS:
        benchmark, needs = BENCHMARKS[name]
        missing = [f"--{need}" for need in needs if getattr(given, need) is None]
        with scratch():
            lines: Any = [[name, f"Skipped: needs {' and '.join(missing)}", "", ""]] if missing else benchmark(given)
            for line in lines:
                print(f"| {' | '.join(line)} |", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
