"""The hub's folder of repos."""

import os
import re
import shutil
from pathlib import Path

import platformdirs

from ..base.storage import atomic, is_occupied, remove
from .names import NAMESPACE, HubError, is_repo_id
from .repo import Commit, File, Repo, commit_id, identify

DOES_NOT_LOAD = "does not load"
# The titles that lmlab gives its commits. Some stock clients write "Push model using huggingface_hub."
_OWN_TITLE = re.compile(r"The kept model|Snapshot step-\d+|Push (?!.*huggingface_hub).*")


class Hub:
    def __init__(self, root: Path | None = None) -> None:
        named = root or os.environ.get("LMLAB_HUB") or platformdirs.user_data_path("lmlab") / "hub"
        self.root = Path(named).expanduser().absolute()

    def repo(self, repo_id: str) -> Repo:
        """The repo need not exist yet. A name with no owner is lab's."""
        full_id = repo_id if "/" in repo_id else f"{NAMESPACE}/{repo_id}"
        if not is_repo_id(full_id):
            raise HubError(f"{repo_id!r} is not a repo id. Write one like lab/my-model, with no '--' or '..'.")
        repo = Repo(self.root, full_id)
        if repo.folder.exists() and repo.folder.name not in (names := os.listdir(self.root)):  # noqa: PTH208
            # The disk ignores letter case. Commit ids hold the repo's name, so it has to keep its first spelling.
            name = next((name for name in names if name.lower() == repo.folder.name.lower()), repo.folder.name)
            return Repo(self.root, name.removeprefix("models--").replace("--", "/"))
        return repo

    def has(self, repo_id: str) -> bool:
        return is_repo_id(repo_id) and self.repo(repo_id).exists()

    def repos(self) -> list[Repo]:
        names = (
            folder.name.removeprefix("models--").replace("--", "/") for folder in sorted(self.root.glob("models--*"))
        )
        return [self.repo(name) for name in names if self.has(name)]

    def delete(self, repo_id: str) -> None:
        repo = self.repo(repo_id)
        repo.refs()
        with repo.locked():
            try:
                remove(repo.folder, repo.scratch)
            finally:
                repo.protect_blobs()

    def pull(self, repo_id: str, revision: str, out: Path) -> None:
        """Copy a revision to a new folder of ordinary files, checking each."""
        repo = self.repo(repo_id)
        files = repo.resolve(revision)["files"]
        if is_occupied(out):
            raise HubError(f"{out} is not empty. Pull into another folder.")
        with atomic(out.absolute()) as draft:
            draft.mkdir()
            for path, file in files.items():
                (draft / path).parent.mkdir(parents=True, exist_ok=True)
                if identify(Path(shutil.copyfile(repo.blob(file), draft / path))) != file:
                    raise HubError(f"{path} in {repo_id} is damaged. `lmlab hub verify` lists all that is.")


def verify(repo: Repo) -> list[str]:
    """Check every commit and file against its checksum, what clients read against the record, and that models load."""
    problems: list[str] = []
    checked: dict[Path, File | None] = {}
    try:
        refs = repo.refs()
    except ValueError as error:
        return [str(error)]
    named = refs["branches"] | refs["tags"]
    waiting, seen = {*named.values(), *(path.name for path in repo.folder.glob(".hub/commits/*"))}, set()
    while waiting:
        seen.add(name := waiting.pop())
        try:
            commit = repo.read_commit(name)
        except (OSError, ValueError):
            commit = None
        if commit is None or commit_id(repo.id, commit) != name:
            problems.append(f"{repo.id}: the commit {name[:10]} is missing or damaged.")
            continue
        waiting |= {commit["parent"]} - seen if commit["parent"] else set()
        before = len(problems)
        for path, file in commit["files"].items():
            places = {repo.blob(file).resolve(), (repo.folder / "snapshots" / name / path).resolve()}
            checked |= {place: identify(place) if place.is_file() else None for place in places - checked.keys()}
            if any(checked[place] != file for place in places):
                problems.append(f"{repo.id}: {path} at {name[:10]} is missing or damaged.")
        if len(problems) == before and (reason := _why_unloadable(repo, commit, is_named=name in named.values())):
            problems.append(f"{repo.id}: the revision {name[:10]} {DOES_NOT_LOAD}. {reason}")
    for name, target in named.items():
        mirror = repo.folder / "refs" / name
        if not mirror.is_file() or mirror.read_text() != target:
            problems.append(f"{repo.id}: refs/{name} is out of date. Any push or tag to the repo rewrites it.")
    return sorted(problems)


def _why_unloadable(repo: Repo, commit: Commit, is_named: bool) -> str | None:
    """Only for what lmlab pushed. A stock client may send any files, one at a time."""
    from .loadable import RUN_FILES, check_loads  # the other commands have no need of numpy

    # `push --message` hides the title, but a branch or a tag that shows a run's score has to load in any case.
    if _OWN_TITLE.fullmatch(commit["title"]) or (is_named and commit["files"].keys() >= set(RUN_FILES)):
        try:
            check_loads(repo.folder / "snapshots" / commit["id"])
        except HubError as error:
            return str(error)
    return None
