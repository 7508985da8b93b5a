"""The training step and its parts, timed in this process. torch is imported late, so that a cap on it holds."""

import timeit
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from lmlab.configs.load import load_settings
from lmlab.recipes.intake import load_data

from .harness import Line
from .scale import write_text

if TYPE_CHECKING:
    from lmlab.recipes.training.job import Job


def _job(options: dict[str, object]) -> "Job":
    from lmlab.recipes.training.job import Job

    settings = load_settings("default", {"device": "cpu", "reference": "byte"} | options)
    return Job.planned(settings, load_data(settings), None, None)


def _least_seconds(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=20))


def _times(work: str, theirs: float, ours: float) -> Line:
    return [work, f"{theirs * 1000:.1f} ms", f"{ours * 1000:.1f} ms", f"{ours / theirs:.2f} of the time"]


def time_steps() -> Iterator[Line]:
    import torch

    from lmlab.recipes.gpt2.loss import summed_nll
    from lmlab.recipes.gpt2.matmul import matmul

    write_text(Path("text.txt"), 8, 500)
    small, large = (_job({"corpus.source": "text.txt", "tokenizer": f"bpe:{n}", "flops": 8e12}) for n in (4096, 50_000))
    yield _times("A step at 4,096 tokens, then at 50,000", small.seconds_per_step(), large.seconds_per_step())

    dtype, job = small.hardware.dtype, _job({"flops": 5e13})
    square = torch.randn(2048, 2048, dtype=dtype)
    ceiling = 2 * 2048**3 / _least_seconds(lambda: matmul(square, square)) / 1e9
    for each in (small, job):
        shape, ours = each.plan.shape, each.plan.flops_per_step / each.seconds_per_step() / 1e9
        figures = [f"{ceiling:.0f} GFLOP/s in one large product", f"{ours:.0f} GFLOP/s", f"{ours / ceiling:.0%}"]
        yield [f"A step of {shape.layers} × {shape.width}", *figures]

    hidden, targets = torch.randn(2048, 192, dtype=dtype, requires_grad=True), torch.randint(1792, (2048,))
    weights, stock = (torch.randn(1792, 192) / 20).requires_grad_(), torch.nn.functional.linear_cross_entropy
    theirs = min(
        _least_seconds(lambda options=options: stock(hidden, weights.to(dtype), targets, options=options).backward())  # type: ignore[misc]
        for options in (None, torch.nn.LinearCrossEntropyOptions())
    )
    fused = _least_seconds(lambda: summed_nll(hidden, weights, targets).backward())
    yield _times("torch's linear_cross_entropy", theirs, fused)
    yield _against_torchs_muon(job)


def _against_torchs_muon(job: "Job") -> Line:
    import torch

    from lmlab.recipes.gpt2.objective import Objective
    from lmlab.recipes.gpt2.threads import step_threads
    from lmlab.recipes.training.optimizer import MuonWithAdamW

    def seconds(optimizer: torch.optim.Optimizer) -> float:
        def step() -> None:
            for weight, gradient in zip(matrices, gradients, strict=True):
                weight.grad = gradient.clone()
            optimizer.step()

        return _least_seconds(step)

    with step_threads(job.hardware.device, most=2) as threads:
        objective = Objective(job.starting_network().transformer, job.hardware.dtype, 0, threads)
        matrices = objective.weight_groups()[0]
        gradients = [torch.randn_like(weight) for weight in matrices]
        ours = seconds(MuonWithAdamW(objective, job.plan.settings.train, job.hardware.dtype, threads))
    return _times("torch.optim.Muon, at our four iterations", seconds(torch.optim.Muon(matrices, ns_steps=4)), ours)


def cost_of_sampling(seeds: int) -> Iterator[Line]:
    """On sotu's validation split, at equal steps."""
    from .sizing import bits_per_byte

    for size in (4096, 32_768):
        options: dict[str, object] = {"tokenizer": f"bpe:{size}", "steps": 700, "train.flops": 1.6e12}
        full, sampled = (
            fmean(bits_per_byte(_job(options | {"seed": n, "train.softmax_tokens": tokens}).plan) for n in range(seeds))
            for tokens in (size, None)
        )
        yield [f"The full softmax at {size:,} tokens", f"{full:.4f}", f"{sampled:.4f}", f"{sampled / full - 1:+.2%}"]
