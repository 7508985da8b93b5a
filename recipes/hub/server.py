"""The Hugging Face protocol over the hub's folder. Every file travels as plain HTTP: there is no LFS and no Xet."""

import string
import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qs, quote, unquote

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect

from lmlab.configs.errors import UserError

from .guard import Guard
from .ignore import GITIGNORE, Ignored
from .names import NAMESPACE, REF_PREFIXES, HubError, short_ref
from .protocol import apply_commit, model_info, tree
from .repo import Repo
from .routing import served_path
from .store import Hub

# Clients retry 5xx and 429 for minutes, and read 401 as "no such repo", so none of those is used for a refusal.
_STATUS = {
    "BadRequest": 400,
    "Forbidden": 403,
    "Conflict": 409,
    "LengthRequired": 411,
    "PreconditionFailed": 412,
    "TooLarge": 413,
}
_API = "/api/models/{namespace}/{name}"
_UNSERVED = "lmlab's hub does not serve {}. It holds models only: their files, commits, branches and tags."
_DETAILS = {"full", "config", "cardData", "expand"}  # they ask a listing for more fields, not for other repos
routes = APIRouter()


def create_app(hub: Hub, guard: Guard) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.hub = hub
    app.include_router(routes)

    @app.middleware("http")
    async def guarded(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        # Routes match the path as it was sent, so that the %2F in a revision is not taken for a separator.
        sent = request.scope["raw_path"].decode("latin-1")
        try:
            path = served_path(hub, routes.routes, request.method, sent)
            guard.check(request.method, path or sent, request.headers)
            if path is None:
                # Any other answer to a download reads as a broken connection.
                code = "RepoNotFound" if request.method == "HEAD" else "BadRequest"
                raise HubError(_UNSERVED.format(f"{request.method} {sent}"), code)
            if "create_pr" in request.query_params:
                raise HubError("This hub has no pull requests. Push to a branch.")
            request.scope["path"], request.state.has_token = path, guard.has_token(request.headers)
            response = await call_next(request)
        except HubError as error:
            response = _refusal(error)
        except UserError as error:  # a repo that is damaged, or of a newer format
            response = _refusal(HubError(str(error)))
        except ClientDisconnect:
            response = _refusal(HubError("The upload broke off, and nothing was stored."))
        except OSError as error:
            response = _refusal(HubError(f"The hub's disk refused: {error.strerror}."))
        response.headers.update({"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox"})
        return response

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return _refusal(HubError(_UNSERVED.format(f"{first['loc'][-1]}={first['input']!r:.80}")))

    return app


def _refusal(error: HubError, **extra: str) -> JSONResponse:
    message = str(error).encode(errors="replace").decode()
    headers = {"X-Error-Code": error.code, "X-Error-Message": quote(message[:500], safe=f" {string.punctuation}")}
    return JSONResponse({"error": message, **extra}, _STATUS.get(error.code, 404), headers)


def _is_visible(request: Request, repo: Repo) -> bool:
    return repo.exists() and (request.state.has_token or not repo.is_private())


def _repo(request: Request, namespace: str, name: str) -> Repo:
    hub: Hub = request.app.state.hub
    repo = hub.repo(f"{namespace}/{name}")
    if not _is_visible(request, repo):  # one answer for both, as on huggingface.co
        raise HubError("The local hub has no such repo, or it is private and needs the token.", "RepoNotFound")
    return repo


TheRepo = Annotated[Repo, Depends(_repo)]


class _Settings(BaseModel):
    visibility: Literal["public", "private"] | None = None
    private: bool | None = None  # what older clients send
    gated: Literal[False] = False

    @property
    def wants_private(self) -> bool | None:
        return self.visibility == "private" if self.visibility else self.private


class _Named(_Settings):
    name: str
    organization: str | None = None
    type: Literal["model"] | None = None

    @property
    def id(self) -> str:
        return f"{self.organization or NAMESPACE}/{self.name}"


class _Upload(BaseModel):
    path: str


class _Uploads(BaseModel):
    files: list[_Upload]
    gitignore: bytes | None = Field(None, alias="gitIgnore")  # sent when the upload holds one


@routes.get("/api/whoami-v2")
def whoami() -> Any:
    return {"type": "user", "name": NAMESPACE, "orgs": [], "auth": {"accessToken": {"role": "write"}}}


@routes.post("/api/validate-yaml")
def validate_card() -> Any:
    return {}


@routes.post("/api/repos/create")
def create_repo(request: Request, named: _Named) -> Any:
    repo, url = request.app.state.hub.repo(named.id), f"{request.base_url}{named.id}"
    if repo.exists():
        return _refusal(HubError(f"{repo.id} exists.", "Conflict"), url=url)
    with repo.changing(create=True) as change:
        if named.wants_private:
            change.set_private(True)
    return {"url": url}


@routes.put(_API + "/settings")
def update_settings(repo: TheRepo, settings: _Settings) -> Any:
    if settings.wants_private is not None:
        with repo.changing() as change:
            change.set_private(settings.wants_private)
    return {}


@routes.delete("/api/repos/delete")
def delete_repo(request: Request, named: _Named) -> Any:
    request.app.state.hub.delete(named.id)
    return {}


@routes.get("/api/models")
def list_models(request: Request, search: str = "", author: str = "", limit: int | None = None) -> Any:
    if others := request.query_params.keys() - {"search", "author", "limit", *_DETAILS}:
        raise HubError(f"lmlab's hub does not serve a listing by {min(others)}. Use search, author and limit.")
    visible = (repo for repo in request.app.state.hub.repos() if _is_visible(request, repo))
    found = [repo for repo in visible if search.lower() in repo.id.lower()]
    return [model_info(repo, repo.resolve("main")) for repo in found if author in ("", repo.id.partition("/")[0])][
        :limit
    ]


@routes.get(_API)
@routes.get(_API + "/revision/{revision}")
def get_model(repo: TheRepo, revision: str = "main") -> Any:
    return model_info(repo, repo.resolve(unquote(revision)))


@routes.get(_API + "/tree/{revision}")
@routes.get(_API + "/tree/{revision}/{folder:path}")
def get_tree(repo: TheRepo, revision: str, folder: str = "", recursive: bool = False) -> Any:
    return tree(repo.resolve(unquote(revision)), unquote(folder).strip("/"), recursive)


@routes.post(_API + "/paths-info/{revision}")
async def get_paths(request: Request, repo: TheRepo, revision: str) -> Any:
    paths = parse_qs((await request.body()).decode(errors="replace")).get("paths", [])
    return [entry for entry in tree(repo.resolve(unquote(revision)), "", recursive=True) if entry["path"] in paths]


@routes.get(_API + "/refs")
def get_refs(repo: TheRepo) -> Any:
    refs = repo.refs()
    return {"converts": [], "pullRequests": []} | {
        kind: [{"name": name, "ref": prefix + name, "targetCommit": target} for name, target in refs[kind].items()]
        for kind, prefix in REF_PREFIXES.items()
    }


@routes.get(_API + "/commits/{revision}")
def get_commits(repo: TheRepo, revision: str) -> Any:
    return [commit | {"authors": [{"user": NAMESPACE}]} for commit in repo.history(unquote(revision))]


@routes.post(_API + "/tag/{revision}")
def add_tag(repo: TheRepo, revision: str, body: dict[str, str | None]) -> Any:
    with repo.changing() as change:
        change.add_ref("tags", body.get("tag") or "", unquote(revision))
    return {}


@routes.post(_API + "/branch/{branch}")
def add_branch(repo: TheRepo, branch: str, body: dict[str, str | None] | None = None) -> Any:
    with repo.changing() as change:
        name = short_ref("branches", unquote(branch), change.refs["branches"])
        change.add_ref("branches", name, (body or {}).get("startingPoint") or "main")
    return {}


@routes.delete(_API + "/tag/{tag}")
def delete_tag(repo: TheRepo, tag: str) -> Any:
    with repo.changing() as change:
        change.delete_ref("tags", unquote(tag))
    return {}


@routes.delete(_API + "/branch/{branch}")
def delete_branch(repo: TheRepo, branch: str) -> Any:
    with repo.changing() as change:
        change.delete_ref("branches", unquote(branch))
    return {}


@routes.post(_API + "/preupload/{revision}")
def preupload(repo: TheRepo, revision: str, uploads: _Uploads) -> Any:
    present = repo.resolve(unquote(revision))["files"]
    rules = uploads.gitignore
    if rules is None:
        rules = repo.blob(present[GITIGNORE]).read_bytes() if GITIGNORE in present else b""
    ignored = Ignored(rules)
    return {
        "files": [
            {"path": path, "uploadMode": "regular", "shouldIgnore": path in ignored}
            | ({"oid": present[path]["oid"]} if path in present else {})
            for path in (upload.path for upload in uploads.files)
        ]
    }


@routes.post(_API + "/commit/{branch}")
async def commit(request: Request, repo: TheRepo, branch: str) -> Any:
    with tempfile.TemporaryFile() as body:  # so that a slow sender holds neither memory nor the repo's lock
        async for chunk in request.stream():
            body.write(chunk)
        body.seek(0)
        made = await run_in_threadpool(apply_commit, repo, unquote(branch), body)
    return {"commitOid": made["id"], "commitUrl": f"{request.base_url}{repo.id}/commit/{made['id']}"}


@routes.api_route("/{namespace}/{name}/resolve/{revision}/{path:path}", methods=["GET", "HEAD"])
def download(repo: TheRepo, revision: str, path: str) -> Response:
    found = repo.resolve(unquote(revision))
    response: Response
    if file := found["files"].get(unquote(path)):
        name, tag = Path(unquote(path)).name, {"ETag": f'"{file["oid"]}"'}
        blob = repo.blob(file)  # FileResponse's own look at a lost one would end in a 500
        response = FileResponse(blob, 200, tag, "application/octet-stream", filename=name, stat_result=blob.stat())
    else:
        response = _refusal(HubError(f"{repo.id} has no such file at this revision.", "EntryNotFound"))
    response.headers["X-Repo-Commit"] = found["id"]
    return response
