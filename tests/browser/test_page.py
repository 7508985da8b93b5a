import os
import socket
import subprocess

import pytest
from playwright.sync_api import expect
from support import BUGS, HOSTILE, LMLAB

pytestmark = pytest.mark.browser
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def address(lab):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command, environment = (
        [*LMLAB, "ui", "--corpus", "text.jsonl", "--port", str(port)],
        os.environ | {"LMLAB_HUB": "hub"},
    )
    with subprocess.Popen(command, cwd=lab, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert f"http://127.0.0.1:{port}" in process.stdout.readline()
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.fixture
def tab(page, address):
    def open_tab(name):
        page.goto(address)
        expect(page.locator(".lm-tokens").first).to_be_visible()
        page.get_by_role("tab", name=name).click()
        return page.get_by_role("tabpanel").filter(visible=True)

    return open_tab


def test_tokenizers(tab):
    view = tab("Tokenizers")
    view.get_by_label("Text", exact=True).fill(HOSTILE + "ệ")
    expect(view.locator(".lm-tokens").nth(1).locator("bdi")).to_have_text(list(HOSTILE.replace(" ", "·") + "ệ"))


def test_counts(tab):
    view = tab("Counts")
    expect(view.locator(".lm-bars")).to_contain_text("urgent 50.0% 2/4")
    expect(view).to_contain_text("The rows behind it: 4 of 25")
    view.get_by_label("Training text").fill(BUGS + "the bug is broken")
    expect(view.locator(".lm-bars")).to_contain_text("broken 40.0% 2/5")
    view.get_by_label("Context").fill(HOSTILE)
    expect(view).to_contain_text("No estimate")
    expect(view.locator(".lm-text b")).to_have_text(HOSTILE)
    view.get_by_label("backoff").check()
    expect(view.locator(".lm-bars")).to_contain_text("6/30")
    view.get_by_label("Training text").fill("")
    expect(view.get_by_role("alert")).to_contain_text("Give some training text")


def test_models(tab):
    view = tab("Models")
    expect(view.locator(".lm-bars")).to_have_count(2)
    view.get_by_label("Text", exact=True).fill(HOSTILE)
    view.get_by_label("Models and snapshots").fill("step-10")
    view.get_by_role("option").first.click()
    view.get_by_label("Models and snapshots").blur()
    view.get_by_role("button", name="Run the models").click()
    expect(view.locator(".lm-bars")).to_have_count(3)
    expect(view.locator(".lm-text:has(span)")).to_have_text([HOSTILE] * 3)


def test_blind_review(tab, lab):
    view, before = tab("Blind review"), len(list(lab.glob("runs/c/votes/*")))
    expect(view.locator(".lm-text")).to_have_count(3)
    assert not {"char", "bpe:300"} & set(view.inner_text().split())
    view.get_by_label("off topic").last.check()
    view.get_by_role("button", name="A is better").click()
    view.get_by_text("Standings so far").click()
    expect(view.locator("table")).to_contain_text("off topic")
    assert len(list(lab.glob("runs/c/votes/*"))) == before + 1
    assert "Win rate" in (lab / "runs/c/report.html").read_text()
