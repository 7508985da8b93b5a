import gzip
import json
import unicodedata
from pathlib import Path

import datasets
import pyarrow
import pyarrow.parquet
import pytest
from support import read, saved, write_jsonl

from lmlab.configs.errors import UserError
from lmlab.recipes.corpus.readers import files, plain
from lmlab.recipes.intake import read_corpus

TEXTS = ["Việt, Nam", " two\nlines ", 'a "b"; c']
CSV = 'id,text\n1,"Việt, Nam"\n2," two\nlines "\n3,"a ""b""; c"\n'
JSONL = "".join(json.dumps({"Text": text, "n": 1}, ensure_ascii=False) + "\n" for text in TEXTS)


SAVED_AS = {
    "clean": str.encode,
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "nfd": lambda text: unicodedata.normalize("NFD", text).encode(),
}
FORMS = {
    "a.csv": CSV,
    "semicolons.csv": 'id;text\n1;Việt, Nam\n2;" two\nlines "\n3;"a ""b""; c"',
    "title.CSV": "My export, May\n\n" + CSV.replace("\n3,", "\n,\n\n3,"),
    "excel.csv": "sep=,\n" + CSV.replace("id,text", "id,TEXT,,"),
    "spaces.csv": CSV.replace(',"', ', "').replace("id,text", "id, text"),
    "other-name.csv": "Reviews\n" + CSV.replace("text", "review"),
    "a.tsv": 'text\tid\nViệt, Nam\t1\n" two\nlines "\t2\n"a ""b""; c"\t3\n',
    "a.jsonl": "\n" + JSONL,
    "lines.json": JSONL,
    "array.jsonl": json.dumps(TEXTS, ensure_ascii=False, indent=2),
    "list.json": json.dumps([{"body": text, "n": 1} for text in TEXTS], ensure_ascii=False, indent=2),
    "wrapped.json": json.dumps({"version": "1", "data": TEXTS}, ensure_ascii=False),
    "columns.json": json.dumps({"text": TEXTS, "id": [1, 2, 3]}, ensure_ascii=False),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_saved_every_way_gives_the_same_documents(name, monkeypatch):
    monkeypatch.setattr(files, "_CHUNK_BYTES", 61)  # so that characters and line ends straddle chunks
    for encode in SAVED_AS.values():
        assert read(saved(name, encode(FORMS[name]))) == TEXTS
    assert read(saved(f"{name}.gz", gzip.compress(FORMS[name].encode()))) == TEXTS


@pytest.mark.parametrize("way", SAVED_AS)
def test_plain_text(way):
    name = saved(
        "a.txt",
        SAVED_AS[way](" Việt\nb\n\n\nc\u2028d\n<|endoftext|>\n \n<|endoftext|>\ne\n<|endoftext|>"),
    )
    assert read(name) == [" Việt\nb\n\n\nc\u2028d\n", "e\n"]
    assert read(name, documents="line") == [" Việt", "b", "c\u2028d", "e"]
    assert read(name, documents="paragraph") == [" Việt\nb", "c\u2028d", "e"]


def test_parquet_datasets_and_python_values():
    pyarrow.parquet.write_table(pyarrow.table({"text": TEXTS}), "a.parquet")
    dataset = datasets.Dataset.from_dict({"text": TEXTS})
    dataset.save_to_disk("saved")
    for source in ("a.parquet", "saved", dataset, dataset.to_pandas(), TEXTS, iter(TEXTS)):
        assert read(source) == TEXTS
    with pytest.raises(UserError, match="Path, not text"):
        read([Path("a.txt")])


def test_a_hub_dataset_with_a_config_and_a_limit(monkeypatch):
    def load_dataset(name, config, streaming):
        assert (name, config, streaming) == ("owner/name", "small", True)
        return {"train": datasets.Dataset.from_dict({"text": TEXTS}).to_iterable_dataset()}

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    assert read("hf:owner/name:small", limit=2) == TEXTS[:2]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.csv", "text\nnull\nNA\n007\n1.50\ntext\n", ["null", "NA", "007", "1.50", "text"]),
        ("a.csv", "text\ntext, as they say, is king\nb\n", ["text, as they say, is king", "b"]),
        ("a.csv", "Text\nid,text\n1,a\n", ["a"]),
        ("a.tsv", 'id\ttext\n1\t"I go\n2\tand stop"\n', ['"I go', 'and stop"']),
        ("a.json", '{"content": "body", "tags": ["news", "uk"]}', ["body"]),
        ("a.txt", "stray\0", ["stray\0"]),
        ("a.csv", "text\nhello, world\n", ["hello, world"]),
        ("a.tsv", 'text\tid\n"Hi" she said\t1\n"open\t2\n', ['"Hi" she said', '"open']),
        (
            "a.jsonl",
            '{"text": "2020-01-01"}\n{"text": 1.50}\n{"text": null}\n{"text": "a\\r\\nb"}',
            ["2020-01-01", "1.50", "a\nb"],
        ),
    ],
)
def test_text_is_never_retyped(name, content, expected):
    assert read(saved(name, content)) == expected


