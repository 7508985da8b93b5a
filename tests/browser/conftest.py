import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from support import HOSTILE, LMLAB, SMALL, documents, write_jsonl

from lmlab.recipes.compare import compare

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def lab(tmp_path_factory):
    """A folder with a corpus full of markup, two comparisons on it under runs/, and a hub."""
    home = tmp_path_factory.mktemp("lab")
    rows = [
        {"id": f"{HOSTILE}{n}", "text": f"{HOSTILE[:60]} Việt {text} {text[::-1]}"}
        for n, text in enumerate(documents(120, 60))
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LMLAB_HUB", str(home / "hub"))
        corpus, changes = write_jsonl(home / "text.jsonl", rows), SMALL | {"train.steps": 130}
        compare(corpus, tokenizers="char,bpe:300,word", models="ngram", out=home / "runs" / "older")
        compare(
            corpus,
            tokenizers="char,bpe:300",
            budgets=2,
            config="tiny",
            set=changes,
            prompt=HOSTILE,
            out=home / "runs/c",
        )
    return home


@pytest.fixture(scope="package")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    assert chromium, "Install Chromium, or name it in CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=Path(chromium), args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def width():
    return 1280


@pytest.fixture
def page(browser, width):
    """Fails a test whose page runs injected code, reaches beyond this machine, or cuts anything off at the side."""
    page, outside = browser.new_page(viewport={"width": width, "height": 900}), []

    def block(route):
        outside.append(route.request.url)
        route.abort()

    page.route(lambda url: not url.startswith(("http://127.0.0.1:", "file:", "data:", "blob:")), block)
    yield page
    assert page.evaluate("window.injected") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    cut = "tables => tables.filter(table => table.scrollWidth > table.clientWidth + 1).map(table => table.innerText)"
    assert page.eval_on_selector_all(".lm-fit, .lm-bars", cut) == []
    assert outside == []
    page.close()


class Server:
    def __init__(self, lab):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._lab, self._port = lab, free.getsockname()[1]
        self.address = f"http://127.0.0.1:{self._port}"

    def start(self):
        command = [*LMLAB, "ui", "--corpus", "text.jsonl", "--port", str(self._port)]
        environment = os.environ | {"LMLAB_HUB": "hub"}
        self._process = subprocess.Popen(command, cwd=self._lab, env=environment, stdout=subprocess.PIPE, text=True)
        assert self.address in self._process.stdout.readline()

    def stop(self):
        self._process.kill()
        self._process.communicate()


@pytest.fixture(scope="package")
def server(lab):
    running = Server(lab)
    try:
        running.start()
        yield running
    finally:
        running.stop()


@pytest.fixture
def tab(page, server):
    def open_tab(name, load=True):
        if load:
            page.goto(server.address)
            expect(page.locator(".lm-tokens").first).to_be_visible()
        page.get_by_role("tab", name=name).click()
        return page.get_by_role("tabpanel").filter(visible=True)

    return open_tab
