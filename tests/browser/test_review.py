import json
import shutil

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.browser


@pytest.fixture(autouse=True)
def votes(lab):
    for folder in lab.glob("runs/*/votes"):
        shutil.rmtree(folder)
    return lambda name: [json.loads(path.read_bytes()) for path in lab.glob(f"runs/{name}/votes/*")]


@pytest.fixture
def view(tab):
    expect((view := tab("Blind review")).get_by_role("status")).to_have_text("c has 0 votes.")
    return view


def vote(view, choice="A is better"):
    view.get_by_role("button", name=choice).click()
    expect(view.get_by_role("status")).to_contain_text(f"Saved: {choice}.")


def choose(view, name):
    view.get_by_label("Comparison").click()
    view.get_by_role("option", name=name).click()
    expect(view.get_by_role("status")).to_contain_text(f"{name} has")


@pytest.mark.parametrize("width", [1280, 390])
def test_a_vote_is_blind_and_reaches_the_report(view, lab, votes):
    assert not {"char", "bpe:300"} & set(view.inner_text().split())
    view.get_by_label("off topic").last.check()
    vote(view)
    view.get_by_text("Standings so far").click()
    expect(view.locator("table")).to_contain_text("off topic")
    assert len(votes("c")) == 1
    assert "Win rate" in (lab / "runs/c/report.html").read_text()


@pytest.mark.parametrize("milliseconds", [0, 300])
def test_two_quick_clicks_are_one_vote_which_can_be_undone(view, page, votes, milliseconds):
    shown = view.locator(".lm-text").all_text_contents()
    view.get_by_role("button", name="A is better").click()
    page.wait_for_timeout(milliseconds)
    view.get_by_role("button", name="B is better").click(force=True)
    expect(view.get_by_role("status")).to_have_text("Saved: A is better. c has 1 vote.")
    view.get_by_role("button", name="Undo").click()
    expect(view.get_by_role("status")).to_have_text("c has 0 votes.")
    vote(view, "B is better")
    [saved] = votes("c")
    assert (saved["winner"], saved["prompt"] + "…") == (1, shown[0])
    view.get_by_role("button", name="Next pair").click()
    expect(view.get_by_role("status")).to_have_text("c has 1 vote.")


def test_a_ballot_and_the_standings_outlast_a_restart(view, server, votes, browser):
    server.stop()
    server.start()
    vote(view)
    assert len(votes("c")) == 1
    with browser.new_page() as other:
        other.goto(server.address)
        expect(other.locator(".lm-tokens").first).to_be_visible()
        other.get_by_role("tab", name="Blind review").click()
        other.get_by_text("Standings so far").click()
        expect(other.locator("table")).to_contain_text("100%")


def test_the_chosen_comparison_stays_chosen(view, tab, votes):
    choose(view, "older")
    tab("Counts", load=False)
    expect(tab("Blind review", load=False).get_by_label("Comparison")).to_have_value("older")
    vote(view)
    assert (len(votes("older")), votes("c")) == (1, [])


def test_a_vote_finds_a_renamed_comparison_that_has_lost_a_model(view, tab, lab, votes):
    shutil.copytree(lab / "runs/older", lab / "runs/copy")
    tab("Counts", load=False)
    tab("Blind review", load=False)
    choose(view, "copy")
    shutil.rmtree(next(lab.glob("runs/copy/runs/*char*")))
    (lab / "runs/copy").rename(lab / "runs/renamed")
    vote(view)
    assert len(votes("renamed")) == 1
    view.get_by_role("button", name="Next pair").click()
    expect(view.get_by_role("status")).to_have_text("renamed has 1 vote.")
    shutil.rmtree(lab / "runs/renamed")
    view.get_by_role("button", name="A tie").click()
    expect(view.get_by_role("alert")).to_contain_text("Nothing was saved")
