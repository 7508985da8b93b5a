"""The Hugging Face protocol over the hub's folder. Every file travels as plain HTTP: there is no LFS and no Xet."""

import tempfile
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import parse_qs, quote, unquote

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, JSONResponse
from pydantic import BaseModel

from .guard import Guard
from .names import NAMESPACE, HubError
from .protocol import apply_commit, model_info, tree
from .publish import NEVER_PUBLISHED
from .repo import Repo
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
_KINDS = {"tag": "tags", "branch": "branches"}
_API = "/api/models/{namespace}/{name}"
routes = APIRouter()


def create_app(hub: Hub, guard: Guard) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.hub = hub
    app.include_router(routes)

    @app.middleware("http")
    async def guarded(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
        # Routes match the path as it was sent, so that the %2F in a revision is not taken for a separator.
        request.scope["path"] = request.scope["raw_path"].decode("latin-1")
        try:
            guard.check(request.method, request.scope["path"], request.headers)
            response = await call_next(request)
        except HubError as error:
            response = _refusal(error)
        except OSError as error:
            response = _refusal(HubError(f"The hub's disk refused: {error.strerror}."))
        response.headers.update({"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox"})
        return response

    return app


def _refusal(error: HubError, **extra: str) -> JSONResponse:
    message = str(error).encode(errors="replace").decode()
    headers = {"X-Error-Code": error.code, "X-Error-Message": quote(message[:500], safe=" '/.,:`")}
    return JSONResponse({"error": message, **extra}, _STATUS.get(error.code, 404), headers)


def _repo(request: Request, namespace: str, name: str) -> Repo:
    hub: Hub = request.app.state.hub
    return hub.repo(f"{namespace}/{name}")


TheRepo = Annotated[Repo, Depends(_repo)]


class _Named(BaseModel):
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
    with repo.changing(create=True):
        return {"url": url}


@routes.delete("/api/repos/delete")
def delete_repo(request: Request, named: _Named) -> Any:
    request.app.state.hub.delete(named.id)
    return {}


@routes.get("/api/models")
def list_models(request: Request, search: str = "", author: str = "", limit: int | None = None) -> Any:
    found = [repo for repo in request.app.state.hub.repos() if search.lower() in repo.id.lower()]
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
        kind: [
            {"name": name, "ref": f"refs/{folder}/{name}", "targetCommit": target}
            for name, target in refs[kind].items()
        ]
        for kind, folder in (("branches", "heads"), ("tags", "tags"))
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
        change.add_ref("branches", unquote(branch), (body or {}).get("startingPoint") or "main")
    return {}


@routes.delete(_API + "/{kind}/{ref}")
def delete_ref(repo: TheRepo, kind: Literal["tag", "branch"], ref: str) -> Any:
    with repo.changing() as change:
        change.delete_ref(_KINDS[kind], unquote(ref))
    return {}


@routes.post(_API + "/preupload/{revision}")
def preupload(repo: TheRepo, revision: str, uploads: _Uploads) -> Any:
    present = repo.resolve(unquote(revision))["files"]
    return {
        "files": [
            {"path": path, "uploadMode": "regular", "shouldIgnore": Path(path).name == NEVER_PUBLISHED}
            | ({"oid": present[path]["oid"]} if path in present else {})
            for path in (upload.path for upload in uploads.files)
        ]
    }


@routes.post(_API + "/commit/{branch}")
async def commit(request: Request, repo: TheRepo, branch: str, create_pr: bool = False) -> Any:
    if create_pr:
        raise HubError("This hub has no pull requests. Push to a branch.")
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
        response = FileResponse(repo.blob(file), headers=tag, media_type="application/octet-stream", filename=name)
    else:
        response = _refusal(HubError(f"{repo.id} has no such file at this revision.", "EntryNotFound"))
    response.headers["X-Repo-Commit"] = found["id"]
    return response