def test_the_named_file_is_read_as_it_is_now():
    saved("a1.txt", "other")
    assert read(saved("a[1].txt", "old")) == ["old"]
    assert read(saved("a[1].txt", "new")) == ["new"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"ok " + "日本".encode("shift_jis"), r"a\.txt is not utf-8 text: byte 3 .*--encoding"),
        ("a.txt", b"\xef\xbb\xbfok \xff", "byte 6 "),
        ("a.txt", " \n", "holds no text"),
        ("a.docx", b"PK\3\4\0\0", "is not text"),
        ("a.txt.gz", gzip.compress(b"x" * 999)[:-9], "not a whole gzip"),
        ("a.parquet", b"no", "not a whole Parquet"),
        ("a.jsonl", '{"text": "a"}\n\n{"text": "b', r"a\.jsonl, line 3 is not valid JSON"),
        ("a.jsonl", '{"text": "a"}\n{"txt": "b"}', "line 2: It has no field called text"),
        ("a.jsonl", '{"text": ["a"]}', "line 1: .* holds a list"),
        ("a.jsonl", '{"text": "\\ud83d"}', "line 1: .*half a character"),
        ("a.jsonl", '{"title": "a", "body": "b"}', "title, body: .*--text-field"),
        ("a.csv", "id,text\n1,a\n2,b, c\n", r"a\.csv, line 3 has 3 cells"),
        ("a.csv", 'id,text\n1,a\n2,"open\n3,c\n', "line 3 is a broken row"),
        ("a.csv", "Where is my card?,1\nIt is lost.,2\n", "no header"),
        ("a.csv", "id,type,message\n1,text,Hello there\n2,text,Fine\n", "id, type, message: .*--text-field"),
        ("a.csv", "from,type,message\nAn,text,Hi\n", "from, type, message: .*--text-field"),
        ("a.jsonl", '{"id": "c0", "messages": ["a"]}', "id, messages: .*--text-field"),
        ("a.csv", "text,Text\na,b\n", "two columns"),
    ],
)
def test_bad_input_is_explained(name, content, message):
    with pytest.raises(UserError, match=message):
        read(saved(name, content))


def test_another_encoding_by_name():
    assert read(saved("a.txt", "日本".encode("shift_jis")), encoding="shift_jis") == ["日本"]


def test_a_row_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(files, "LONGEST_DOCUMENT", 10)
    with pytest.raises(UserError, match="over 10 characters"):
        read(write_jsonl(Path("a.jsonl"), ["x" * 20]))


def test_a_folder_of_source_code():
    contents = {
        "train.py": "a",
        "test.py": "b",
        "sub/n.md": "c",
        "package.json": '{"keywords": ["text"], "type": "text"}',
        "blank.txt": " ",
        "t.csv": "x,y\n1,2",
    }
    for name, content in (contents | {".git/HEAD": "x", ".env": "x", "logo.png": b"\x89PNG\0"}).items():
        saved(f"code/{name}", content)
    corpus = read_corpus("code", split=False)
    assert {d.id: d.text for d in corpus.documents("train")} == {n: c for n, c in contents.items() if c.strip()}
    assert [note.text for note in corpus.summary.notes] == [
        "Skipped as hidden: .env and .git/.",
        "Skipped as not text (9.3% of the bytes): logo.png.",
        "Files of data with no text field, read as source code: 2.",
        "Blank documents skipped: 1.",
    ]


def test_very_long_text_is_cut_as_it_streams_and_nothing_is_lost(monkeypatch):
    monkeypatch.setattr(plain, "LONGEST_PASSAGE", 4000)
    monkeypatch.setattr(files, "_CHUNK_BYTES", 500)
    long = "".join(f"line {number}\n" for number in range(3000))
    parts = read(saved("a.txt", f"{long}<|endoftext|>\nshort"), documents="file")
    assert ("".join(parts[:-1]), parts[-1]) == (long, "short")
    assert all(part.endswith("\n") and len(part) <= 4500 for part in parts[:-1])
