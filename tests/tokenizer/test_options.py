"""What each option and each key of a YAML file does."""

import json
import random
from pathlib import Path

import pytest
from support import documents, saved, small_run, write_jsonl
from transformers import AutoTokenizer

import lmlab as lab
from lmlab.tokenizer.patterns import PATTERNS
from lmlab.tokenizer.spec import Spec, TokenizerError, parse_spec
from lmlab.tokenizer.train import train_tokenizer
from lmlab.tokenizer.view import cut


def labels(name, text):
    """Of a tokenizer that has seen the text often enough to learn all that its pattern allows."""
    return [token.label for token in cut(train_tokenizer(parse_spec(name), [text] * 5), text)]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("bpe", "f(1);\nx == हिन्दी", ["f", "(", "1", ");↵", "x", "·==", "·हिन्दी"]),
        ("bpe", "1234567", ["123", "456", "7"]),
        ("bpe+digits3", "1234567", ["1", "234", "567"]),
        ("word+digits1", "123", ["1", "2", "3"]),
        ("bpe+case", "The cat, the Cat, USA", ["⇧", "the", "·cat", ",", "·the", "⇧", "·cat", ",", "·USA"]),
        *((f"{kind}+phrases", "học sinh. học 12", ["học·sinh.", "·học·", "12"]) for kind in ("bpe", "wordpiece")),
        ("unigram+phrases", "học sinh", ["học·sinh"]),
    ],
)
def test_cuts_worked_by_hand(name, text, expected):
    assert labels(name, text) == expected


def test_wordpiece_takes_the_longest_token_at_each_place():
    tokenizer = train_tokenizer(parse_spec("wordpiece:600"), documents())
    for word in "".join(documents(3)).replace(".", " ").split():
        rest, expected = word[::-1].encode(), []
        while rest:
            expected.append(max((piece for piece in tokenizer.pieces if rest.startswith(piece)), key=len))
            rest = rest[len(expected[-1]) :]
        assert [tokenizer.pieces[n] for n in tokenizer.encode(word[::-1])] == expected


def test_molecules_learn_joined_marks():
    rng = random.Random(0)
    lines = ["".join(rng.choices(["C(=O)", "[N+]([O-])", "c1ccccc1", "CC"], k=4)) for _ in range(200)]
    default, uncut = (train_tokenizer(Spec("bpe", 400, pattern=pattern), lines).pieces for pattern in (None, "none"))
    assert b"(=" in default
    assert not any(b"C(" in piece for piece in default)
    assert any(b"C(=O)" in piece for piece in uncut)


@pytest.mark.parametrize("kind", ["word", "bpe", "unigram", "wordpiece", "bpe+phrases+case"])
@pytest.mark.parametrize("pattern", ["null", "'\\S+'", "'x*'", "o200k"])
def test_a_file_gives_a_pattern_and_reserved_tokens_which_stay_text(kind, pattern):
    saved(
        "mine.yaml", f"kind: {kind}\nsize: 400\npattern: {pattern}\nspecial_tokens: [<pad>, '[SEP]']\nsample_bytes: 1e4"
    )
    texts = [f"{text} <pad> [SEP] <0xE6> <|endoftext|>" for text in documents()]
    tokenizer = lab.train_tokenizer("mine.yaml", texts, out="mine")
    stock, text = AutoTokenizer.from_pretrained("mine"), "<pad> a  b <0xE6> [SEP]<|endoftext|>\n \n漢"
    ids = tokenizer.encode(text).tolist()
    assert ids == stock(text, add_special_tokens=False, split_special_tokens=True)["input_ids"]
    assert stock.decode(ids, skip_special_tokens=True) == tokenizer.decode(ids) == text
    assert stock("<pad>[SEP]")["input_ids"] == [tokenizer.size - 3, tokenizer.size - 2, tokenizer.size - 1]
    assert tokenizer.size <= 400


