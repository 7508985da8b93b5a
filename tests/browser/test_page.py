import re
import shutil

import pytest
from playwright.sync_api import expect
from support import BUGS, HOSTILE

from lmlab.recipes.count import count

pytestmark = pytest.mark.browser
at_each_width = pytest.mark.parametrize("width", [1024, 390])


def name_tokenizers(view, names):
    view.get_by_role("textbox", name="Tokenizers").fill(names)
    view.get_by_role("textbox", name="Tokenizers").press("Enter")


@at_each_width
def test_tokenizers(tab, lab):
    view = tab("Tokenizers")
    view.get_by_label("Text", exact=True).fill(HOSTILE + "ệ")
    expect(view.locator(".lm-tokens").nth(1).locator("bdi")).to_have_text(list(HOSTILE.replace(" ", "·") + "ệ"))
    [run] = lab.glob("runs/older/runs/*char*")
    name_tokenizers(view, f"bpe:333+case, bpee, {run}")
    expect(view.get_by_role("alert")).to_contain_text("No tokenizer is called bpee")
    expect(view.locator(".lm-tokens")).to_have_count(2)
    expect(view).to_contain_text("from a vocabulary of 333")
    expect(view).to_contain_text(re.compile("→ a tab.*code point"))


def test_no_chip_is_blank(tab, lab):
    (lab / "hearts").write_text("I ❤️ e\u0334\t" * 9)
    name_tokenizers(
        view := tab("Tokenizers"), count(lab / "hearts", tokenizer="char", split=False, out=lab / "h").folder
    )
    view.get_by_label("Text", exact=True).fill("❤️e\u0334\t")
    expect(view.locator("bdi")).to_have_text(["❤", "‹U+FE0F›", "e", "◌\u0334", "→"])


@at_each_width
def test_counts(tab):
    view = tab("Counts")
    expect(view.locator(".lm-bars")).to_contain_text("urgent 50.0% = 2/4")
    expect(view).to_contain_text("The rows behind it: 4 of 25")
    view.get_by_label("Training text").fill(BUGS + "the bug is broken")
    expect(view.locator(".lm-bars")).to_contain_text("broken, urgent 40.0% each = 2/5")
    view.get_by_label("Context").fill(HOSTILE)
    expect(view).to_contain_text("No estimate")
    expect(view.locator(".lm-text b")).to_have_text(HOSTILE)
    view.get_by_label("backoff").check()
    expect(view.locator(".lm-bars")).to_contain_text("6/30")
    view.get_by_label("Training text").fill("")
    expect(view.get_by_role("alert")).to_contain_text("Give some training text")
    view.get_by_label("Training text").fill(BUGS)
    view.get_by_label("Context").fill("the")
    view.get_by_label("kneser-ney").check()
    view.get_by_label("Greedy").check()
    expect(view.locator(".lm-text")).to_have_text(re.compile("^the bug is (urgent|broken)$"))


def test_characters_are_smoothed_over_the_texts_own_alphabet(tab):
    view = tab("Counts")
    view.get_by_label("Training text").fill("abc\nabd\nabc")
    view.get_by_label("Context").fill("ab")
    view.get_by_label("add-k", exact=True).check()
    view.get_by_label("Tokens", exact=True).click()
    view.get_by_role("option", name="char").click()
    view.get_by_label("number input for k, for add-k").fill("0.5")
    expect(view.locator(".lm-bars")).to_have_text(
        "c 45.5% = (2 + 0.5) / (3 + 0.5 × 5) d 27.3% = (1 + 0.5) / (3 + 0.5 × 5) "
        "a, b, <end> 9.1% each = (0 + 0.5) / (3 + 0.5 × 5)"
    )


@pytest.mark.parametrize("typed", ["", "2.5"])
def test_a_bad_number_is_explained_in_place_of_the_results(tab, typed):
    view = tab("Counts")
    expect(view.locator(".lm-bars")).to_be_visible()
    view.get_by_label("number input for Order").fill(typed)
    expect(view.get_by_role("alert")).to_have_text("Order: give a whole number from 1 to 6.")
    expect(view.locator(".lm-bars")).to_have_count(0)


def test_a_reload_keeps_what_was_typed_and_messages_show_code_as_code(tab):
    tab("Counts").get_by_label("Context").fill("build is")
    view = tab("Tokenizers", load=False)
    view.get_by_label("Text", exact=True).fill("kept")
    name_tokenizers(view, "byte")
    expect(view.locator("bdi")).to_have_text(list("kept"))
    expect(tab("Counts").locator(".lm-bars")).to_contain_text("broken 100.0%")
    expect(tab("Tokenizers", load=False).locator("bdi")).to_have_text(list("kept"))
    name_tokenizers(view, "")
    expect(view.get_by_role("alert").locator("code")).to_have_text("word, bpe:1024")


def add_model(view, name):
    view.get_by_label("Models and snapshots").fill(name)
    view.get_by_role("option").first.click()
    view.get_by_label("Models and snapshots").blur()


def run_models(view, text):
    view.get_by_label("Text", exact=True).fill(text)
    view.get_by_role("button", name="Run the models").click()


@at_each_width
def test_models(tab):
    view = tab("Models")
    expect(view.locator(".lm-bars")).to_have_count(2)
    expect(view).to_contain_text(re.compile(r"Stopped: .*limit \w+ 240 tokens"))
    add_model(view, "step-10")
    run_models(view, HOSTILE + " ")
    expect(view.locator(".lm-bars")).to_have_count(3)
    assert view.locator(".lm-text:has(span), .lm-text b").all_text_contents() == [HOSTILE] * 6
    expect(view).to_contain_text("The space at the end is left out")
    run_models(view, "")
    expect(view).to_contain_text("Type some text")


def test_a_retrained_run_is_loaded_again(tab, lab):
    for word in ("cat", "dog"):
        shutil.rmtree(lab / "runs/again", ignore_errors=True)
        count([f"the {word}"], tokenizer="plain-word", smoothing="none", split=False, out=lab / "runs/again")
        if word == "cat":
            expect((view := tab("Models")).locator(".lm-bars")).to_have_count(2)
            add_model(view, "runs/again")
        run_models(view, "the")
        expect(view.locator(".lm-bars").last).to_contain_text(f"{word} 100.0%")
