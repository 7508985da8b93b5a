"""One repo, in huggingface_hub's cache layout, so that stock clients read it with no server.

blobs/OID             content, named by its git SHA-1          } the record
.hub/commits/ID       a commit: parent, message and files      }
.hub/refs.json        branches, tags and privacy               } replacing this file is what commits
snapshots/ID/PATH     links to blobs                           } for clients, and rebuilt from the record
refs/NAME             a commit id                              }
"""

import contextlib
import hashlib
import json
import shutil
import stat
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypedDict

from filelock import FileLock

from lmlab.configs import system

from ..base.storage import atomic, read_json, sweep, write_text
from .names import COMMIT_ID, REF_PREFIXES, HubError, check_path, check_ref, check_together, short_ref

FORMAT = 2
_PUBLIC_FORMAT = 1  # an older lmlab opens these, and refuses a private repo rather than serve it to all


class File(TypedDict):
    oid: str
    size: int


class Commit(TypedDict):
    id: str
    parent: str | None
    title: str
    message: str
    date: str
    files: dict[str, File]


def identify(path: Path) -> File:
    size = path.stat().st_size
    with path.open("rb") as file:
        return File(oid=hashlib.file_digest(file, lambda: hashlib.sha1(b"blob %d\0" % size)).hexdigest(), size=size)


class Repo:
    def __init__(self, root: Path, repo_id: str) -> None:
        self.id = repo_id
        self.folder = root / f"models--{repo_id.replace('/', '--')}"
        self.scratch = root / ".locks" / self.folder.name  # the one place that clients' scans pass by

    def exists(self) -> bool:
        return (self.folder / ".hub" / "refs.json").is_file()

    def refs(self) -> dict[str, Any]:
        """`branches`, `tags`, and `retired`: deleted tags, which may come back only where they were."""
        if not self.exists():
            raise HubError(f"The local hub has no repo {self.id}. `lmlab hub list` shows what it has.", "RepoNotFound")
        return dict(read_json(self.folder / ".hub" / "refs.json", FORMAT))

    def is_private(self) -> bool:
        return bool(self.refs().get("private"))

    def read_commit(self, commit_id: str) -> Commit:
        commit: Commit = read_json(self.folder / ".hub" / "commits" / commit_id)
        return commit

    def resolve(self, revision: str, refs: Mapping[str, Any] | None = None) -> Commit:
        """A branch or a tag, by its short or its full name, a commit id, or its first seven digits or more."""
        refs = refs or self.refs()
        full_names = {prefix + name: refs[kind][name] for kind, prefix in REF_PREFIXES.items() for name in refs[kind]}
        found = refs["branches"].get(revision) or refs["tags"].get(revision) or full_names.get(revision)
        if not found and len(revision) >= 7 and COMMIT_ID.fullmatch(revision.ljust(40, "0")):
            matching = list((self.folder / ".hub" / "commits").glob(f"{revision}*"))
            found = matching[0].name if len(matching) == 1 else None
        if not found:
            raise HubError(
                f"{self.id} has no revision {revision}. `lmlab hub log {self.id}` lists them.", "RevisionNotFound"
            )
        return self.read_commit(found)

    def log(self, revision: str = "main") -> Iterator[Commit]:
        """Newest first."""
        commit = self.resolve(revision)
        yield commit
        while commit["parent"]:
            commit = self.read_commit(commit["parent"])
            yield commit

    def history(self, revision: str = "main") -> list[dict[str, Any]]:
        """The log, with the names that point at each commit in place of its files."""
        refs, names = self.refs(), defaultdict(list)
        for name, target in (refs["branches"] | refs["tags"]).items():
            names[target].append(name)
        return [
            {key: value for key, value in commit.items() if key != "files"} | {"refs": names[commit["id"]]}
            for commit in self.log(revision)
        ]

    def blob(self, file: File) -> Path:
        return self.folder / "blobs" / file["oid"]

    def snapshot(self, revision: str = "main") -> Path:
        commit = self.resolve(revision)
        if not (self.folder / "snapshots" / commit["id"]).is_dir():
            with self.locked():
                self.link(commit)
        return self.folder / "snapshots" / commit["id"]

    def link(self, commit: Commit) -> None:
        with atomic(self.folder / "snapshots" / commit["id"], self.scratch) as draft:
            draft.mkdir()
            for path, file in commit["files"].items():
                (draft / path).parent.mkdir(parents=True, exist_ok=True)
                try:
                    (draft / path).symlink_to(Path(*[".."] * (path.count("/") + 2), "blobs", file["oid"]))
                except OSError:  # Windows grants symbolic links to few users
                    (draft / path).hardlink_to(self.blob(file))
        # `hf cache prune` deletes every revision that no ref names.
        write_text(self.folder / "refs" / "keep" / commit["id"], commit["id"], self.scratch)

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.scratch.mkdir(parents=True, exist_ok=True)
        with FileLock(self.scratch / "lmlab.lock"):
            if any(self.scratch.glob(".*.partial")):
                with contextlib.suppress(OSError):  # Windows keeps a file that is open, which need not stop a push
                    sweep(self.scratch)
                self.protect_blobs()
            yield

    def protect_blobs(self) -> None:
        """In every repo. To delete one link to a blob, Windows has to make all of them writable."""
        for blob in self.folder.parent.glob("models--*/blobs/*"):
            with contextlib.suppress(OSError):  # that repo may be going too
                if blob.stat().st_mode & stat.S_IWRITE:
                    blob.chmod(0o444)

    @contextmanager
    def changing(self, create: bool = False) -> Iterator["Change"]:
        """All of the commits and tags made inside take effect together, or none does."""
        if not create:
            self.refs()
        with self.locked():
            is_new = create and not self.exists()
            change = Change(
                self, {"format": _PUBLIC_FORMAT, "branches": {}, "tags": {}, "retired": {}} if is_new else self.refs()
            )
            if is_new:  # stock clients read from main before their first push
                change.refs["branches"]["main"] = change.record(None, {}, "Initial commit")["id"]
            yield change
            write_text(self.folder / ".hub" / "refs.json", json.dumps(change.refs), self.scratch)
            self._mirror(change.refs)

    def _mirror(self, refs: Mapping[str, Any]) -> None:
        folder, wanted = self.folder / "refs", refs["branches"] | refs["tags"]
        for top in (path for path in folder.iterdir() if path.name != "keep"):
            for path in sorted([top, *top.rglob("*")], reverse=True) if top.is_dir() else [top]:
                if path.is_dir():
                    with contextlib.suppress(OSError):
                        path.rmdir()
                elif path.relative_to(folder).as_posix() not in wanted:
                    path.unlink()
        for name, commit_id in wanted.items():
            if not (folder / name).is_file() or (folder / name).read_text() != commit_id:
                write_text(folder / name, commit_id, self.scratch)


