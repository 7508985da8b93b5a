import pytest
from playwright.sync_api import expect
from support import HOSTILE

from lmlab.recipes.runs.folder import read_comparison, read_run

pytestmark = pytest.mark.browser


@pytest.mark.parametrize("pattern", ["runs/c", "runs/c/runs/*char*"])
def test_a_report_opens_by_itself_and_its_text_stays_text(lab, page, pattern, tmp_path):
    [folder] = lab.glob(pattern)
    (tmp_path / "alone.html").write_bytes((folder / "report.html").read_bytes())
    page.goto((tmp_path / "alone.html").as_uri())
    result = (read_comparison if pattern == "runs/c" else read_run)(folder)
    for row in result.get("rows", [result]):
        expect(page.locator("table").first).to_contain_text(f"{row['test']['bits_per_byte']:.3f}")
    assert page.eval_on_selector_all("img", "images => images.map(image => image.naturalWidth)") == [768] * 3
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
