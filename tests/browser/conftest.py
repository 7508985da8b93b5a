import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright
from support import HOSTILE, SMALL, documents, write_jsonl

from lmlab.recipes.compare import compare


@pytest.fixture(scope="package")
def lab(tmp_path_factory):
    """A folder with a corpus full of markup, a comparison on it under runs/, and a hub."""
    home = tmp_path_factory.mktemp("lab")
    rows = [
        {"id": f"{HOSTILE}{n}", "text": f"{HOSTILE[:60]} Việt {text} {text[::-1]}"}
        for n, text in enumerate(documents(120, 60))
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LMLAB_HUB", str(home / "hub"))
        corpus, out = write_jsonl(home / "text.jsonl", rows), home / "runs" / "c"
        compare(
            corpus, tokenizers="char,bpe:300", config="tiny", set=SMALL | {"train.steps": 160}, prompt=HOSTILE, out=out
        )
    return home


@pytest.fixture(scope="package")
def browser():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    assert chromium, "Install Chromium, or name it in CHROMIUM."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=Path(chromium), args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(params=[1280, 380], ids=["wide", "narrow"])
def page(browser, request):
    """Fails a test whose page runs injected code, reaches beyond this machine, or is wider than its window."""
    page, outside = browser.new_page(viewport={"width": request.param, "height": 900}), []

    def block(route):
        outside.append(route.request.url)
        route.abort()

    page.route(lambda url: not url.startswith(("http://127.0.0.1:", "file:", "data:", "blob:")), block)
    yield page
    assert page.evaluate("window.injected") is None
    assert page.evaluate("document.documentElement.scrollWidth") <= request.param
    assert outside == []
    page.close()