class Change:
    def __init__(self, repo: Repo, refs: dict[str, Any]) -> None:
        self._repo, self.refs = repo, refs

    def head(self, branch: str) -> Commit:
        branch = short_ref("branches", branch, self.refs["branches"])
        if branch not in self.refs["branches"]:
            raise HubError(
                f"{self._repo.id} has no branch {branch}, and only a branch takes commits.", "RevisionNotFound"
            )
        return self._repo.resolve(branch, self.refs)

    def store(self, path: Path) -> File:
        """Keep a file's content. Where another repo has it already, both share the same bytes on disk."""
        file = identify(path)
        blob = self._repo.blob(file)
        if system.IS_WINDOWS and blob.is_file() and identify(blob) != file:
            # In place: snapshots are hard links to it there, and a read-only file cannot be replaced.
            blob.chmod(0o644)
            shutil.copyfile(path, blob)
            blob.chmod(0o444)
        if not blob.is_file() or identify(blob) != file:
            twin = next((twin for twin in blob.parents[2].glob(f"*/blobs/{blob.name}") if identify(twin) == file), None)
            with atomic(blob, self._repo.scratch) as draft:
                if twin:
                    draft.hardlink_to(twin)
                elif identify(Path(shutil.copyfile(path, draft))) != file:
                    raise HubError(f"{path} changed while it was being pushed. Push it again.")
            blob.chmod(0o444)
        return file

    def commit(self, files: dict[str, File], title: str, message: str = "", branch: str = "main") -> Commit:
        """`files` is the whole new content. Where that changes nothing, there is no new commit."""
        head = self.head(branch)
        if files != head["files"]:
            head = self.record(head["id"], files, title, message)
            self.refs["branches"][short_ref("branches", branch, self.refs["branches"])] = head["id"]
        return head

    def record(self, parent: str | None, files: dict[str, File], title: str, message: str = "") -> Commit:
        for path in files:
            check_path(path)
        check_together(files)
        date = datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        commit = Commit(id="", parent=parent, title=title, message=message, date=date, files=files)
        commit["id"] = commit_id(self._repo.id, commit)
        (self._repo.folder / "blobs").mkdir(parents=True, exist_ok=True)
        self._repo.link(commit)
        write_text(self._repo.folder / ".hub" / "commits" / commit["id"], json.dumps(commit), self._repo.scratch)
        return commit

    def add_ref(self, kind: str, name: str, revision: str) -> None:
        """`kind` is `branches` or `tags`."""
        if name not in self.refs[kind]:
            check_ref(name)
        target = self._repo.resolve(revision, self.refs)["id"]
        if name in self.refs[kind] or self.refs["retired"].get(name, target) != target:
            raise HubError(f"{self._repo.id} has used the name {name} already, and a tag never moves.", "Conflict")
        check_together([*self.refs["branches"], *self.refs["tags"], name])
        self.refs[kind][name] = target

    def delete_ref(self, kind: str, name: str) -> None:
        name = short_ref(kind, name, self.refs[kind])
        if name == "main":
            raise HubError("The branch main cannot be deleted.")
        if name not in self.refs[kind]:
            raise HubError(f"{self._repo.id} has no {name} among its {kind}.", "RevisionNotFound")
        target = self.refs[kind].pop(name)
        if kind == "tags":
            self.refs["retired"][name] = target

    def set_private(self, private: bool) -> None:
        self.refs |= {"private": private, "format": FORMAT if private else _PUBLIC_FORMAT}


def commit_id(repo_id: str, commit: Commit) -> str:
    """The repo's name goes in too: `hf cache` deletes revisions by id alone."""
    return hashlib.sha1(json.dumps([repo_id, commit | {"id": ""}], sort_keys=True).encode()).hexdigest()
