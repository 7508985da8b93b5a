import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from support import SMALL, SMALL_FLAGS

from lmlab.configs.schema import Settings
from lmlab.recipes.compare import compare
from lmlab.recipes.runs.folder import read_comparison
from lmlab.recipes.training.workers import Workers

CHANGES = {"train.steps": 40, "train.precision": "float32", "train.dropout": 0.1}


def test_workers_and_ranks_give_one_processs_table(corpus_file):
    def table(result):
        return [figure for row in result.rows for figure in (row.test.nll, *row.interval, row.gap.share)]

    one, two = (
        compare(
            corpus_file, tokenizers="char,bpe:300", budgets=1, workers=n, config="tiny", set=SMALL | CHANGES, out=str(n)
        )
        for n in (1, 2)
    )
    assert table(two) == pytest.approx(table(one), rel=1e-3)

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    flags = [*SMALL_FLAGS, *(word for key, value in CHANGES.items() for word in ("--set", f"{key}={value}"))]
    command = ["-m", "lmlab.scripts", "compare", corpus_file, "--tokenizers=char,bpe:300", "--budgets=1", *flags]
    done = subprocess.run(
        [*launcher, f"--master-port={port}", *command, "--out=ranks"], capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    assert (done.stdout.count("Report:"), done.stderr.count("Read 1 file"), "2 at a time" in done.stderr) == (
        1,
        1,
        True,
    )
    assert table(read_comparison(Path("ranks"))) == pytest.approx(table(one), rel=1e-3)


def test_a_killed_worker_takes_no_other_with_it():
    def work(name):
        with Path(name).open("a") as file:
            file.write("x")
        if name == "killed" and Path(name).read_text() == "x":
            while not Path("other").exists():
                time.sleep(0.01)
            os.kill(os.getpid(), signal.SIGKILL)
        while name == "other" and (not Path("killed").exists() or Path("killed").read_text() != "xx"):
            time.sleep(0.01)
        return Path(name).read_text()

    with Workers(2, 2, Settings()) as workers:
        assert workers.map(work, ["killed", "other"]) == ["xx", "x"]


def test_a_worker_that_is_always_killed_gives_a_clear_error():
    with Workers(2, 2, Settings()) as workers, pytest.raises(ValueError, match="--workers 1"):
        workers.map(os._exit, [1])
