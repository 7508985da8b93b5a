import random

import pytest
from support import documents

from lmlab.tokenizer import repeats, spans
from lmlab.tokenizer.load import load_tokenizer
from lmlab.tokenizer.spec import KINDS, parse_spec
from lmlab.tokenizer.train import train_tokenizer

PARTS = ["a", "B", "ệ", "漢", "7", ".", "'", " ", " ", " ", " " * 33, "\n", "\t", "\xa0", "\u3000", "\0", "x" * 70]
PARTS += ["\r", "\x0e", "\u2003", "\x85", ")", "\u0301"]


def texts(count):
    rng = random.Random(0)
    return ["".join(rng.choices(PARTS, k=rng.randrange(12))) for _ in range(count)]


@pytest.mark.parametrize("kind", [*KINDS, "bpe+case+digits3", "word+case", "unigram+phrases"])
def test_word_by_word_gives_the_ids_of_the_whole_text(kind, monkeypatch):
    monkeypatch.setattr(spans, "BATCH_CHARACTERS", 2000)
    monkeypatch.setattr(repeats, "_MOST_REMEMBERED", 100)
    tokenizer, some = train_tokenizer(parse_spec(kind), texts(300)), ["", *texts(1000), ""]
    assert [ids.tolist() for ids in tokenizer.encode_all(some)] == [tokenizer.backend.encode(t).ids for t in some]


def test_a_token_of_two_words_that_a_user_added_stays_whole(tmp_path):
    tokenizer = train_tokenizer(parse_spec("bpe:300"), documents())
    tokenizer.backend.add_tokens(["New York"])
    tokenizer.save(tmp_path)
    assert load_tokenizer(tmp_path).encode("New York").tolist() == [300]


def test_distinct_words():
    assert list(repeats.distinct_words(["a b  b", "", "a b\nc "])) == ["a", " b", "  b", " b\nc", " "]
