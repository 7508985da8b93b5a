"""The tuned path against the stock forward pass."""

import copy
import weakref

import pytest
import torch
from support import SMALL, random_network, small_run
from transformers import TrainerCallback

from lmlab.configs.load import load_settings
from lmlab.recipes.gpt2 import foreach, forward, loss, matmul
from lmlab.recipes.gpt2.objective import Objective
from lmlab.recipes.gpt2.shape import Shape
from lmlab.recipes.gpt2.threads import StepThreads
from lmlab.recipes.intake import load_data
from lmlab.recipes.training.checkpoints import Checkpoints
from lmlab.recipes.training.job import Job
from lmlab.recipes.training.optimizer import MuonWithAdamW, learning_rate_factor, orthogonalize
from lmlab.recipes.training.plan import draft_plan
from lmlab.recipes.training.rows import IGNORED, batch


@pytest.fixture(params=[1, 2, 4])
def threads(request):
    """With more than one, each step is computed in parts."""
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


def gradients(module):
    return torch.cat([weight.grad.flatten() for weight in module.parameters()])


def stock_loss_and_gradients(network, inputs, targets):
    network = copy.deepcopy(network)
    value = torch.nn.functional.cross_entropy(network(inputs).logits.flatten(0, 1), targets.flatten())
    value.backward()
    return value.item(), gradients(network)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 3e-2)])
@pytest.mark.parametrize("plain_attention_up_to", [0, 999])
def test_loss_and_gradients_equal_the_stock_models(dtype, tolerance, plain_attention_up_to, monkeypatch):
    monkeypatch.setattr(loss, "chunk_length", lambda _: 7)
    monkeypatch.setattr(matmul, "_FEWEST_ROWS", 5)
    monkeypatch.setattr(matmul, "onednn_is_faster", lambda: torch.backends.mkldnn.is_available())
    monkeypatch.setitem(forward._LONGEST_PLAIN_ATTENTION, dtype, plain_attention_up_to)
    network = random_network()
    inputs, targets = torch.randint(50, (2, 5, 16))
    targets[0, 3:] = IGNORED
    expected, expected_gradients = stock_loss_and_gradients(network, inputs, targets)
    found = Objective(network.transformer, dtype, 0.0, StepThreads())(inputs, targets, 1 / 67)["loss"]
    found.backward()
    assert found.item() == pytest.approx(expected, rel=tolerance)
    assert (gradients(network) - expected_gradients).norm() < tolerance * expected_gradients.norm()


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("accumulation", [1, 3])
def test_trainer_accumulates_to_the_stock_gradient_over_uneven_parts(accumulation, corpus_file, tmp_path, monkeypatch):
    changes = {
        "train.accumulation": accumulation,
        "train.packing": "pad",
        "train.precision": "float32",
        "train.dropout": 0,
        "train.softmax_tokens": 0,
    }
    changes |= {"model.context_tokens": 160, "tokenizer": "bpe:400", "corpus.source": corpus_file}
    settings = load_settings("tiny", SMALL | changes)
    plan = draft_plan(settings, load_data(settings)).with_steps(1)
    network, seen = random_network(400, 160), []

    def record(self, args, state, control, model, **_):
        seen.append(gradients(model))

    monkeypatch.setattr(TrainerCallback, "on_pre_optimizer_step", record)
    progress = Job(plan, network).train(Checkpoints(tmp_path))
    inputs, targets = map(torch.from_numpy, batch(plan.rows, 0, plan.settings.train.batch_rows))
    assert len(set((targets != IGNORED).sum(dim=1).tolist())) > 1
    expected, expected_gradients = stock_loss_and_gradients(network, inputs, targets)
    clipped = expected_gradients / expected_gradients.norm().clamp(min=1)
    assert progress["checks"][-1]["loss"] == pytest.approx(expected, rel=1e-5)
    assert (seen[0] - clipped).norm() < 1e-4 * clipped.norm()


def test_a_launchers_mixed_precision_changes_nothing():
    module, (inputs, targets) = (
        Objective(random_network().transformer, torch.float32, 0, StepThreads()),
        torch.randint(50, (2, 2, 16)),
    )
    with torch.autocast("cpu", torch.bfloat16):
        mixed = module(inputs, targets, 1)["loss"]
    assert mixed == module(inputs, targets, 1)["loss"]


def test_a_closed_objective_is_freed_without_the_garbage_collector():
    module = Objective(random_network().transformer, torch.float32, 0, StepThreads())
    module.graphed.close()
    left = weakref.ref(module)
    del module
    assert left() is None


def test_dropout_drops_its_share_and_keeps_the_mean():
    torch.manual_seed(0)
    dropped = forward._drop(torch.ones(999, 501), 0.25)
    assert (dropped == 0).float().mean().item() == pytest.approx(0.25, abs=0.003)
    assert dropped.mean().item() == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
def test_muons_update_is_close_to_the_exact_orthogonal_factor(shape):
    torch.manual_seed(0)
    matrices = torch.randn(3, *shape)
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    singular_values = torch.diagonal(left.mT @ orthogonalize(matrices) @ right.mT, dim1=1, dim2=2)
    assert singular_values.min() > 0.35
    assert singular_values.max() < 1.6


@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
def test_one_schedule_drives_every_weight(optimizer):
    network = random_network()
    rates = {
        "train.lr": 0.01,
        "train.embedding_lr": 0.01,
        "train.weight_decay": 0,
        "train.embedding_weight_decay": 0,
        "train.optimizer": optimizer,
    }
    objective = Objective(network.transformer, torch.float32, 0, StepThreads())
    stepper = MuonWithAdamW(objective, load_settings("tiny", rates).train, torch.float32, StepThreads())
    schedule = torch.optim.lr_scheduler.LambdaLR(stepper, lambda step: 1 - step)
    for moves in (True, False):
        before = copy.deepcopy(network)
        for weight in network.parameters():
            weight.grad = torch.randn_like(weight)
        stepper.step()
        schedule.step()
        assert {not torch.equal(*pair) for pair in zip(before.parameters(), network.parameters(), strict=True)} == {
            moves
        }


def test_the_schedule():
    assert [learning_rate_factor(step, 100) for step in (0, 9, 30, 65)] == pytest.approx([0.1, 1, 1, 0.5])


def test_size_agrees_with_torchs_own_counts():
    from torch.utils.flop_counter import FlopCounterMode

    network = random_network()
    network.set_attn_implementation("eager")
    size = Shape(layers=2, heads=2, width=32, context_tokens=16, vocabulary=50)
    with FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, 16, dtype=torch.long)).logits.sum().backward()
    assert (size.parameters, 16 * size.flops_per_token) == (network.num_parameters(), counter.get_total_flops())


def test_training_ends_the_same_without_torchs_private_names(corpus_file, monkeypatch):
    settings = {"train.precision": "float32"}
    fused = small_run(corpus_file, out="fused", set=settings, push=False)
    monkeypatch.setattr(foreach, "torch", object())
    monkeypatch.setattr(matmul, "onednn_is_faster", lambda: False)
    plain = small_run(corpus_file, out="plain", set=settings, push=False)
    assert plain.test.nll == pytest.approx(fused.test.nll, rel=1e-5)
