"""The shapes in which Hugging Face clients send commits and expect repos."""

import base64
import json
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from .ignore import NEVER_PUBLISHED
from .names import Content, HubError, check_path, content_of
from .repo import Commit, Repo


def model_info(repo: Repo, commit: Commit) -> dict[str, Any]:
    is_model = content_of(commit["files"]) is Content.CAUSAL_LM
    return {
        "id": repo.id,
        "author": repo.id.partition("/")[0],
        "sha": commit["id"],
        "lastModified": commit["date"],
        "private": repo.is_private(),
        "tags": ["transformers", "text-generation"] if is_model else [],
        "pipeline_tag": "text-generation" if is_model else None,
        "library_name": "transformers",
        "siblings": [{"rfilename": path, "size": file["size"]} for path, file in commit["files"].items()],
    }


def tree(commit: Commit, folder: str, recursive: bool) -> list[dict[str, Any]]:
    prefix = f"{folder}/" if folder else ""
    entries: dict[str, dict[str, Any]] = {}
    for path, file in sorted(commit["files"].items()):
        if path.startswith(prefix):
            parts = path.removeprefix(prefix).split("/")
            for depth in range(1, len(parts) + 1 if recursive else 2):
                name = prefix + "/".join(parts[:depth])
                entry = {"type": "file", **file} if name == path else {"type": "directory", "oid": commit["id"]}
                entries[name] = {"path": name, **entry}
    if folder and not entries:
        raise HubError(f"There is no folder {folder} at this revision.", "EntryNotFound")
    return list(entries.values())


def apply_commit(repo: Repo, branch: str, lines: Iterable[bytes]) -> Commit:
    """`lines` are JSON: a header, then additions and deletions."""
    with repo.changing() as change, tempfile.TemporaryDirectory() as scratch:
        head = change.head(branch)
        files, title, message = dict(head["files"]), "Commit", ""
        for line in filter(bytes.strip, lines):
            try:
                operation = json.loads(line)
                key, value = operation["key"], operation["value"]
                path = "" if key == "header" else value["path"].removesuffix("/")
                content = base64.b64decode(value["content"], validate=True) if key == "file" else b""
                if key == "header":
                    title, message = str(value["summary"]), str(value.get("description") or "")
                    expected = str(value.get("parentCommit") or "")
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise HubError("A line of the commit cannot be read.") from error
            if key == "header":
                if not head["id"].startswith(expected):
                    raise HubError(f"The branch {branch} has moved on since {expected}.", "PreconditionFailed")
                continue
            check_path(path)
            if key == "file":
                if Path(path).name != NEVER_PUBLISHED:
                    Path(scratch, "content").write_bytes(content)
                    files[path] = change.store(Path(scratch, "content"))
            elif key in ("deletedFile", "deletedFolder"):
                doomed = [
                    name for name in files if (name == path if key == "deletedFile" else name.startswith(f"{path}/"))
                ]
                if not doomed:
                    raise HubError(f"There is no {path} to delete.", "EntryNotFound")
                files = {name: file for name, file in files.items() if name not in doomed}
            else:
                raise HubError(f"This hub takes files whole, and has no operation {key}.")
        return change.commit(files, title, message, branch)
