"""Other people's files give the ids that their own libraries give."""

import base64
import sys
from pathlib import Path

import pytest
import sentencepiece
import tiktoken
import tokenizers
from support import documents, saved

import lmlab as lab
from lmlab.recipes.load import existing_tokenizer
from lmlab.tokenizer.patterns import PATTERNS
from lmlab.tokenizer.stats import measure

TEXTS = [*documents(200)[160:], " Two  spaces, Việt 漢 12345 ", "a<sep>b </s> <unk>", "ｆｕｌｌ\nwidth"]
EXACT = {"normalization_rule_name": "identity", "remove_extra_whitespaces": False, "byte_fallback": True}


def sentencepiece_file(**options):
    with Path("mine.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(documents()), model_writer=file, vocab_size=450, minloglevel=2, **options
        )
    return sentencepiece.SentencePieceProcessor("mine.model")


@pytest.mark.parametrize("kind", ["unigram", "bpe"])
@pytest.mark.parametrize("options", [{}, EXACT, EXACT | {"add_dummy_prefix": False, "user_defined_symbols": "<sep>"}])
def test_sentencepiece(kind, options):
    theirs, ours = (
        sentencepiece_file(model_type=kind, hard_vocab_limit=False, **options),
        existing_tokenizer("mine.model"),
    )
    texts = TEXTS if options else TEXTS[:-2] + TEXTS[-1:]  # it joins unknown characters, where lmlab cuts </s> in two
    assert [ids.tolist() for ids in ours.encode_all(texts)] == theirs.encode(texts)
    assert ours.is_lossless_on(TEXTS) == bool(options)
    assert ours.end_id == theirs.eos_id()


@pytest.mark.parametrize("pattern", ["gpt2", "cl100k", "o200k"])
def test_tiktoken(pattern):
    ranks = {piece: rank for rank, piece in enumerate(lab.train_tokenizer("bpe:600", documents()).pieces[:-1])}
    saved("theirs/ranks.tiktoken", "".join(f"{base64.b64encode(p).decode()} {rank}\r\n" for p, rank in ranks.items()))
    theirs = tiktoken.Encoding("theirs", pat_str=PATTERNS[pattern][0], mergeable_ranks=ranks, special_tokens={})
    ours = existing_tokenizer(saved("theirs/it.yaml", f"file: ranks.tiktoken\npattern: {pattern}"))
    assert [ids.tolist() for ids in ours.encode_all(TEXTS)] == theirs.encode_ordinary_batch(TEXTS)
    with pytest.raises(ValueError, match=r"`file: ranks\.tiktoken`"):
        existing_tokenizer("theirs/ranks.tiktoken")


def test_a_tokenizer_json_under_any_name():
    ours = lab.train_tokenizer("bpe:400+case", documents(), out="mine")
    Path("mine/tokenizer.json").rename("renamed.json")
    by_path, by_kind = (lab.count(documents(), tokenizer=each, order=2) for each in ("renamed.json", ours))
    assert by_path.test.bits_per_byte == by_kind.test.bits_per_byte


def test_what_is_missing_is_named(monkeypatch):
    with pytest.raises(ValueError, match=r"mine\.model does not exist"):
        existing_tokenizer("mine.model")
    sentencepiece_file(hard_vocab_limit=False)
    monkeypatch.delitem(sys.modules, "sentencepiece.sentencepiece_model_pb2", raising=False)
    monkeypatch.setitem(sys.modules, "google.protobuf", None)
    with pytest.raises(ValueError, match="needs the package protobuf"):
        existing_tokenizer("mine.model")


def test_what_a_tokenizer_loses_worked_by_hand():
    backend = tokenizers.Tokenizer.from_str(lab.train_tokenizer("byte", documents()).backend.to_str())
    backend.normalizer = tokenizers.normalizers.NFKC()
    backend.save("nfkc.json")
    stats = measure(existing_tokenizer("nfkc.json"), ["a…b…", "ﬁve", "plain", "all clear"[:8]])
    assert (stats.changed_documents, stats.changed_characters) == (2 / 4, 3 / 20)
    assert [tuple(change.values()) for change in stats.changes] == [("…", "...", 2), ("ﬁ", "fi", 1)]
    run = lab.count([f"{text}…" for text in documents()], tokenizer="nfkc.json", out="run")
    assert "100% of the documents" in repr(run)
    assert "… to ..." in repr(run)
    assert "…" not in Path("run/model/result.json").read_text() + Path("run/model/README.md").read_text()
