import base64
import http.client
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support import LMLAB

from lmlab.recipes.hub.guard import LARGEST_COMMIT, Guard
from lmlab.recipes.hub.names import HubError
from lmlab.recipes.hub.store import Hub, verify

TOKEN = "test-token"
WRITER = {"Authorization": f"Bearer {TOKEN}", "Content-Type": "application/json"}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    home = tmp_path_factory.mktemp("server")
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
        log = process.stdout.read()
    assert TOKEN not in log
    assert "Traceback" not in log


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
