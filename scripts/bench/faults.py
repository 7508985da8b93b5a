"""Kill lmlab, damage its files and fill its disk, and check that nothing is lost: `make faults`."""

import json
import random
import shutil
import time
from pathlib import Path
from subprocess import Popen

import cyclopts
import psutil

from lmlab.recipes.hub.store import Hub, verify
from lmlab.recipes.training.checkpoints import Checkpoints
from lmlab.tokenizer.spec import Spec
from lmlab.tokenizer.train import train_tokenizer

from .harness import measure, scratch, start, wait_for

# Checks every few steps, so that many kills fall in the middle of a save.
_TRAINING = (
    "pretrain",
    "--config",
    "tiny",
    "--corpus",
    "text.jsonl",
    "--steps",
    300,
    "--set",
    "train.checks=100",
    "--set",
    "train.dropout=0.1",
)
_REPO = "lab/faults"


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {otherwise}")


def kill_after_a_write(process: "Popen[str]", folder: Path, within_seconds: float) -> str:
    """Kill at a random moment after `folder` next changes. Returns what the process had printed."""

    def changed_at() -> int | None:
        return folder.stat().st_mtime_ns if folder.exists() else None

    before = changed_at()
    while process.poll() is None and changed_at() == before:
        time.sleep(0.001)
    time.sleep(random.uniform(0, within_seconds))
    process.kill()
    return process.communicate()[0]


def kill_training(kills: int) -> None:
    measure(*_TRAINING, "--out", "unbroken")
    checkpoints, steps = Checkpoints(Path("broken", "checkpoints")), []
    for _ in range(kills):
        process = start(*_TRAINING, "--out", "broken")
        require(wait_for(process, "Expect about"), "a killed run did not start again")
        kill_after_a_write(process, checkpoints.folder, within_seconds=0.4)
        steps.append(checkpoints.latest().step)
    require(steps == sorted(steps) and steps[-1], f"the whole checkpoints were at steps {steps}")
    _require_unbroken_weights("broken")
    print(f"{kills} kills during training, resumed from steps {steps}: the weights equal the unbroken run's.")


def _require_unbroken_weights(run: str) -> None:
    measure(*_TRAINING, "--out", run)
    first, second = (Path(name, "model", "model.safetensors").read_bytes() for name in ("unbroken", run))
    require(first == second, "the weights differ from the unbroken run's")


def _damage(path: Path) -> None:
    """Remove it, cut it short, or turn its end to zeros."""
    kept = path.read_bytes()[: random.randrange(path.stat().st_size or 1)]
    content = random.choice([None, kept, kept.ljust(path.stat().st_size, b"\0")])
    path.unlink()
    if content is not None:
        path.write_bytes(content)


def damage_files(rounds: int) -> None:
    checkpoints = Checkpoints(Path("damaged", "checkpoints"))
    for _ in range(rounds):
        process = start(*_TRAINING, "--out", "damaged")
        require(wait_for(process, "Expect about"), "a run with damaged files did not start again")
        kill_after_a_write(process, checkpoints.folder, within_seconds=0.6)
        for files in ([*checkpoints.folder.glob("checkpoint-*/*")], [*Path("cache").glob("*/*/*/whole/*")]):
            for path in random.sample(files, min(len(files), 1)):
                _damage(path)
    _require_unbroken_weights("damaged")
    print(f"{rounds} rounds of damage to a checkpoint and to the cache: the weights equal the unbroken run's.")


def fill_disk() -> None:
    """A limit on the size of files stands in for a full disk, which takes privileges to make."""
    shutil.rmtree("cache")
    limit, stops = 10_000, 0
    while True:
        process = start(*_TRAINING, "--out", "full")
        psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, (limit, limit))
        errors = process.communicate()[1]
        if not process.returncode:
            break
        require("no room left" in errors.splitlines()[-1] and "Traceback" not in errors, errors)
        limit, stops = limit * 3 // 2, stops + 1
    _require_unbroken_weights("full")
    print(f"{stops} stops on a full disk, each with one line: the weights equal the unbroken run's.")


def _new_folder(name: str, files: int, size: int) -> str:
    Path(name).mkdir(exist_ok=True)
    train_tokenizer(Spec("byte", 257), []).save(Path(name))  # the hub takes only what loads
    for number in range(files):
        Path(name, f"part-{number}").write_bytes(random.randbytes(size))
    return name


def _require_in_log(commits: list[str]) -> None:
    repo = Hub().repo(_REPO)
    require(set(commits) <= {commit["id"] for commit in repo.log()}, "an acknowledged commit is missing from the log")
    # A kill just after the commit point leaves refs/ one whole revision behind, until the next push.
    require(all("out of date" in problem for problem in verify(repo)), "\n".join(verify(repo)))


def kill_pushes(kills: int) -> None:
    acknowledged, killed = [measure("hub", "push", _new_folder("model", 100, 20_000), _REPO).result["commit"]], 0
    while killed < kills:
        process = start("hub", "push", _new_folder("model", 100, 20_000), _REPO, "--json")
        if out := kill_after_a_write(process, Hub().repo(_REPO).scratch, within_seconds=0.1):
            acknowledged.append(json.loads(out)["commit"])
        else:
            killed += 1
        _require_in_log(acknowledged)
    measure("hub", "push", "model", _REPO)
    require(not verify(Hub().repo(_REPO)), "a later push left the repo with problems")
    print(f"{kills} kills during pushes: all {len(acknowledged)} acknowledged commits are in the log, and whole.")


def push_at_once(pushers: int, rounds: int = 3) -> None:
    commits = []
    for _ in range(rounds):
        folders = [_new_folder(f"pusher-{number}", 20, 100_000) for number in range(pushers)]
        processes = [start("hub", "push", folder, _REPO, "--json") for folder in folders]
        commits += [json.loads(process.communicate()[0])["commit"] for process in processes]
    require(len(set(commits)) == pushers * rounds, "two pushes got the same commit")
    _require_in_log(commits)
    print(f"{pushers} pushers at once, {rounds} times: all {len(commits)} commits are in the log.")


def main(kills: int = 20, pushers: int = 8) -> None:
    with scratch():
        lines = (json.dumps({"text": random.randbytes(100).hex(" ", 2)}) for _ in range(200))
        Path("text.jsonl").write_text("\n".join(lines))
        kill_training(kills)
        damage_files(kills // 2)
        fill_disk()
        kill_pushes(kills)
        push_at_once(pushers)


if __name__ == "__main__":
    cyclopts.run(main)
