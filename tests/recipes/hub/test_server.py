import base64
import contextlib
import http.client
import itertools
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from huggingface_hub import HfApi, constants, errors, get_session
from support import LMLAB

from lmlab.recipes.hub.guard import LARGEST_COMMIT, Guard
from lmlab.recipes.hub.names import HubError
from lmlab.recipes.hub.store import Hub, verify

TOKEN = "test-token"
WRITER = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}


@contextlib.contextmanager
def serving(home):
    (home / "secret").write_text("secret")
    command, environment = (
        [*LMLAB, "hub", "serve", "--port", "0", "--token", TOKEN],
        os.environ | {"LMLAB_HUB": str(home / "hub")},
    )
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=environment
    ) as process:
        try:
            _, endpoint, token = (process.stdout.readline().strip().partition("=")[2] for _ in range(3))
            assert (token, endpoint.rpartition(":")[0]) == (TOKEN, "http://127.0.0.1")
            running = SimpleNamespace(endpoint=endpoint, home=home, hub=Hub(home / "hub"))
            ask(running, "POST", "/api/repos/create", '{"name": "m"}', WRITER)
            yield running
        finally:
            process.terminate()
        running.log = process.stdout.read()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("server")) as running:
        yield running
    assert TOKEN not in running.log
    assert "Traceback" not in running.log


@pytest.fixture
def api(server, monkeypatch, tmp_path):
    """The stock client, which can reach this server alone."""

    def only_ours(request):
        assert str(request.url).startswith(f"{server.endpoint}/")

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(get_session().event_hooks, "request", [only_ours])
    return HfApi(server.endpoint, TOKEN)


def upload(api, repo, path, content=b"x", **options):
    return api.upload_file(path_or_fileobj=content, path_in_repo=path, repo_id=repo, **options)


def ask(server, method, path, body=None, headers=None):
    connection = http.client.HTTPConnection(server.endpoint.removeprefix("http://"), timeout=20)
    connection.request(method, path, body, headers or {})
    response = connection.getresponse()
    return SimpleNamespace(status=response.status, headers=response.headers, body=response.read())


def commit(server, path, content=b"x"):
    line = {"key": "file", "value": {"path": path, "content": base64.b64encode(content).decode()}}
    return ask(server, "POST", "/api/models/lab/m/commit/main", json.dumps(line), WRITER)


