"""lmlab against its peers, in turn on one machine: `make bench`."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Annotated

import cyclopts
from cyclopts.types import ResolvedExistingPath

from lmlab.recipes.intake import read_corpus
from lmlab.recipes.report.table import Table
from lmlab.recipes.training.budget import LADDER

from . import peers, steps
from .harness import Line, Measured, measure, scratch

NANOGPT_TRAIN_CHARACTERS = 1_003_854
_AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
Existing = ResolvedExistingPath | None


@dataclass(frozen=True)
class Given:
    repeats: int = 3
    slow_repeats: int = 3
    """Of a run that takes a minute or more."""
    avx2: bool = False
    """Cap torch, MKL and oneDNN at AVX2, for both sides."""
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
    earlier: Path | None = None
    """The absolute path of a Python that has lmlab 0.2.0."""
    flops: float | None = None
    """The budget to race 0.2.0 or the stock Trainer with, in place of a search on validation."""


def cold(*arguments: object) -> Measured:
    """With an empty cache and a new run folder, as a first run has."""
    for folder in (os.environ["LMLAB_CACHE"], os.environ["LMLAB_HUB"], "runs"):
        shutil.rmtree(folder, ignore_errors=True)
    return measure(*arguments)


def _pretrain(seeds: int, *flags: object, device: str = "cpu") -> list[Measured]:
    return [cold("pretrain", "--device", device, "--seed", seed, *flags) for seed in range(seeds)]


def _loss(run: Measured) -> float:
    """In nats for each character."""
    return float(run.result["test"]["nll"] / run.result["test"]["characters"])


def _bits(run: Measured) -> float:
    return float(run.result["test"]["bits_per_byte"])


def _train_seconds(runs: Sequence[Measured]) -> float:
    return float(median(run.result["train_seconds"] for run in runs))


def _found(runs: Sequence[Measured], figure: Callable[[Measured], float]) -> str:
    whole = median(run.seconds for run in runs)
    return f"{max(map(figure, runs)):.3f} at worst, in {_train_seconds(runs):.1f} s ({whole:.0f} s whole)"


def _race_to(
    work: str, theirs: Sequence[peers.Outcome], ours: Sequence[Measured], figure: Callable[[Measured], float]
) -> Line:
    training, whole = median(run.train_seconds for run in theirs), median(run.seconds for run in theirs)
    peer = f"{median(run.figure for run in theirs):.3f} in {training:.0f} s ({whole:.0f} s whole)"
    ratios = f"{training / _train_seconds(ours):.1f}× ({whole / median(run.seconds for run in ours):.1f}× whole)"
    return [work, peer, _found(ours, figure), ratios]


def _shakespeare(path: Path, is_rehearsal: bool = False) -> tuple[str, str]:
    """Write nanoGPT's split to a folder. Its validation text is our test.txt. A rehearsal splits its training text."""
    text = path.read_text(encoding="utf-8")[: NANOGPT_TRAIN_CHARACTERS if is_rehearsal else None]
    parts = text[: len(text) * 9 // 10], text[len(text) * 9 // 10 :]
    Path("shakespeare").mkdir(exist_ok=True)
    for name, part in zip(("train.txt", "test.txt"), parts, strict=True):
        Path("shakespeare", name).write_text(part, encoding="utf-8")
    return parts


def _least_budget(least: float, suffices: Callable[[float], bool]) -> float:
    return next(flops for flops in LADDER if flops >= least and suffices(flops))


def rehearse_nanogpt(given: Given) -> Iterator[Line]:
    """The budget that `shakespeare-sprint` needs, with no look at the text that the race is scored on."""
    assert given.shakespeare and given.nanogpt
    goal = peers.nanogpt(given.nanogpt, *_shakespeare(given.shakespeare, is_rehearsal=True), "cpu").figure
    sprint = ("shakespeare", "--config", "shakespeare-sprint", "--flops")
    goal -= 0.05  # seeds differ by about this much
    flops = _least_budget(2e11, lambda flops: all(_loss(r) <= goal for r in _pretrain(given.repeats, *sprint, flops)))
    yield ["A rehearsal on nanoGPT's training text", f"{goal:.3f}", f"reaches it with {flops:g} FLOPs", ""]


def against_nanogpt(given: Given, preset: str = "shakespeare-sprint", device: str = "cpu") -> Iterator[Line]:
    assert given.shakespeare and given.nanogpt
    theirs = [peers.nanogpt(given.nanogpt, *_shakespeare(given.shakespeare), device) for _ in range(given.slow_repeats)]
    ours = _pretrain(given.repeats, "shakespeare", "--config", preset, device=device)
    yield _race_to(f"To nanoGPT's {device.upper()} loss", theirs, ours, _loss)


def against_nanogpt_on_cuda(given: Given) -> Iterator[Line]:
    import torch

    if torch.cuda.is_available():
        yield from against_nanogpt(given, "shakespeare-gpu", "cuda")


def against_the_published_loss(given: Given) -> Iterator[Line]:
    assert given.shakespeare
    _shakespeare(given.shakespeare)
    peer = "1.4697 in about 180 s on an A100 (published)"
    for preset, repeats in (("shakespeare", given.repeats), ("shakespeare-minute", given.slow_repeats)):
        ours = _pretrain(repeats, "shakespeare", "--config", preset)
        yield [f"To nanoGPT's GPU loss, {ours[0].result['tokenizer']}", peer, _found(ours, _loss), ""]


def _validation_bits(model: object) -> float:
    return float(measure("score", model, "--corpus", "sotu", "--split", "validation").result[0]["bits_per_byte"])


def _to_the_score_of(given: Given, model: Path, least: float) -> list[Measured]:
    goal = _validation_bits(model)

    def suffices(flops: float) -> bool:
        return _validation_bits(_pretrain(1, "--flops", flops)[0].result["folder"]) <= goal

    return _pretrain(given.repeats, "--flops", given.flops or _least_budget(least, suffices))


def against_the_earlier_release(given: Given) -> Iterator[Line]:
    assert given.earlier
    theirs = [peers.earlier_release(given.earlier, seed) for seed in range(given.slow_repeats)]
    ours = _to_the_score_of(given, theirs[0][0], 6e12)
    work = f"To 0.2.0's default result, with {ours[0].result['flops']:.2g} FLOPs"
    yield _race_to(work, [outcome for _, outcome in theirs], ours, _bits)


def against_the_stock_trainer(given: Given) -> Iterator[Line]:
    bf16 = max((False, True), key=lambda bf16: peers.stock_trainer(1e-3, bf16, 3, 0)[1].figure)
    first_seed = {lr: peers.stock_trainer(lr, bf16, 240, 0) for lr in (5e-4, 1e-3, 2e-3)}
    lr = min(first_seed, key=lambda lr: _validation_bits(first_seed[lr][0]))
    runs = [first_seed[lr], *(peers.stock_trainer(lr, bf16, 240, seed) for seed in range(1, given.slow_repeats))]
    theirs = [
        replace(run, figure=measure("score", model, "--corpus", "sotu", "--split", "test").result[0]["bits_per_byte"])
        for model, run in runs
    ]
    yield _race_to(f"To the stock Trainer at a rate of {lr}", theirs, _to_the_score_of(given, runs[0][0], 5e10), _bits)


def the_default_run(given: Given) -> Iterator[Line]:
    runs = _pretrain(given.slow_repeats)
    first, peak = runs[0].result, max(run.peak_bytes for run in runs)
    peer = f"Kneser-Ney: {first['baselines']['ngram']['bits_per_byte']:.3f}"
    yield ["`make pretrain`", peer, _found(runs, _bits), f"{first['flops']:.2g} FLOPs, {peak / 1e9:.1f} GB"]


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


# Each benchmark, and what it must be given.
BENCHMARKS: dict[str, tuple[Callable[[Given], Iterator[Line]], tuple[str, ...]]] = {
    "default": (the_default_run, ()),
    "earlier": (against_the_earlier_release, ("earlier",)),
    "rehearsal": (rehearse_nanogpt, ("shakespeare", "nanogpt")),
    "nanogpt": (against_nanogpt, ("shakespeare", "nanogpt")),
    "nanogpt-gpu": (against_the_published_loss, ("shakespeare",)),
    "nanogpt-cuda": (against_nanogpt_on_cuda, ("shakespeare", "nanogpt")),
    "trainer": (against_the_stock_trainer, ()),
    "kenlm": (against_kenlm, ("wikitext", "kenlm")),
    "harness": (against_the_harness, ("harness",)),
    "step": (lambda _: steps.time_steps(), ()),
    "softmax": (lambda given: steps.cost_of_sampling(given.repeats), ()),
}


def main(*names: str, given: Annotated[Given, cyclopts.Parameter(name="*")] = Given()) -> None:
    """Run the benchmarks named (default: all), and print a Markdown table as its lines come."""
    if unknown := set(names) - set(BENCHMARKS):
        raise SystemExit(f"No benchmark is called {min(unknown)}. They are {', '.join(BENCHMARKS)}.")
    os.environ.update(_AVX2 if given.avx2 else {})
    print(Table(["Work", "Peer", "lmlab", "Which is"], [], prose=range(4)).markdown(), end="")
    for name in names or BENCHMARKS:
        benchmark, needs = BENCHMARKS[name]
        missing = [f"--{need}" for need in needs if getattr(given, need) is None]
        with scratch():
            lines: Iterable[Line] = (
                [[name, f"Skipped: needs {' and '.join(missing)}", "", ""]] if missing else benchmark(given)
            )
            for line in lines:
                print(f"| {' | '.join(line)} |", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
