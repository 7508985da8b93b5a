import random
from pathlib import Path

import datasets
import pytest
from support import VOCABULARY, documents, prose

from lmlab.configs.errors import UserError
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
    corpus = read_corpus("book.txt")
    parts = sorted((int(d.id.partition("§")[2]), d.text) for name in corpus.splits for d in corpus.documents(name))
    assert "".join(text for _, text in parts) == book
    assert all(text.endswith("\n" if line_end == "\n" else ".") for _, text in parts[:-1])
    assert len(corpus.splits) == 3
    assert "unseen sections" in corpus.summary["notes"][0]


def test_an_already_split_folder_keeps_its_held_out_files_whole_and_is_checked():
    train, fresh = prose(0, 5000), prose(1, 300)
    Path("given").mkdir()
    Path("given/train.txt").write_text(train)
    Path("given/dev.txt").write_text(f"{train[:2000]}\n<|endoftext|>\n{fresh}")
    corpus = read_corpus("given")
    assert corpus.splits.num_rows == {"train": 1, "validation": 2}
    [worst] = check_leaks(corpus)["validation"]["worst"]
    assert worst == {"id": "dev.txt#1", "share": 1.0}

    Path("given/dev.txt").rename("given/test.txt")
    rows = read_corpus("given").splits.num_rows
    assert rows["test"] == 2
    assert rows["validation"] > 0


@pytest.mark.parametrize("pattern", ["{}.en", "{}/part.txt", "data/{}-00000-of-00001.txt"])
def test_other_usual_names_of_splits(pattern):
    for seed, name in enumerate(("train", "test", "valid")):
        Path("given", pattern.format(name)).parent.mkdir(parents=True, exist_ok=True)
        Path("given", pattern.format(name)).write_text(prose(seed))
    assert sides("given") == {prose(0): "train", prose(1): "test", prose(2): "validation"}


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
    assert len(before.items() & after.items()) > 0.95 * len(before)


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
