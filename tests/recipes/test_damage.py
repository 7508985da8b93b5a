"""Damaged files, full disks, small containers and other people's machines."""

import os
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import torch
from support import LMLAB, SMALL_FLAGS, documents, saved, small_run, weights
from transformers import Trainer

from lmlab.configs.errors import Interrupted, UserError
from lmlab.recipes.base import memory
from lmlab.recipes.causal import hardware
from lmlab.recipes.count import count
from lmlab.recipes.runs.folder import read_run

STEPS = ["--set", "train.steps=20"]
HARMS = {
    "removed": Path.unlink,
    "emptied": lambda path: path.write_bytes(b""),
    "halved": lambda path: path.write_bytes(path.read_bytes()[: path.stat().st_size // 2]),
    "zeroed": lambda path: path.write_bytes(path.read_bytes()[:-99] + bytes(99)),
}


@pytest.fixture(scope="module")
def unbroken(corpus_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("unbroken") / "run"
    small_run(corpus_file, out=out, push=False, set={"train.steps": 20})
    return out


@pytest.mark.parametrize(
    ("file", "harm", "step"),
    [
        ("checkpoint-15/optimizer.pt", "removed", 10),
        ("checkpoint-15/rng_state.pth", "halved", 10),
        ("checkpoint-15/model.safetensors", "zeroed", 10),
        ("checkpoint-15/progress.json", "emptied", 10),
        ("step-10/model.safetensors", "halved", 0),
    ],
)
def test_training_goes_back_to_the_last_whole_checkpoint(
    file, harm, step, lmlab, corpus_file, unbroken, signal_in_step_15
):
    command = ["pretrain", corpus_file, *SMALL_FLAGS, *STEPS, "--out", "run"]
    signal_in_step_15(signal.SIGINT)
    assert lmlab.run(*command)[0] == 130
    signal_in_step_15(0)
    HARMS[harm](Path("run/checkpoints", file))
    status, _, err = lmlab.run(*command)
    assert (status, f"goes back to step {step}." in err) == (0, True)
    assert weights(Path("run")) == weights(unbroken)


def test_a_damaged_config_does_not_resume_as_another_run(lmlab, corpus_file, signal_in_step_15):
    command = ["pretrain", corpus_file, *SMALL_FLAGS, *STEPS, "--out", "run"]
    signal_in_step_15(signal.SIGINT)
    lmlab.run(*command)
    HARMS["emptied"](Path("run/config.yaml"))
    assert "config.yaml was edited or damaged" in lmlab.error(*command)


def test_a_damaged_model_is_not_reported_or_loaded(lmlab, trained, corpus_file):
    shutil.copytree(trained, "run")
    count(corpus_file, order=2, out="counts")
    for path in Path().glob("*/model/*.safetensors"):
        HARMS["halved"](path)
    assert "is damaged" in lmlab.error("pretrain", "--config", "run/config.yaml", "--out", "run", "--no-push")
    assert "is damaged" in lmlab.error("generate", "counts")


@pytest.mark.parametrize("harm", HARMS)
def test_a_damaged_cache_is_rebuilt(harm, corpus_file, monkeypatch):
    monkeypatch.setenv("LMLAB_CACHE", "cache")
    before = count(corpus_file, order=2, out="first")["test"]
    for path in Path("cache").glob("**/whole/*"):
        HARMS[harm](path)
    assert count(corpus_file, order=2, out="second")["test"] == before


@pytest.mark.parametrize(("limit", "folder"), [(60_000, "cache"), (100_000, "run/checkpoints")])
def test_a_full_disk_gives_one_line_that_names_the_folder(limit, folder, corpus_file, monkeypatch):
    monkeypatch.setenv("LMLAB_CACHE", "cache")
    command = [*LMLAB, "pretrain", corpus_file, *SMALL_FLAGS, "--out", "run"]

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=fill)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False)
    assert f"no room left on the disk of {Path(folder).absolute()}" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("own", "file"),
    [("0::/a/b", "a/memory.max"), ("0::/", "memory.max"), ("4:memory:/a", "memory/a/memory.limit_in_bytes")],
)
def test_memory_is_checked_against_the_containers_limit(own, file, monkeypatch, corpus_file):
    monkeypatch.setattr(memory, "_OWN_GROUPS", Path(saved("cgroup", own)))
    monkeypatch.setattr(memory, "_ALL_GROUPS", Path("groups"))
    saved("groups/a/b/memory.max", "max\n")
    saved(f"groups/{file}", "200000\n")
    for recipe in (count, small_run):
        with pytest.raises(UserError, match="this process may use"):
            recipe(corpus_file)


def test_a_folder_with_a_latin_1_name(lmlab, monkeypatch):
    name = os.fsdecode(b"caf\xe9")
    for number, text in enumerate(documents(40)):
        saved(f"{name}/{name}/{name}{number}.txt", text)
    monkeypatch.setenv("LMLAB_CACHE", str(Path(name, "cache").absolute()))
    monkeypatch.chdir(name)
    for command in (["pretrain", name, *SMALL_FLAGS], ["ngram", name]):
        run = lmlab.json(*command)
        shutil.rmtree("cache")
        assert lmlab.json("score", run["folder"])[0]["nll"] == run["test"]["nll"]


def test_ctrl_c_during_the_last_save_stops_the_run(corpus_file, monkeypatch):
    save = Trainer.save_model

    def interrupted(self, folder, **options):
        if folder.endswith("-12"):
            os.kill(os.getpid(), signal.SIGINT)
        save(self, folder, **options)

    monkeypatch.setattr(Trainer, "save_model", interrupted)
    with pytest.raises(Interrupted, match="step 12 of 12"):
        small_run(corpus_file, out="run")
    assert small_run(corpus_file, out="run")["steps"] == 12


def test_training_goes_on_when_its_reader_has_left(corpus_file):
    command = [*LMLAB, "pretrain", corpus_file, *SMALL_FLAGS, "--out", "run"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.readline()
        process.stdout.close()
    assert read_run(Path("run"))["hub_id"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="stands in for a GPU")
def test_a_gpu_that_torch_cannot_run_on_gives_way_to_the_cpu(lmlab, trained, monkeypatch):
    assert "no cuda device" in lmlab.error("next", trained, "--device", "cuda")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    hardware._working_gpu.cache_clear()
    for command in ("next", "generate", "probe", "score"):
        assert "cannot run on this GPU" not in lmlab.run(command, trained, "--device", "cpu")[2]
    status, _, err = lmlab.run("next", trained)
    assert (status, "Using the CPU: torch" in err) == (0, True)
    assert "cannot run on this GPU" in lmlab.error("next", trained, "--device", "cuda")
