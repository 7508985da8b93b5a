"""The CUDA path against the CPU's. These are skipped where there is no GPU."""

import signal
from pathlib import Path

import pytest
import torch
from support import random_network, small_run

from lmlab.configs.errors import Interrupted
from lmlab.recipes.causal.model import load_causal
from lmlab.recipes.corpus.examples import Example
from lmlab.recipes.gpt2 import objective
from lmlab.recipes.gpt2.threads import StepThreads
from lmlab.recipes.intake import read_corpus
from lmlab.recipes.scoring.score import score_examples

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
ON_GPU = {"train.device": "auto", "train.steps": 24, "train.softmax_tokens": 0}


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bf16", 5e-3)])
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"train.softmax_tokens": 300},
        {"train.accumulation": 3},
        {"train.packing": "pad", "model.context_tokens": 110},
    ],
)
def test_training_ends_where_the_cpus_does(precision, tolerance, changes, corpus_file):
    cpu = small_run(corpus_file, set=ON_GPU | changes | {"train.device": "cpu", "train.precision": "float32"})
    gpu = small_run(corpus_file, set=ON_GPU | changes | {"train.precision": precision})
    assert gpu["hardware"] == f"CUDA, {precision}"
    assert gpu["test"]["nll"] == pytest.approx(cpu["test"]["nll"], rel=tolerance)


def test_scores_equal_the_cpus(trained, corpus_file):
    examples = [Example("", "", text, True) for text in read_corpus(corpus_file).texts("test")]
    cpu, gpu = (
        score_examples(load_causal(trained / "model", torch.device(name)), examples, None).columns["nll"]
        for name in ("cpu", "cuda")
    )
    assert gpu == pytest.approx(cpu, rel=1e-5)


def test_each_replay_drops_other_values():
    module = objective.Objective(random_network().transformer.cuda(), torch.float32, 0.5, StepThreads())
    inputs, targets = torch.randint(50, (2, 5, 16))
    assert len({module(inputs, targets, 1)["loss"].item() for _ in range(3)}) == 3


def test_a_resumed_run_ends_as_an_unbroken_one(corpus_file, signal_in_step_15):
    settings = ON_GPU | {"train.dropout": 0.2, "train.precision": "float32"}
    unbroken = small_run(corpus_file, out="unbroken", set=settings)
    signal_in_step_15(signal.SIGINT)
    with pytest.raises(Interrupted):
        small_run(corpus_file, out="run", set=settings)
    assert Path("run/checkpoints/checkpoint-15").is_dir()
    resumed = small_run(corpus_file, out="run", set=settings)
    assert resumed["test"]["nll"] == pytest.approx(unbroken["test"]["nll"], rel=1e-6)
