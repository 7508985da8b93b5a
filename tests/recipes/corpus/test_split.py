import random
from pathlib import Path

import datasets
import pytest
from support import VOCABULARY, documents, prose, saved

from lmlab.configs.errors import UserError
from lmlab.recipes.corpus import split
from lmlab.recipes.corpus.leaks import check_leaks
from lmlab.recipes.intake import read_corpus
from lmlab.recipes.load import get_tokenizer


def sides(source, **options):
    corpus = read_corpus(source, **options)
    return {text: name for name, split in corpus.splits.items() for text in split["text"]}


def test_the_default_corpus():
    splits = read_corpus().splits
    assert isinstance(splits, datasets.DatasetDict)
    assert splits.num_rows == {"train": 215, "validation": 10, "test": 12}


def test_the_split_is_90_5_5_and_depends_on_each_document_alone():
    texts = documents(2000, words=20)
    found = sides(texts)
    assert len(found) == 2000
    assert all(70 < list(found.values()).count(name) < 130 for name in ("validation", "test"))
    assert sides(texts[::-1]) == found
    assert sides(texts[:500]).items() <= found.items()


def test_file_names_do_not_matter():
    for folder, order in (("a", 1), ("b", -1)):
        Path(folder).mkdir()
        for number, text in enumerate(documents(60)[::order]):
            Path(folder, f"{folder}{number}.txt").write_text(text)
    assert sides("a") == sides("b")


@pytest.mark.parametrize("count", [3, 4, 7, 12])
def test_a_tiny_corpus_fills_every_split(count):
    assert set(sides(documents(count)).values()) == {"train", "validation", "test"}


def letters(first, last):
    return lambda rng: "".join(chr(rng.randint(first, last)) for _ in range(rng.randint(2, 7)))


