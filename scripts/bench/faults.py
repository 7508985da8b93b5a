"""Kill lmlab at random moments and check that nothing is lost: `make faults`."""

import json
import random
import time
from pathlib import Path

import cyclopts

from ...recipes.hub.store import Hub, verify
from .harness import measure, scratch, start, wait_for

# Checks every few steps, so that many kills fall in the middle of a save.
_TRAINING = ("pretrain", "--config", "tiny", "--steps", 300, "--set", "train.checks=60", "--set", "train.dropout=0.1")
_REPO = "lab/faults"


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {otherwise}")


def kill_training(kills: int) -> None:
    measure(*_TRAINING, "--out", "unbroken")
    for _ in range(kills):
        process = start(*_TRAINING, "--out", "broken")
        require(wait_for(process, "Expect about"), "a killed run did not start again")
        time.sleep(random.uniform(0, 0.6))
        process.kill()
        process.communicate()
    reached = [path.parent.name for path in Path("broken").glob("checkpoints/*/progress.json")]
    measure(*_TRAINING, "--out", "broken")
    first, second = (Path(name, "model", "model.safetensors").read_bytes() for name in ("unbroken", "broken"))
    require(first == second, "the weights differ from the unbroken run's")
    print(f"{kills} kills during training, up to {', '.join(reached)}: the weights equal the unbroken run's.")


def _new_folder(name: str, files: int, size: int) -> str:
    Path(name).mkdir(exist_ok=True)
    for file in ["config.json", *(f"part-{number}" for number in range(files))]:
        Path(name, file).write_bytes(random.randbytes(size))
    return name


def _require_in_log(commits: list[str]) -> None:
    repo = Hub().repo(_REPO)
    require(set(commits) <= {commit["id"] for commit in repo.log()}, "an acknowledged commit is missing from the log")
    # A kill just after the commit point leaves refs/ one whole revision behind, until the next push.
    require(all("out of date" in problem for problem in verify(repo)), "\n".join(verify(repo)))


def kill_pushes(kills: int) -> None:
    timed = measure("hub", "push", _new_folder("model", 40, 200_000), _REPO)
    acknowledged, killed, scratch_folder = [timed.result["commit"]], 0, Hub().repo(_REPO).scratch
    while killed < kills:
        process, idle = start("hub", "push", _new_folder("model", 40, 200_000), _REPO, "--json"), scratch_folder.stat()
        while process.poll() is None and scratch_folder.stat().st_mtime_ns == idle.st_mtime_ns:
            time.sleep(0.001)  # until it begins to write
        time.sleep(random.uniform(0, timed.seconds / 2))
        process.kill()
        if out := process.communicate()[0]:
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
        kill_training(kills)
        kill_pushes(kills)
        push_at_once(pushers)


if __name__ == "__main__":
    cyclopts.run(main)
