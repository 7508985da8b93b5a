import pytest
from playwright.sync_api import expect
from support import HOSTILE

from lmlab.recipes.runs.folder import read_comparison, read_run

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("width", [1280, 390])
@pytest.mark.parametrize("is_comparison", [True, False])
def test_a_report_opens_by_itself_and_its_text_stays_text(lab, page, is_comparison, tmp_path):
    folder = lab / "runs/c" / ("" if is_comparison else read_comparison(lab / "runs/c").rows[0].runs[0])
    (tmp_path / "alone.html").write_bytes((folder / "report.html").read_bytes())
    page.goto((tmp_path / "alone.html").as_uri())
    result = (read_comparison if is_comparison else read_run)(folder)
    for row in result.get("rows", [result]):
        expect(page.locator("table").first).to_contain_text(f"{row['test']['bits_per_byte']:.3f}")
    assert page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)") == [768] * (
        3 + 2 * is_comparison
    )
    expect(page.locator(".lm-text b").first).to_have_text(HOSTILE)
    expect(page.locator("script")).to_have_count(0)
    for title in ("Learning curves", "Where the bits go", "Samples and evidence", "Best and worst documents", "Method"):
        expect(page.get_by_role("heading", name=title)).to_be_visible()


def test_every_model_shades_the_same_characters(lab, page):
    page.goto((lab / "runs/c/report.html").as_uri())
    first, second = (
        passage.locator("span").all_text_contents() for passage in page.locator(".lm-text:has(span)").all()
    )
    assert first == second
    assert len(first) > 20


def test_the_first_screen_says_what_to_choose_and_how_sure_that_is(lab, page):
    page.goto((lab / "runs/c/report.html").as_uri())
    expect(page.locator(".verdict p").first).to_contain_text("95% interval")
    for first in (page.locator("table").first, page.locator("img").first):
        expect(first).to_be_in_viewport(ratio=1)
    expect(page.get_by_text("it is the paired interval that decides")).to_be_visible()


def test_a_report_follows_the_dark_theme(lab, page):
    page.goto((lab / "runs/c/report.html").as_uri())
    for scheme, background in (("light", "rgb(255, 255, 255)"), ("dark", "rgb(24, 24, 24)")):
        page.emulate_media(color_scheme=scheme)
        expect(page.locator("html")).to_have_css("background-color", background)
    expect(page.locator("img").first).not_to_have_css("filter", "none")
