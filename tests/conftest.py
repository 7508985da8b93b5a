import json
import os
import tempfile
from pathlib import Path

import pytest
from support import documents, small_run, write_jsonl

# Set before any Hugging Face library is imported: no test touches the network or the user's own folders.
_HOME = tempfile.TemporaryDirectory()
os.environ.update(
    HF_HOME=f"{_HOME.name}/hf",
    HF_HUB_OFFLINE="1",
    LMLAB_CACHE=f"{_HOME.name}/cache",
    LMLAB_DATA=f"{_HOME.name}/data",
    LMLAB_HUB=f"{_HOME.name}/hub",
    OMP_NUM_THREADS="2",
    COLUMNS="120",
)
os.environ.pop("HF_HUB_CACHE", None)


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LMLAB_HUB", str(tmp_path / "hub"))


@pytest.fixture(scope="session")
def corpus_file(tmp_path_factory):
    return write_jsonl(tmp_path_factory.mktemp("text") / "prose.jsonl", documents())


@pytest.fixture(scope="session")
def trained(tmp_path_factory, corpus_file):
    """The folder of one finished run, not to be changed."""
    out = tmp_path_factory.mktemp("trained") / "run"
    small_run(corpus_file, tokenizer="bpe:400", out=out, push=False, set={"train.steps": 60})
    return Path(out)


@pytest.fixture
def signal_in_step_15(monkeypatch):
    from lmlab.recipes.training.monitor import Monitor

    def arm(number):
        def on_step_begin(self, args, state, control, **_):
            if state.global_step == 14:
                os.kill(os.getpid(), number)

        monkeypatch.setattr(Monitor, "on_step_begin", on_step_begin)

    return arm


class Command:
    def __init__(self, capsys):
        self._capsys = capsys

    def run(self, *arguments):
        from lmlab.scripts.cli import run

        self._capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return status, *self._capsys.readouterr()

    def __call__(self, *arguments):
        status, out, err = self.run(*arguments)
        assert status == 0, err
        return out

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def error(self, *arguments):
        status, out, err = self.run(*arguments)
        assert status != 0
        assert not out
        return err[err.index("Error: ") :]


@pytest.fixture
def lmlab(capsys):
    return Command(capsys)
