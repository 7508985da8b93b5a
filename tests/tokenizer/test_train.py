import itertools
import os
import random
import subprocess
import sys

import pytest
from support import documents
from transformers import AutoTokenizer, GPT2Config

from lmlab.tokenizer.load import load_tokenizer
from lmlab.tokenizer.spans import spans
from lmlab.tokenizer.spec import KINDS, LOSSLESS_KINDS, TokenizerError, parse_spec
from lmlab.tokenizer.train import train_tokenizer
from lmlab.tokenizer.view import cut

TEXTS = [*documents(), " हिन्दी हिन्दी Việt Việt <0x41> <0xE6> <|endoftext|> <|endoftext|>", "Đà İzmir ẞ Σ 12345 " * 3]
NAMES = [
    "+".join([kind, *options])
    for kind in LOSSLESS_KINDS
    for count in range(4)
    for options in itertools.combinations(KINDS[kind].options, count)
    if not {"digits1", "digits3"} <= {*options}
]
AWKWARD = [
    "",
    "a  b\nc",
    " lead",
    "trail  ",
    "a漢b",
    "<0x41><0xE6>",
    "x<|endoftext|>y",
    "\0\r\t\x85",
    "it 's , .",
    "👩‍🔬",
    "The USA. Đà  İzmir ẞß Σς ǅ McDonald\nI A",
    "\x0e \x0eT \x0et \x0e\x0f\x0e The \x0f \x0e",
    "x" * 3000 + "1234567" * 30,
]


def train(name, texts=TEXTS):
    return train_tokenizer(parse_spec(name), texts)


def any_unicode(seed):
    rng = random.Random(seed)
    ranges = [(0, 0x7F), (0x20, 0x20), (0x80, 0x7FF), (0x800, 0xD7FF), (0xE000, 0xFFFF), (0x10000, 0x10FFFF)]
    return "".join(chr(rng.randint(*rng.choice(ranges))) for _ in range(rng.randrange(60)))


@pytest.mark.parametrize("kind", NAMES)
def test_any_text_comes_back_and_plain_autotokenizer_agrees(kind, tmp_path):
    tokenizer = train(kind)
    tokenizer.save(tmp_path)
    GPT2Config().save_pretrained(tmp_path)  # which tempts AutoTokenizer to use GPT-2's own pipeline
    stock, reloaded = AutoTokenizer.from_pretrained(tmp_path), load_tokenizer(tmp_path)
    assert reloaded.fingerprint == tokenizer.fingerprint
    assert (len(stock), stock.eos_token_id) == (tokenizer.size, tokenizer.end_id)
    for text in [*AWKWARD, TEXTS[0], *map(any_unicode, range(100))]:
        ids = reloaded.encode(text).tolist()
        assert tokenizer.end_id not in ids
        assert tokenizer.decode(ids) == stock.decode(ids) == text
        assert stock(text, split_special_tokens=True)["input_ids"] == [tokenizer.end_id, *ids]


@pytest.mark.parametrize(
    "name",
    [
        "word:400",
        "char",
        "bpe:400",
        "unigram:400",
        "unigram",
        "byte",
        "plain-word",
        "wordpiece+phrases",
        "unigram+phrases+case",
    ],
)
def test_training_is_deterministic(name):
    assert len({train(name).fingerprint for _ in range(4)}) == 1


@pytest.mark.parametrize("kind", ["word", "bpe", "unigram", "wordpiece"])
def test_the_size_asked_for_is_the_size_given(kind):
    assert train(f"{kind}:400").size == 400