@pytest.mark.parametrize("xet", ["on", "off"])
def test_stock_clients(server, trained, xet, tmp_path):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
    environment |= {"HF_ENDPOINT": server.endpoint, "HF_TOKEN": TOKEN, "HF_HOME": str(tmp_path / "home")}
    environment |= {"HF_HUB_DISABLE_UPDATE_CHECK": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "NO_PROXY": "127.0.0.1"}
    environment |= {"HF_HUB_DISABLE_XET": "1"} if xet == "off" else {}
    command = [sys.executable, Path(__file__).with_name("stock_client.py"), trained / "model", f"lab/xet-{xet}"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr[-3000:]
    assert [problem for repo in server.hub.repos() for problem in verify(repo)] == []


def test_writes_need_the_token_and_reads_on_loopback_do_not(server):
    assert ask(server, "GET", "/api/models/lab/m").status == 200
    for headers in ({}, {"Authorization": "Bearer wrong"}):
        for method, path in (("DELETE", "/api/repos/delete"), ("POST", "/api/models/lab/m/commit/paths-info")):
            assert ask(server, method, path, '{"name": "m"}', headers).status == 403


def test_on_any_other_address_reads_need_it_too():
    guard, host = Guard("0.0.0.0", TOKEN), {"host": "localhost:8765"}
    guard.check("GET", "/api/models", host | {"authorization": f"Bearer {TOKEN}"})
    with pytest.raises(HubError, match="needs the token"):
        guard.check("GET", "/api/models", host)


@pytest.mark.parametrize("host", ["rebound.example", "127.0.0.1.example:80", "["])
def test_a_foreign_host_header_is_refused(server, host):
    assert ask(server, "GET", "/api/models", headers={"Host": host}).status == 403


def test_nothing_leaves_the_store(server):
    for path in ("../../../../out", "/out", "a/../../b", "a\\..\\b", "C:x", "a\0", "", "x" * 300):
        assert commit(server, path).status == 400
    for name in ("../out", "a--b", "..", "a/b/c"):
        assert ask(server, "POST", "/api/repos/create", json.dumps({"name": name}), WRITER).status == 400
    for name in ("../../../out", "keep/x", "a" * 40, "MAIN", "main/x"):
        assert ask(server, "POST", "/api/models/lab/m/tag/main", json.dumps({"tag": name}), WRITER).status in (400, 409)
    for path in ("main/../../../../secret", "main/..%2F..%2F..%2F..%2Fsecret", "..%2F..%2F..%2F../secret", "%2A/x"):
        assert ask(server, "GET", f"/lab/m/resolve/{path}").status == 404
    assert {path.name for path in server.home.iterdir()} == {"hub", "secret"}


def test_a_page_is_served_as_a_download(server):
    assert commit(server, "page.html", b"<script>1</script>").status == 200
    response = ask(server, "GET", "/lab/m/resolve/main/page.html")
    assert response.body == b"<script>1</script>"
    assert response.headers["Content-Type"] == "application/octet-stream"
    assert response.headers["Content-Disposition"].startswith("attachment")


def test_a_body_past_the_limit_is_refused_before_it_is_sent(server):
    too_long = WRITER | {"Content-Length": str(LARGEST_COMMIT + 1)}
    assert ask(server, "POST", "/api/models/lab/m/commit/main", headers=too_long).status == 413
    assert ask(server, "POST", "/api/repos/create", headers=WRITER | {"Transfer-Encoding": "chunked"}).status == 411


@pytest.mark.parametrize(
    "body", ["{", "[]", '{"key": "file", "value": {"path": 1}}', '{"key": "lfsFile", "value": {"path": "a"}}']
)
def test_a_broken_commit_changes_nothing(server, body):
    before = server.hub.repo("lab/m").refs()
    assert ask(server, "POST", "/api/models/lab/m/commit/main", body, WRITER).status == 400
    assert server.hub.repo("lab/m").refs() == before


@pytest.mark.parametrize("xet", ["on", "off"])
def test_ignored_files_are_not_stored(api, xet, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", xet == "off")
    repo = api.create_repo(f"lab/ignoring-{xet}").repo_id
    rules = "\ufeff.env\r\n!\n[z-a]\nlogs/\n!logs/keep\ndata/**\n!data/keep\n"
    for path in (".env", "a/.env", "a/x", "a/.gitignore", "logs/keep", "data/x", "data/keep"):
        Path("up", path).parent.mkdir(parents=True, exist_ok=True)
        Path("up", path).write_text("x")
    Path("up/.gitignore").write_bytes(rules.encode())
    api.upload_folder(repo_id=repo, folder_path="up")
    upload(api, repo, "b/.env")  # the stored rules apply
    assert set(api.list_repo_files(repo)) == {".gitignore", "a/.gitignore", "a/x", "data/keep"}
    Path("up/.gitignore").write_text("")  # new rules replace them at once
    api.upload_folder(repo_id=repo, folder_path="up")
    assert ".env" in api.list_repo_files(repo)


def test_a_private_repo_is_missing_to_those_without_the_token(api, server):
    repo = api.create_repo("lab/hidden", private=True).repo_id
    upload(api, repo, "x")
    api.create_repo(repo, exist_ok=True, private=False)  # as on huggingface.co, this changes nothing
    reads = [
        lambda client, name: client.model_info(name),
        lambda client, name: client.model_info(name, revision="main"),
        lambda client, name: client.list_repo_files(name),
        lambda client, name: client.list_repo_refs(name),
        lambda client, name: client.list_repo_commits(name),
        lambda client, name: client.get_paths_info(name, ["x"]),
        lambda client, name: client.hf_hub_download(name, "x", cache_dir=tempfile.mkdtemp(dir=".")),
    ]
    for private in (True, False, True):
        assert api.model_info(repo).private == private
        assert server.hub.repo(repo).refs()["format"] == (2 if private else 1)  # 0.2.0 opens only format 1
        for client in (api, HfApi(server.endpoint, False), HfApi(server.endpoint, "wrong")):
            is_hidden = private and client is not api
            assert bool(list(client.list_models(search=repo))) != is_hidden
            for read, name in itertools.product(reads, (repo, "hidden")):
                with pytest.raises(errors.RepositoryNotFoundError) if is_hidden else contextlib.nullcontext():
                    read(client, name)
        api.update_repo_settings(repo, private=not private)


def test_older_clients_ask_for_privacy_in_other_words(server):
    ask(server, "POST", "/api/repos/create", '{"name": "older", "private": true}', WRITER)
    hidden, missing = (ask(server, "GET", f"/lab/{name}/resolve/main/x") for name in ("older", "absent"))
    assert (hidden.status, hidden.body) == (404, missing.body)


def test_every_listed_ref_is_a_revision(api):
    repo = api.create_repo("lab/named").repo_id
    upload(api, repo, "x", b"old")
    api.create_tag(repo, tag="v1", revision="refs/heads/main")
    api.create_branch(repo, branch="refs/heads/exp/a", revision="refs/tags/v1")
    upload(api, repo, "x", b"new", revision="refs/heads/main")
    refs = api.list_repo_refs(repo)
    found = {}
    for ref in (*refs.branches, *refs.tags):
        assert api.model_info(repo, revision=ref.ref).sha == ref.target_commit
        assert api.list_repo_commits(repo, revision=ref.ref)[0].commit_id == ref.target_commit
        found[ref.ref] = Path(api.snapshot_download(repo, revision=ref.ref), "x").read_text()
    assert found == {"refs/heads/main": "new", "refs/heads/exp/a": "old", "refs/tags/v1": "old"}
    assert not api.revision_exists(repo, "refs/heads/v1")
    with pytest.raises(errors.BadRequestError):
        api.create_branch(repo, branch="refs/tags/v1")


@pytest.mark.parametrize("name", ["alone", "tree", "resolve", "refs"])
def test_a_repo_with_no_owner_is_labs(api, name):
    assert not api.repo_exists(name)
    api.create_repo(name)
    upload(api, name, "refs/x", name.encode())
    api.create_tag(name, tag="v1")
    for repo in (name, f"lab/{name}"):
        assert Path(api.snapshot_download(repo, revision="v1"), "refs/x").read_text() == name
        assert [entry.path for entry in api.list_repo_tree(repo, "refs")] == ["refs/x"]
        assert [tag.name for tag in api.list_repo_refs(repo).tags] == ["v1"]
    api.delete_tag(name, tag="v1")
    api.delete_repo(name)
    with pytest.raises(errors.RepositoryNotFoundError):
        api.list_repo_refs(name)


def test_an_upload_that_breaks_off_is_quiet_and_stores_nothing(tmp_path):
    line = json.dumps({"key": "file", "value": {"path": "x", "content": "eA=="}}) + "\n"
    with serving(tmp_path) as server:
        before = set(server.hub.root.rglob("*"))
        for route in ("commit", "paths-info", "preupload"):
            connection = http.client.HTTPConnection(server.endpoint.removeprefix("http://"), timeout=20)
            connection.request("POST", f"/api/models/lab/m/{route}/main", line, WRITER | {"Content-Length": "9999"})
            connection.sock.shutdown(socket.SHUT_WR)
            connection.sock.recv(1)  # until the server has seen it
            connection.close()
    assert server.log == ""
    assert set(server.hub.root.rglob("*")) == before


@pytest.mark.parametrize(
    "call",
    [
        lambda api: api.create_repo("lab/d", repo_type="dataset"),
        lambda api: api.dataset_info("lab/m"),
        lambda api: api.move_repo("lab/m", "lab/n"),
        lambda api: api.super_squash_history("lab/m"),
        lambda api: api.create_discussion("lab/m", "Title"),
        lambda api: api.unlike("lab/m"),
        lambda api: api.update_repo_settings("lab/m", gated="auto"),
        lambda api: list(api.list_models(filter="gguf")),
    ],
)
def test_an_unserved_call_is_refused_in_one_line(api, call):
    with pytest.raises(errors.BadRequestError) as refusal:
        call(api)
    assert "does not serve" in refusal.value.server_message
    assert "\n" not in refusal.value.server_message


def test_a_damaged_repo_gets_no_answer_that_clients_retry(api, server):
    repo = server.hub.repo(api.create_repo("lab/damaged").repo_id)
    upload(api, repo.id, "x", b"lost")
    repo.blob(repo.resolve("main")["files"]["x"]).unlink()
    try:
        assert ask(server, "GET", "/lab/damaged/resolve/main/x").status == 400
        (repo.folder / ".hub/refs.json").write_text("{")
        assert ask(server, "GET", "/api/models/lab/damaged").status == 400
    finally:
        shutil.rmtree(repo.folder)
