"""Conversations, nested data, notebooks, lists, compressed files and streams."""

import bz2
import gzip
import itertools
import json
import lzma
import random
import textwrap
from pathlib import Path

import datasets
import pyarrow
import pyarrow.parquet
import pytest
from support import VOCABULARY, documents, prose, read, saved, write_jsonl

from lmlab.configs.errors import UserError
from lmlab.recipes.corpus.examples import read_pairs
from lmlab.recipes.corpus.readers import files
from lmlab.recipes.intake import read_corpus

USER, ANSWER = {"role": "user", "content": "Why?"}, {"role": "assistant", "content": "Because."}
EXCHANGES = {
    "messages": {"messages": [USER, ANSWER], "source": "batch-00"},
    "parts and tools": {
        "messages": [
            {"role": "user", "content": [{"type": "image_url"}, {"type": "text", "text": "Why?"}]},
            {"role": "assistant", "content": None, "tool_calls": [{"id": "a"}]},
            ANSWER,
        ]
    },
    "sharegpt": {"conversations": [{"from": "human", "value": "Why?"}, {"from": "gpt", "value": "Because."}]},
    "alpaca": {"instruction": "Why?", "input": "", "output": "Because."},
    "dolly": {"instruction": "Why?", "context": "", "response": "Because.", "category": "qa"},
    "turns as prompt and completion": {"prompt": [USER], "completion": [ANSWER]},
}


@pytest.mark.parametrize("shape", EXCHANGES)
def test_conversations_as_a_corpus_and_as_pairs(shape):
    row = EXCHANGES[shape]
    for path in (write_jsonl(Path("a.jsonl"), [row]), Path(saved("a.json", json.dumps([row], indent=1)))):
        assert read(path) == ["user:\nWhy?\n\nassistant:\nBecause."]
        assert [(pair.prompt, pair.text) for pair in read_pairs(path)] == [("user:\nWhy?\n\nassistant:\n", "Because.")]


def test_a_completion_runs_on_from_its_prompt():
    path = Path(saved("a.csv", 'prompt,completion\nOne," two"\nWhy?,So\n'))
    assert read(path) == ["One two", "Why?\nSo"]
    assert [(pair.prompt, pair.text) for pair in read_pairs(path)] == [("One", " two"), ("Why?", "So")]


def test_each_answer_of_a_conversation_is_a_pair_and_they_stay_on_one_side():
    from lmlab.configs.schema import CorpusSettings
    from lmlab.recipes.corpus.tokenized import pairs_corpus

    def turns(seed):
        return [
            {"role": role, "content": prose(seed * 9 + n, 10 * 3**n)}
            for n, role in enumerate(["user", "assistant"] * 2)
        ]

    corpus, pairs = pairs_corpus(
        write_jsonl(Path("a.jsonl"), [{"messages": turns(n)} for n in range(60)]), CorpusSettings(), []
    )
    assert pairs[1].prompt.startswith(pairs[0].prompt + pairs[0].text)
    for split in ("validation", "test"):
        places = [int(document.id) for document in corpus.documents(split)]
        assert places[1::2] == [place + 1 for place in places[::2]]


def test_a_field_of_strings_is_not_guessed_beside_a_larger_nested_one():
    path = write_jsonl(Path("a.jsonl"), [{"tag": "x", "post": {"title": "T", "parts": [{"p": prose(0)}, {"p": "b"}]}}])
    with pytest.raises(UserError, match=r"The largest is post\.parts\.p\."):
        read(path)
    assert read(path, text_field="post.parts.p") == read(path, text_field="post.parts[].p") == [prose(0) + "\nb"]
    assert read(path, text_field="post.title, post.parts[1].p") == read(
        path, text_field=["post.title", "post.parts.1.p"]
    )
    assert read(path, text_field="tag,post.title") == ["x\nT"]
    with pytest.raises(UserError, match=r"no field called post\.body"):
        read(path, text_field="tag,post.body")


@pytest.mark.parametrize("field", [None, "text", "messages", "messages.text"])
def test_a_chat_export_is_its_messages(field):
    messages = [
        {"from": "An", "text": text} for text in ("Hello there", ["Come ", {"type": "bold", "text": "now"}], "")
    ]
    path = saved("a.json", json.dumps({"name": "Bo", "type": "chat", "messages": messages}, indent=1))
    assert read(path, text_field=field) == ["Hello there", "Come now"]


@pytest.mark.parametrize("name", ["wiki_00", "shard.txt", "dump/AA/wiki_00"])
def test_json_lines_under_any_name(name):
    saved(name, '{"title": "a", "text": "\\u0422"}\n{"title": "b", "text": "c"}\n')
    source = name.partition("/")[0]
    assert (read(source), read(source, text_field="title")) == (["Т", "c"], ["a", "b"])
    assert read(saved("b.txt", "{braces} open this\n{and} this\n")) == ["{braces} open this\n{and} this\n"]


def test_a_notebook_is_its_cells():
    cells = [{"source": ["# A\n", "b"]}, {"source": "draw()\n", "outputs": [{"data": {"image/png": "AAAA"}}]}]
    assert read(saved("a.ipynb", json.dumps({"cells": cells}))) == ["# A\nb\n\ndraw()"]


