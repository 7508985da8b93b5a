"""`lmlab hub`"""

import os
import secrets
import socket
import sys
from pathlib import Path

from cyclopts import App

from lmlab.configs.errors import UserError
from lmlab.configs.system import shell_export
from lmlab.recipes.base.formatting import MISSING, counted, number, perplexity, scaled
from lmlab.recipes.hub.names import repo_and_revision
from lmlab.recipes.report.table import Table

from .options import Json
from .terminal import say, show_json, show_table

app = App(name="hub", help="The local model hub, at LMLAB_HUB or in your data folder.")


@app.command
def push(
    source: str,
    repo: str | None = None,
    /,
    *,
    message: str | None = None,
    tag: str | None = None,
    with_text: bool = False,
    json: Json = False,
) -> None:
    """Push a run, a model folder or a tokenizer folder. The repo defaults to lab/ and the run's or folder's name.

    Parameters
    ----------
    with_text
        Push a count model, which holds all of its training text.
    """
    from lmlab.recipes.stages.push import push_folder

    repo, commit = push_folder(Path(source).expanduser(), repo, message, tag, with_text)
    return show_json({"hub_id": repo, "commit": commit}) if json else say(f"{repo} is at {commit[:10]}.")


@app.command
def pull(repo: str, /, *, out: Path | None = None, json: Json = False) -> None:
    """Copy REPO or REPO@REVISION to a folder, by default one named after it."""
    from lmlab.recipes.hub.store import Hub

    repo_id, revision = repo_and_revision(repo)
    out = out or Path(repo.rpartition("/")[2].replace("@", "-"))
    Hub().pull(repo_id, revision, out)
    return show_json({"folder": str(out)}) if json else say(f"Pulled {repo} to {out}.")


@app.command(name="list")
def list_(*, json: Json = False) -> None:
    """List the repos, with their scores."""
    from lmlab.recipes.hub.publish import summarize
    from lmlab.recipes.hub.store import Hub

    repos = [summarize(repo) for repo in Hub().repos()]
    if json:
        return show_json(repos)
    say(f"{counted(len(repos), 'repo')} in {Hub().root}." + " `lmlab pretrain` pushes one." * (not repos))
    rows = [
        [
            r.id,
            r.kind,
            number(r.bits_per_byte),
            perplexity(r.reference_perplexity),
            r.data or MISSING,
            str(len(r.tags)),
            scaled(r.bytes, "B"),
        ]
        for r in repos
    ]
    header = ["Repo", "Kind", "Bits per byte", "Reference perplexity", "Data", "Tags", "Size"]
    return (
        show_table(Table(header, rows, (0, 1, 4), "Scores are comparable where the data is the same."))
        if rows
        else None
    )


@app.command
def log(repo: str, /, *, json: Json = False) -> None:
    """List the commits of REPO or REPO@REVISION, newest first."""
    from lmlab.recipes.hub.store import Hub

    repo_id, revision = repo_and_revision(repo)
    commits = Hub().repo(repo_id).history(revision)
    if json:
        return show_json(commits)
    rows = [[c["id"][:10], c["date"][:16].replace("T", " "), ", ".join(c["refs"]), c["title"]] for c in commits]
    return show_table(Table(["Commit", "Date (UTC)", "Refs", "Title"], rows, prose=range(4)))


@app.command
def tag(repo: str, name: str, /, *, json: Json = False) -> None:
    """Give REPO or REPO@REVISION a name that never moves."""
    from lmlab.recipes.hub.store import Hub

    repo_id, revision = repo_and_revision(repo)
    with Hub().repo(repo_id).changing() as change:
        change.add_ref("tags", name, revision)
    commit = change.refs["tags"][name]
    return show_json({"tag": name, "commit": commit}) if json else say(f"{repo_id}@{name} is {commit[:10]}.")


@app.command
def rm(repo: str, /, *, yes: bool = False) -> None:
    """Delete a repo and all its revisions. It asks first, unless given --yes."""
    from lmlab.recipes.hub.store import Hub

    question = f"Delete {repo} and its {counted(len(Hub().repo(repo).history()), 'commit')}? [y/N] "
    if not yes:
        print(question, end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise UserError("Nothing was deleted. Answer y, or add --yes.")
    Hub().delete(repo)
    say(f"Deleted {repo}.")


@app.command
def verify(repo: str | None = None, /, *, json: Json = False) -> None:
    """Check every file of one repo, or of all, against its checksum, and that what lmlab pushed loads."""
    from lmlab.recipes.hub import store

    repos = [store.Hub().repo(repo)] if repo else store.Hub().repos()
    problems = [problem for each in repos for problem in store.verify(each)]
    if json:
        show_json({"repos": len(repos), "problems": problems})
    else:
        say("\n".join(problems) or f"Every checksum in {counted(len(repos), 'repo')} is right.")
    if problems:
        remedy = "Pushing the same files again repairs their content."
        if any(store.DOES_NOT_LOAD in problem for problem in problems):
            remedy = "A revision never changes. Pull those that you need, run `lmlab hub rm`, and push whole files."
        raise UserError(f"{counted(len(problems), 'problem')}. {remedy}")


@app.command
def serve(*, port: int = 8765, host: str = "127.0.0.1", token: str | None = None) -> None:
    """Serve the hub to stock Hugging Face clients.

    Parameters
    ----------
    port
        Default: 8765. With 0, any free one.
    host
        Default: this machine only. On any other address, reads need the token too.
    token
        What writes and private repos need. Default: LMLAB_HUB_TOKEN, else a new random one.
    """
    import uvicorn

    from lmlab.recipes.hub.guard import Guard
    from lmlab.recipes.hub.server import create_app
    from lmlab.recipes.hub.store import Hub

    token = token or os.environ.get("LMLAB_HUB_TOKEN") or f"lab_{secrets.token_urlsafe(24)}"
    try:
        listening = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise UserError(f"Cannot listen on {host}, port {port}: {error}. Try another --port.") from error
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small reply waits 40 ms for an ACK
    address = socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    say(f"# Serving {Hub().root} until Ctrl-C. In the client's shell:")
    say(shell_export("HF_ENDPOINT", f"http://{address}:{listening.getsockname()[1]}"))
    say(shell_export("HF_TOKEN", token))
    uvicorn.Server(uvicorn.Config(create_app(Hub(), Guard(host, token)), log_level="warning")).run([listening])