@pytest.mark.parametrize("threads", ["1", "5"])
def test_unigram_is_the_same_in_another_process_with_other_threads(threads, tmp_path):
    code = (
        "import sys; from lmlab.tokenizer.train import Spec, train_tokenizer;"
        "print(train_tokenizer(Spec('unigram', 600), [sys.stdin.buffer.read().decode()]).fingerprint)"
    )
    scratch, text = tmp_path / "tệp, tạm", "\n".join(TEXTS)  # the trainer reads a comma as the end of a path
    scratch.mkdir()
    env = os.environ | {"RAYON_NUM_THREADS": threads, "OMP_NUM_THREADS": threads, "TMPDIR": str(scratch)}
    done = subprocess.run([sys.executable, "-c", code], input=text.encode(), env=env, capture_output=True, check=True)
    assert (done.stdout.decode().strip(), done.stderr) == (train("unigram:600", [text]).fingerprint, b"")


def test_unigram_keeps_common_words_whole():
    tokenizer = train("unigram:300", [" that those" * 50])
    assert [token.label for token in cut(tokenizer, " those that")] == ["·those", "·that"]


@pytest.mark.parametrize("size", [257, 258, 50_000])
@pytest.mark.parametrize("texts", [[], [""], ["a"], AWKWARD * 2, ["▁ <unk>\t" * 9], ["𠀀" * 9000], TEXTS])
def test_unigram_trains_on_any_text_at_any_size(texts, size):
    tokenizer, text = train(f"unigram:{size}", texts), "".join([*AWKWARD, *texts])
    assert 257 <= tokenizer.size <= size
    assert tokenizer.decode(tokenizer.encode(text)) == text


def test_word_spells_what_it_lacks_in_characters_then_bytes():
    labels = [token.label for token in cut(train("word"), "x हिन्दी ệq漢")]
    assert labels == ["x", "·हिन्दी", "·", "ệ", "q", "‹E6›", "‹BC›", "‹A2›"]


def test_one_bad_byte_spoils_no_character_beside_it():
    tokenizer = train("char")
    assert tokenizer.decode([*tokenizer.encode("漢"), 0xFF, *tokenizer.encode("字")]) == "漢\ufffd字"


@pytest.mark.parametrize("name", ["bpe", "bpe+case", "bpe+phrases+case", "wordpiece+phrases"])
@pytest.mark.parametrize("space", [" ", ""])
def test_cutting_long_text_into_spans_changes_no_id(name, space):
    text = "   \n".join(documents(600)).replace(" ", space)
    tokenizer = train(name, [text[:20_000]])
    assert len(list(spans(text))) > 1
    assert tokenizer.encode(text).tolist() == tokenizer.backend.encode(text).ids


def test_plain_word_sorts_its_words_and_puts_special_tokens_last():
    tokenizer = train("plain-word", ["Abeni is brilliant"])
    assert tokenizer.encode("Abeni is brilliant").tolist() == [0, 2, 1]
    assert (tokenizer.encode("new <|endoftext|>").tolist(), tokenizer.end_id) == ([3, 3], 4)


def test_literal_special_tokens_are_ordinary_words(tmp_path):
    train("plain-word", ["a <unk> <|endoftext|>"]).save(tmp_path)
    tokenizer, text = load_tokenizer(tmp_path), "<unk> <|endoftext|> a new"
    stock = AutoTokenizer.from_pretrained(tmp_path, split_special_tokens=True)
    assert tokenizer.encode(text).tolist() == stock(text, add_special_tokens=False)["input_ids"] == [0, 1, 2, 3]
    assert (tokenizer.unknown_id, tokenizer.end_id) == (3, 4)


def test_lower_word_keeps_accents_digits_and_inner_apostrophes():
    text = "Don’t STOP, 'café'-goers: don't 42!"
    labels = [token.label for token in cut(train("lower-word", [text]), text)]
    assert labels == ["don't", "stop", "café", "goers", "don't", "42"]


@pytest.mark.parametrize(
    ("name", "cause"), [("bpe:100", "alphabet"), ("char:x", "whole number"), ("byte:300", "no size")]
)
def test_a_bad_size_is_explained(name, cause):
    with pytest.raises(TokenizerError, match=cause):
        parse_spec(name)


def test_a_mistyped_kind_lists_the_kinds():
    with pytest.raises(TokenizerError, match="word, char, bpe"):
        load_tokenizer("bep")