@pytest.mark.parametrize("chunk", [3, 7, 1000])
def test_markers_anywhere_in_a_line_but_not_in_source_code(chunk, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK_BYTES", chunk)
    text = "<|startoftext|>One.<|endoftext|>\n<|startoftext|>Two. <|endoftext|> Three.\nMore.<|endoftext|>"
    assert read(saved("a.txt", text)) == ["One.", "Two.", "Three.\nMore."]
    assert read(saved("a.py", 'END = "<|endoftext|>"\n')) == ['END = "<|endoftext|>"\n']


@pytest.mark.parametrize("extension", ["gz", "bz2", "xz", "zst"])
def test_compressed_files(extension):
    pack = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress}.get(extension)
    packed = (pack or (lambda data: pyarrow.compress(data, "zstd", asbytes=True)))(
        json.dumps({"text": prose(0)}).encode()
    )
    assert read(saved(f"in/a.jsonl.{extension}", packed)) == read("in") == [prose(0)]
    with pytest.raises(UserError, match="is not a whole"):
        read(saved(f"b.jsonl.{extension}", packed[:-9]))


SENTENCES = prose(0, 600).split("\n")
_random = random.Random(0)
LISTS = {
    "names": VOCABULARY,
    "full names": [f"{first} {last}".title() for first, last in itertools.pairwise(VOCABULARY)],
    "sentences": SENTENCES,
    "bare sentences": [line.lower().rstrip(".") for line in SENTENCES],
    "molecules": ["".join(_random.choices(["C(=O)O", "c1ccccc1", "[Na+].", "N"], k=4)) + "C" for _ in range(50)],
    "chinese": ["".join(chr(_random.randint(0x4E00, 0x5A00)) for _ in range(20)) + "。" for _ in range(50)],
}
NOT_LISTS = {
    "wrapped": textwrap.wrap(" ".join(SENTENCES), 70),
    "wrapped and bare": textwrap.wrap(" ".join(LISTS["bare sentences"]), 50),
    "verse": [line[:-1] + ",;,."[place % 4] for place, line in enumerate(SENTENCES)],
    "stanzas": [line + "\n" * (place % 4 == 3) for place, line in enumerate(LISTS["bare sentences"])],
    "play": [f"{('ANN', 'BO')[place % 2]}: {line}" for place, line in enumerate(SENTENCES)],
    "chat": [f"1/1/21, 05:{place:02} - Ann: {line}" for place, line in enumerate(LISTS["bare sentences"])],
    "paragraphs": [text.replace("\n", " ") for text in documents(40)],
}


@pytest.mark.parametrize("kind", LISTS | NOT_LISTS)
def test_only_a_plain_list_has_a_document_a_line(kind):
    lines = (LISTS | NOT_LISTS)[kind]
    text = "\n".join(lines) + "\n"
    assert read(saved("a.txt", text)) == (lines if kind in LISTS else [text])
    assert read("a.txt", documents="file") == [text]
    assert (read(saved("b.txt", text.replace("\n", " \r\n"))) == lines) == (kind in LISTS)


def test_a_repeated_name_is_on_one_side():
    corpus = read_corpus(saved("names.txt", "\n".join(VOCABULARY * 2)))
    assert set(corpus.texts("train")).isdisjoint(corpus.texts("test"))
    assert corpus.summary["splits"]["test"]["documents"] >= 20


def test_a_limit_bounds_a_stream_and_counts_as_it_does_for_files(monkeypatch):
    def endless():
        for number in range(1000):
            yield {"text": f"a{number}\nb{number}" if number % 2 else " "}
        raise AssertionError("read too far")

    stream = datasets.IterableDataset.from_generator(endless)
    monkeypatch.setattr(datasets, "load_dataset", lambda *_, streaming: streaming and {"train": stream})
    for source in (endless(), stream, "hf:owner/name", write_jsonl(Path("a.jsonl"), itertools.islice(endless(), 9))):
        assert read(source, limit=3, documents="line") == ["a1", "b1", "a3"]


def test_sound_is_never_decoded():
    table = pyarrow.table({"sentence": ["a", "b"], "audio": [{"bytes": b"no sound", "path": "a.wav"}] * 2})
    features = datasets.Features({"sentence": datasets.Value("string"), "audio": datasets.Audio()})
    dataset = datasets.Dataset(table, datasets.DatasetInfo(features=features))
    pyarrow.parquet.write_table(table, "a.parquet")
    for source in (dataset, dataset.to_iterable_dataset(), "a.parquet"):
        assert read(source) == ["a", "b"]


def test_the_errors_of_datasets_are_one_line(lmlab, monkeypatch):
    def failing():
        yield {"text": "a"}
        raise KeyError("broken\nshard")

    assert lmlab.error("data", "hf:nobody/nothing").count("\n") == 1
    monkeypatch.setattr(
        datasets, "load_dataset", lambda *_, **__: {"train": datasets.IterableDataset.from_generator(failing)}
    )
    assert "could not be read" in lmlab.error("data", "hf:owner/name", "--limit", 5)


def test_an_export_keeps_each_rows_other_fields(lmlab):
    rows = [
        {"id": n, "body": text, "stars": 1.5, "zip": "007", "tags": [{"a": None}]}
        for n, text in enumerate(documents(9))
    ]
    lmlab("data", write_jsonl(Path("a.jsonl"), rows), "--text-field", "body", "--export", "out")
    found = [json.loads(line) for path in Path("out").iterdir() for line in path.read_text().splitlines()]
    assert sorted(found, key=lambda row: row["id"]) == [{"text": row.pop("body")} | row for row in rows]
