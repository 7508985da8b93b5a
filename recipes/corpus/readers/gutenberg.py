"""Project Gutenberg wraps every book in the same header and licence, which would be trained on and then tested on."""

import re

from ..documents import Counts

_MARK = r"^\*{{3}} ?{} OF TH(?:E|IS) PROJECT GUTENBERG EBOOK[^*]{{0,400}}\*{{3}}"
# Each part is known by both of its ends, so that text which someone put beside a book is never taken for it.
_WRAPPING = re.compile(
    rf"(?:^(?:The )?Project Gutenberg.{{0,3000}}?)?{_MARK.format('START')}\n*"
    rf"|(?:^End of (?:the )?Project Gutenberg.{{0,400}}?)?{_MARK.format('END')}"
    r"(?:(?:(?!\*{3} ?START OF).){0,25000}?hear\sabout\snew\seBooks\.)?\n*",
    re.MULTILINE | re.DOTALL,
)


def without_gutenberg_wrapping(text: str, counts: Counts) -> str:
    if "PROJECT GUTENBERG EBOOK" not in text:
        return text
    book = _WRAPPING.sub("", text)
    counts["characters of Project Gutenberg's header and licence left out"] += len(text) - len(book)
    return book