@pytest.mark.parametrize("pattern", PATTERNS)
def test_no_named_pattern_is_changed_by_the_word_cache(pattern):
    rng = random.Random(0)
    texts = ["".join(rng.choices([*"aB7.)'/\n\t\xa0\u3000ệ漢", " ", " ", "'s"], k=30)) for _ in range(300)]
    tokenizer = train_tokenizer(Spec("bpe", 900, pattern=pattern), texts)
    assert [ids.tolist() for ids in tokenizer.encode_all(texts)] == [tokenizer.backend.encode(t).ids for t in texts]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("kind: bep", "no kind is called bep"),
        ("sise: 400", "The keys are kind, size"),
        ("options: [phrase]", "No option is called"),
        ("kind: char+phrases", "char does not take"),
        ("options: digits1, digits3", "not both"),
        ("pattern: gpt5", "No pattern is called"),
        ("pattern: '(a'", "not a regular expression"),
        ("special_tokens: [a]", "two characters"),
        ("- bpe", "The top level"),
    ],
)
def test_a_bad_file_is_explained(content, cause):
    with pytest.raises(TokenizerError, match=cause):
        lab.train_tokenizer(saved("mine.yaml", content), documents())


@pytest.mark.parametrize("name", ["bpe:500+case", "bpe:900+phrases+case", "char+case"])
def test_a_model_writes_and_is_scored_in_plain_text(name):
    texts = ["Once upon a time in Paris. " * 30 + text for text in documents(60)]
    run = lab.count(texts, tokenizer=name, order=12, reference="byte")
    assert run.continuation.bits_per_byte and run.surprise
    assert lab.generate(run, "Once upon a time in Paris.", greedy=True)[0].text.startswith(
        " Once upon a time in Paris."
    )
    pairs = write_jsonl(Path("pairs.jsonl"), [{"prompt": "upon a time in", "continuation": " Paris"}])
    [found] = lab.score(run, pairs=pairs)
    assert (found.bytes, found.problem) == (6, None)


def test_a_changed_file_or_trainer_is_not_met_with_the_cached_tokenizer(monkeypatch):
    from lmlab.recipes.corpus import tokens

    first, second = (lab.train_tokenizer(saved("t.yaml", f"pattern: {p}"), documents()) for p in ("gpt2", "none"))
    assert first.fingerprint != second.fingerprint
    monkeypatch.setattr(tokens, "_trainer_version", lambda: ["edited"])
    monkeypatch.setattr(tokens, "train_tokenizer", lambda *_: first)
    assert lab.train_tokenizer("t.yaml", documents()).fingerprint == first.fingerprint


def test_a_files_path_is_not_shared(corpus_file):
    small_run(corpus_file, tokenizer=saved("secret.yaml", "size: 300"), out="run", push=False)
    assert not any(b"secret" in path.read_bytes() for path in Path("run/model").glob("*.*"))


def test_a_mostly_unfilled_vocabulary_is_named_in_the_verdict(corpus_file):
    verdict = " ".join(lab.compare(corpus_file, tokenizers="bpe:300,bpe:9000,char", models="ngram").verdict)
    assert verdict.count("fills only") == 1
    assert "of its 9,000 places" in verdict
    assert "pattern: none" in verdict


def test_the_folder_has_a_card_and_goes_to_the_hub(lmlab, corpus_file):
    saved("mine.yaml", "size: 400\noptions: [case]\nspecial_tokens: [<pad>]")
    lmlab("tokenizer", "train", "mine.yaml", "--corpus", corpus_file, "--out", "mine")
    card = Path("mine/README.md").read_text()
    wanted = [lab.read_corpus(corpus_file).fingerprint, "400 tokens", "deepseek-v3", "Bytes per token", "(id 399)"]
    assert [part for part in wanted if part not in card] == []
    assert corpus_file.stem not in card
    lmlab("hub", "push", "mine")
    held_out = saved("held-out.txt", "\n\n".join(documents(400)[200:]))
    [stats] = lmlab.json("tokenizer", "stats", "--tokenizers", "lab/mine", "--corpus", held_out, "--split", "all")
    ids = AutoTokenizer.from_pretrained("mine")(Path(held_out).read_text(), add_special_tokens=False)["input_ids"]
    assert stats["bytes_per_token"] == pytest.approx(Path(held_out).stat().st_size / len(ids), rel=1e-4)
    assert json.loads(Path("mine/tokenizer_config.json").read_text())["lmlab"]["spec"]["options"] == ["case"]
