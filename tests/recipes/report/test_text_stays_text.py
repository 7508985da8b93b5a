import csv

from markdown_it import MarkdownIt

from lmlab.recipes.report.table import Table, csv_text
from lmlab.scripts.terminal import show_table

HOSTILE = [
    "<script>alert(1)</script>",
    "[red]x[/red]",
    "a|b",
    "![i](http://x)",
    "`*_~~x~~_*`",
    "&amp;",
    "\\|",
    ":smile:",
]


def test_markdown():
    tokens = (
        MarkdownIt("commonmark")
        .enable(["table", "strikethrough"])
        .parse(Table(["x"], [[text] for text in HOSTILE]).markdown())
    )
    cells = [[(child.type, child.content) for child in token.children] for token in tokens if token.type == "inline"]
    assert cells[1:] == [[("text", text)] for text in HOSTILE]


def test_csv():
    [row] = csv.reader([csv_text([["=1+1", " @x", "-a", "a,b", "\x1b[2J", -1.5]])])
    assert row == ["'=1+1", "' @x", "'-a", "a,b", "\\x1b[2J", "-1.5"]


def test_terminal(capsys):
    show_table(Table(["[bold]x"], [[text] for text in [*HOSTILE, "\x1b]0;title\x07\x9b"]]))
    out = capsys.readouterr().out
    assert all(text in out for text in ["[bold]x", *HOSTILE, "\\x1b]0;title\\x07\\x9b"])
