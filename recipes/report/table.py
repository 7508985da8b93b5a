"""A table of text, and the files it can be written as. In each, a cell's text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_LONGEST_WORD = 26  # that a page keeps whole
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&~#!$]|:(?=//)")
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {sign: f"{{{sign}}}" for sign in "[*"}  # after a line's end, these would be its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "\n": " "}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "±": r"$\pm$", "×": r"$\times$", "−": "$-$", "–": "--"}
)


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    prose: Sequence[int] = (0,)  # the columns that hold words; the others hold numbers, and are set to the right
    caption: str = ""

    def transposed(self) -> "Table":
        header, *rows = zip(self.header, *self.rows, strict=True)
        return Table(header, rows, caption=self.caption)

    @property
    def narrowest(self) -> int:
        """In characters, with words wrapped and no figure cut."""

        def width(column: int) -> int:
            cells = [row[column] for row in self.rows]
            words = [word[:_LONGEST_WORD] for cell in [self.header[column], *cells] for word in cell.split()]
            return max(map(len, words if column in self.prose else [*words, *cells]), default=0) + 2

        return sum(map(width, range(len(self.header))))

    @staticmethod
    def has_long_word(cell: str) -> bool:
        return any(len(word) > _LONGEST_WORD for word in cell.split())

    def markdown(self) -> str:
        rule = ["---" if column in self.prose else "---:" for column in range(len(self.header))]
        lines = [map(markdown_text, self.header), rule, *(map(markdown_text, row) for row in self.rows)]
        return "".join(f"| {' | '.join(cells)} |\n" for cells in lines)

    def latex(self) -> str:
        """A tabular with the rules of the booktabs package."""
        header, *rows = (" & ".join(map(latex_text, cells)) + r" \\" for cells in [self.header, *self.rows])
        sides = "".join("l" if column in self.prose else "r" for column in range(len(self.header)))
        lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        return "\n".join([r"% Needs \usepackage{booktabs}", *lines, r"\end{tabular}", ""])


def harmless(text: str) -> str:
    """Spell out the characters that steer a terminal or reorder a line."""
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def with_code(text: object) -> Markup:
    """A message as HTML, in which backticks mark code."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(harmless(str(text))))))


def markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", harmless(text)).replace("\n", " ↵ ")


def latex_text(text: str) -> str:
    return harmless(text).translate(_LATEX)


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Numbers stay numbers. Text that a spreadsheet would run as a formula gets an apostrophe before it."""

    def cell(value: object) -> object:
        if not isinstance(value, str):
            return value
        return "'" * value.lstrip().startswith(("=", "+", "-", "@")) + harmless(value)

    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return file.getvalue()
