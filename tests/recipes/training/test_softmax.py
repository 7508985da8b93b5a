"""The sampled softmax and sparse embeddings, against the naive dense computation."""

import copy
from pathlib import Path

import numpy as np
import pytest
import torch
from support import documents, random_network, small_run
from transformers import AutoModelForCausalLM

import lmlab as lab
from lmlab.recipes.base.model import IGNORED
from lmlab.recipes.gpt2.embeddings import SparseEmbeddings
from lmlab.recipes.gpt2.objective import Objective
from lmlab.recipes.gpt2.threads import StepThreads
from lmlab.recipes.runs.folder import stored_settings
from lmlab.recipes.training.softmax import TokenSampler

PIECES = [f" {stem}{end}".encode() for stem in ("walk", "talk", "jump", "Jump", "12") for end in "abcdefghij"]


def test_the_sum_is_right_on_average_and_the_batch_is_unchanged():
    random = np.random.default_rng(0)
    counts, weights = 10_000 // np.arange(1, 3001) + 1, random.random(3000)
    inputs, targets = random.integers(3000, size=(2, 4, 16))
    targets[0, 5:] = IGNORED
    sampler, sums = TokenSampler(counts, 400, seed=0), []
    for step in range(400):
        new_inputs, new_targets, tokens, bias = sampler.sample(step, inputs, targets)
        assert len(tokens) == 400
        assert (tokens[new_inputs] == inputs).all()
        assert (np.where(new_targets == IGNORED, IGNORED, tokens[new_targets]) == targets).all()
        sums.append(weights[tokens] @ np.exp(bias))
    assert np.mean(sums) == pytest.approx(weights.sum(), rel=0.005)


def test_a_batch_with_no_repeats_still_gets_a_sample():
    ids = np.arange(300).reshape(10, 30)
    assert len(TokenSampler(np.ones(5000, int), 280, seed=0).sample(0, ids, ids)[2]) == 300 + 128


def test_loss_and_gradient_equal_the_stock_models_over_the_same_tokens():
    network, tokens, bias = random_network(), torch.tensor([3, 40, 7, 9, 21, 21]), torch.tensor([0, 0, 0, 0, 1.5, 1.5])
    inputs, targets = torch.randint(4, (2, 3, 16))
    stock = copy.deepcopy(network)
    logits = stock(tokens[inputs]).logits[..., tokens] + bias
    expected = torch.nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten())
    expected.backward()
    sparse = SparseEmbeddings(network.transformer.wte.weight, PIECES, 8)
    found = Objective(network.transformer, torch.float32, 0, StepThreads(), sparse)(
        inputs, targets, 1 / 48, tokens, bias
    )
    found["loss"].backward()
    assert found["loss"].item() == pytest.approx(expected.item(), rel=1e-5)
    gradient = torch.zeros(50, 32).index_add(0, tokens, sparse.in_use.grad[:6])
    assert torch.allclose(gradient, stock.transformer.wte.weight.grad, atol=1e-6)


def test_sparse_steps_equal_dense_rmsprop():
    torch.manual_seed(0)
    sparse = SparseEmbeddings(torch.randn(50, 8), PIECES, 6)
    table, squares = sparse.table.clone(), torch.zeros(len(sparse.table))
    membership = torch.nn.functional.one_hot(sparse.parts, len(table)).sum(dim=1).float()
    for step in range(1, 41):
        tokens, gradient = torch.randint(50, (6,)), torch.randn(6, 8)
        assert torch.allclose(sparse.use(tokens), (membership @ table)[tokens], atol=1e-4)
        sparse.step(gradient, lr=0.01, weight_decay=0.5)
        dense = membership[tokens].T @ gradient
        squares = 0.998 * squares + 0.002 * dense.square().mean(dim=1)
        table -= 0.01 * (sparse.rates / ((squares / (1 - 0.998**step)).sqrt() + 1e-10))[:, None] * dense
        table *= 0.995**32 if step == 32 else 1


def test_the_saved_model_is_stock_counts_its_flops_and_scores_as_the_full_softmax_does(corpus_file):
    sampled, full = (
        small_run(corpus_file, tokenizer="bpe:900", push=False, set={"train.steps": 100, "train.softmax_tokens": size})
        for size in (256, 900)
    )
    assert sampled.test.nll == pytest.approx(full.test.nll, rel=0.01)
    assert full.flops - sampled.flops == 6 * 32 * (full.tokenizer_stats.vocabulary - 256) * sampled.tokens_seen
    network = AutoModelForCausalLM.from_pretrained(f"{sampled.folder}/model")
    assert network.lm_head.weight is network.transformer.wte.weight
    assert lab.score(sampled)[0].nll == pytest.approx(sampled.test.nll)


def test_a_model_is_continued_on_other_text_by_the_plain_step(trained):
    run = small_run([text.upper() for text in documents()], init_from=trained, push=False)
    assert [stored_settings(Path(each, "config.yaml")).train.softmax_tokens for each in (trained, run)] == [400, 0]
