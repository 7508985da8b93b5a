"""Runs that are stopped, killed, shared or spread over processes."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import safetensors.torch
from support import SMALL_FLAGS, small_run, weights

from lmlab.configs.errors import Interrupted, UserError
from lmlab.recipes.pretrain import pretrain
from lmlab.recipes.runs.folder import open_run, read_run
from lmlab.recipes.training import checkpoints

LONGER = {"train.steps": 24, "train.dropout": 0.1, "train.accumulation": 2}
# Dies as `kill -9` would, with the second checkpoint's optimizer state half written.
KILLED_DURING_A_SAVE = """
import os, signal, sys, torch
from lmlab.scripts.cli import run
save = torch.save
def dying_save(value, path):
    if "checkpoint-12" in str(path) and "optimizer" in str(path):
        open(path, "wb").write(b"PK")
        os.kill(os.getpid(), signal.SIGKILL)
    save(value, path)
torch.save = dying_save
run(sys.argv[1:])
"""


@pytest.fixture(scope="module")
def unbroken(corpus_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken") / "run"
    small_run(corpus_file, out=out, push=False, set=LONGER)
    return out


def assert_same_run(folder, unbroken):
    assert weights(folder) == weights(unbroken)
    ours, theirs = (read_run(each) for each in (folder, unbroken))
    assert [c["validation_nll"] for c in ours["checks"]] == [c["validation_nll"] for c in theirs["checks"]]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_at_the_end_of_the_step_and_the_run_resumes_bit_for_bit(
    number, corpus_file, unbroken, signal_in_step_15
):
    signal_in_step_15(number)
    with pytest.raises(Interrupted, match="saved at step 15 of 24"):
        small_run(corpus_file, out="run", set=LONGER)
    assert [path.name for path in Path("run/checkpoints").glob("checkpoint-*")] == ["checkpoint-15"]
    small_run(corpus_file, out="run", set=LONGER)
    assert_same_run(Path("run"), unbroken)


def test_a_kill_during_a_save_resumes_bit_for_bit(corpus_file, unbroken):
    flags = [*SMALL_FLAGS, *(word for key, value in LONGER.items() for word in ("--set", f"{key}={value}"))]
    command = [sys.executable, "-c", KILLED_DURING_A_SAVE, "pretrain", "--corpus", corpus_file, "--out", "run", *flags]
    assert subprocess.run(command, capture_output=True).returncode == -signal.SIGKILL
    assert checkpoints.Checkpoints(Path("run/checkpoints")).latest()["step"] == 10
    small_run(corpus_file, out="run", set=LONGER)
    assert_same_run(Path("run"), unbroken)


def test_a_crash_after_the_last_step_takes_no_further_step(corpus_file, unbroken, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("lmlab.recipes.stages.lifecycle.write_run_report", lambda *_: 1 / 0)
        small_run(corpus_file, out="run", set=LONGER)
    pretrain(config="run/config.yaml", out="run")
    assert_same_run(Path("run"), unbroken)
    assert small_run(corpus_file, out="run", set=LONGER)["steps"] == 24


def test_two_processes_cannot_share_a_run_folder(corpus_file):
    with open_run(Path("run"), {}, {}), pytest.raises(UserError, match="Another process is using run"):
        small_run(corpus_file, out="run")


def test_two_processes_equal_one_at_the_same_global_batch(corpus_file, lmlab):
    flags = ["pretrain", "--corpus", str(corpus_file), *SMALL_FLAGS, "--set", "train.precision=float32"]
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
    done = subprocess.run(
        [*launcher, "-m", "lmlab.scripts", *flags, "--out", "two"],
        capture_output=True,
        text=True,
        env=os.environ | loopback,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert (done.stdout.count("Report:"), done.stderr.count("Expect about")) == (1, 1)
    one, two = lmlab.json(*flags, "--out", "one"), read_run(Path("two"))
    assert two["hub_id"]
    assert (two["test"]["tokens"], two["test"]["nll"]) == (
        one["test"]["tokens"],
        pytest.approx(one["test"]["nll"], rel=1e-4),
    )
    ours, theirs = (safetensors.torch.load(weights(Path(name))) for name in ("one", "two"))
    # The keys' bias has no gradient but rounding error, which AdamW turns into full steps.
    assert max((ours[name] - theirs[name]).abs().max() for name in ours if "c_attn.bias" not in name) < 1e-3