@pytest.mark.parametrize(
    ("word", "space"),
    [
        (lambda rng: rng.choice(VOCABULARY), " "),
        (letters(0x430, 0x44F), " "),
        (letters(0xE01, 0xE2E), ""),
        (lambda rng: chr(rng.randint(0x4E00, 0x5A00)), ""),
    ],
    ids=["latin", "cyrillic", "thai", "chinese"],
)
def test_a_copy_with_one_word_in_twenty_changed_never_crosses(word, space):
    rng, twins = random.Random(1), []
    for _ in range(400):
        words = [word(rng) for _ in range(rng.choice([20, 40, 100, 600]))]
        changed = list(words)
        for place in rng.sample(range(len(words)), len(words) // 20):
            changed[place] = word(rng)
        twins.append((space.join(words), space.join(changed)))
    texts = [text for twin in twins for text in twin]
    found, copies = sides(texts), read_corpus(texts).summary["copies"]
    assert all(found[original] == found[copy] for original, copy in twins)
    assert copies["exact"] + copies["near"] == 400  # and no unrelated documents were joined


def test_copies_are_kept_even_rewrapped_or_shouted():
    texts = [copy for text in documents(100) for copy in (text, text, text.replace(" ", "\n").upper())]
    corpus = read_corpus(texts)
    assert corpus.summary["copies"] == {"exact": 100, "near": 100}
    assert sum(corpus.splits.num_rows.values()) == 300
    assert all(rows % 3 == 0 for rows in corpus.splits.num_rows.values())


def test_groups_stay_together_and_are_never_cut():
    rows = [{"text": prose(n, 4000 if n < 3 else 30), "Source": f"book {n % 4}"} for n in range(8)]
    found = sides(rows, group_by="source")
    assert all(found[rows[n]["text"]] == found[rows[n + 4]["text"]] for n in range(4))
    with pytest.raises(UserError, match="gives 2 groups, and a split needs 3"):
        read_corpus(rows[:2], group_by="source")


@pytest.mark.parametrize("line_end", ["\n", " "])
def test_one_big_file_is_cut_into_contiguous_sections(line_end):
    book = prose(0, 20_000).replace("\n", line_end)
    Path("book.txt").write_text(book)
    corpus = read_corpus("book.txt", documents="file")
    parts = sorted((int(d.id.partition("§")[2]), d.text) for name in corpus.splits for d in corpus.documents(name))
    assert "".join(text for _, text in parts) == book
    assert all(text.endswith("\n" if line_end == "\n" else ".") for _, text in parts[:-1])
    assert len(corpus.splits) == 3
    assert corpus.summary.notes[0].code == "sections"


def test_an_already_split_folder_keeps_its_held_out_files_whole_and_is_checked():
    train, fresh = prose(0, 5000), prose(1, 300)
    Path("given").mkdir()
    Path("given/train.txt").write_text(train)
    Path("given/dev.txt").write_text(f"{train[:2000]}\n<|endoftext|>\n{fresh}")
    corpus = read_corpus("given", documents="file")
    assert corpus.splits.num_rows == {"train": 1, "validation": 2}
    [worst] = check_leaks(corpus)["validation"]["worst"]
    assert worst == {"id": "dev.txt#1", "share": 1.0}

    Path("given/dev.txt").rename("given/test.txt")
    rows = read_corpus("given", documents="file").splits.num_rows
    assert rows["test"] == 2
    assert rows["validation"] > 0


@pytest.mark.parametrize(
    "layout",
    [
        "train.en valid.en test.en",
        "train/part.txt valid/part.txt test/part.txt",
        "wiki.train.raw wiki.valid.raw wiki.test.raw",
        "xx-ud-train.txt xx-ud-dev.txt xx-ud-test.txt",
        "data/training.txt data/val.txt data/eval.txt",
        "train_10M/a.train dev/a.dev test/a.test",
        "data/train_sft-00000-of-00001-2d5a.txt data/validation-00000-of-00001.txt data/test_sft-00000-of-00001.txt",
        "test_project/Train1.txt test_project/Dev.txt test_project/Test.txt",
    ],
)
def test_given_splits_under_the_names_that_datasets_knows(layout):
    for seed, name in enumerate([*layout.split(), "README.md"]):
        saved(f"given/{name}", prose(seed))
    assert sides("given") == {prose(0): "train", prose(1): "validation", prose(2): "test"}


def test_a_datasets_own_names_for_its_splits():
    given = {name: [name] for name in ("train_sft", "test_sft", "validation_matched", "unsupervised")}
    assert sides(given) == {"train_sft": "train", "test_sft": "test", "validation_matched": "validation"}


@pytest.mark.parametrize("others", ["{}.md", "tests/test_{}.py"])
def test_two_notes_among_many_are_no_split(others):
    for seed, name in enumerate(["training.md", "test-ideas.md", *map(others.format, range(20))]):
        saved(f"notes/{name}", prose(seed))
    assert len(sides("notes")) == 22


def formulaic(count):
    rng = random.Random(0)
    return ["the " + " and the ".join(rng.choices(VOCABULARY[:9], k=5)) for _ in range(count)]


@pytest.mark.parametrize("share", [None, 0.15])
@pytest.mark.parametrize(
    "texts",
    [
        lambda: [prose(0, 30_000)],
        lambda: [prose(seed, 12_000 if seed == 3 else 2000) for seed in range(14)],
        lambda: documents(160, 400),
        lambda: documents(330),
        lambda: [prose(999, 40_000), *documents(500)],
        lambda: formulaic(5000),
    ],
    ids=["a book", "14 files", "160 chapters", "330 notes", "a book among notes", "formulaic lines"],
)
def test_each_side_has_20_units_and_about_its_share(texts, share):
    found = read_corpus(texts(), held_out=share).summary["splits"]
    assert sum(side["bytes"] for side in found.values()) == sum(map(len, texts()))
    for side in (found["validation"], found["test"]):
        assert side["documents"] >= 20
        assert 0.7 <= side["bytes"] / sum(map(len, texts())) / (share or 0.05) <= 1.5


def test_too_little_text_is_told_before_training(lmlab):
    err = lmlab.run("compare", saved("a.txt", "\n".join(VOCABULARY[:40])), "--models", "ngram")[2]
    assert err.index("no interval, and no winner") < err.index("count model")


def test_held_out_sides_are_capped(monkeypatch):
    monkeypatch.setattr(split, "MOST_HELD_OUT_BYTES", 8000)
    found = read_corpus(documents(3001)).summary["splits"]
    assert all(5600 <= found[name]["bytes"] <= 8000 for name in ("validation", "test"))


@pytest.mark.parametrize("seed", range(4))
def test_two_editions_of_a_book_do_not_leak_into_each_other(seed):
    rng, book = random.Random(seed), prose(seed, 30_000)
    edited = " ".join(rng.choice(VOCABULARY) if rng.random() < 0.05 else word for word in book.split(" "))
    corpus = read_corpus([book, prose(99, 37) + edited + prose(98, 3000 * seed**2)])
    assert len(corpus.splits) == 3
    assert all(case["share"] < 0.1 for found in check_leaks(corpus).values() for case in found["worst"])


def test_adding_to_a_book_leaves_its_sections_where_they_were():
    book = prose(0, 40_000)
    before, after = sides([book]), sides([prose(1, 500) + book + prose(2, 1500)])
    held_out = {(text, side) for text, side in before.items() if side != "train"}
    assert len(held_out & after.items()) >= 0.95 * len(held_out)


def test_half_a_document_copied_shows_as_about_half():
    corpus = read_corpus({"train": documents(20, 200), "test": [prose(3, 200) + prose(99, 200)], "validation": ["x"]})
    assert check_leaks(corpus)["test"]["share"] == pytest.approx(0.48, abs=0.04)


def test_tokenizers_never_see_held_out_text():
    corpus = read_corpus({"train": documents(20), "validation": ["ж" * 50], "test": ["я" * 50]})
    assert get_tokenizer("char", corpus).size == 257


def test_a_sample_is_bounded_seeded_and_from_all_over():
    corpus = read_corpus([prose(0, 50_000)], split=False)
    sample = [document.text for document in corpus.sample("train", 30_000)]
    assert sample == [document.text for document in corpus.sample("train", 30_000)]
    assert 20_000 < sum(map(len, sample)) < 40_000
    assert next(corpus.texts("train")).index(sample[-1]) > corpus.bytes("train") * 0.8
