"""What reaches the terminal. Results go to stdout and progress to stderr, and users' text is never markup."""

import json
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import rich.box
import rich.progress
import rich.table
from rich.console import Console
from rich.text import Text

from lmlab.configs.record import Note
from lmlab.recipes.base.formatting import duration
from lmlab.recipes.progress import Advance, Listener, listener
from lmlab.recipes.report.table import Table, harmless

_PLAIN: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False}


class _ProgressConsole(Console):
    def on_broken_pipe(self) -> None:
        """The work goes on when nobody watches any more, as after `| head`."""
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())


stdout, stderr = Console(**_PLAIN), _ProgressConsole(stderr=True, **_PLAIN)
_SAMPLE_CHARACTERS = 240
_SECONDS_BETWEEN_LINES = 20  # where there is no terminal to draw a bar on


def say(text: str = "", style: str = "", console: Console = stdout, end: str = "\n") -> None:
    console.print(Text(harmless(text), style), soft_wrap=True, end=end)


def explain(text: str, style: str = "") -> None:
    """Prose, which a terminal gets wrapped at its spaces. What is to be copied goes through `say`."""
    stdout.print(Text(harmless(text), style), soft_wrap=not stdout.is_terminal)


def show_notes(notes: Iterable[Note]) -> None:
    """Less those that the progress has shown."""
    for note in notes:
        if note.text not in getattr(listener(), "told", ()):
            explain(note.text, "dim")


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def show_table(*tables: Table | None) -> None:
    for table in filter(None, tables):
        _draw(table)


def _draw(table: Table) -> None:
    drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for column, title in enumerate(table.header):
        prose = column in table.prose
        # Titles wrap at spaces before any cell does, and no figure is ever cut short.
        parts = [*title.split(), *(harmless(row[column]) for row in table.rows)]
        width = min(max(len(title) // 2 + 1, *(Text(part).cell_len for part in parts)), 72)
        drawn.add_column(Text(harmless(title)), justify="left" if prose else "right", width=width, overflow="fold")
    for row in table.rows:
        drawn.add_row(*(Text(harmless(cell)) for cell in row))
    full_width = sum((column.width or 0) + 2 for column in drawn.columns) - 2
    if stdout.is_terminal and full_width > stdout.width and 0 in table.prose:  # the rows' names make room, by wrapping
        words = (word for row in [table.header, *table.rows] for word in harmless(row[0]).split())
        spare = (drawn.columns[0].width or 0) - max((Text(word).cell_len for word in words), default=1)
        given = max(min(spare, full_width - stdout.width), 0)
        drawn.columns[0].width, full_width = (drawn.columns[0].width or 0) - given, full_width - given
    say()
    Console(width=max(stdout.width, full_width), **_PLAIN).print(drawn)
    if table.caption:
        explain(table.caption, "dim")


def bar(share: float, width: int = 24) -> str:
    eighths = round(share * width * 8)
    return "█" * (eighths // 8) + " ▏▎▍▌▋▊▉"[eighths % 8].strip()


class TerminalListener(Listener):
    def __init__(self) -> None:
        self.told: set[str] = set()
        self._bars = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(bar_width=12),
            rich.progress.TextColumn("{task.fields[status]}", markup=False),
            console=stderr,
            transient=True,
            refresh_per_second=2,
            redirect_stdout=False,
            disable=not stderr.is_terminal,
        )

    def note(self, text: str) -> None:
        self.told.add(text)
        say(text, console=stderr)  # a note may hold a command

    def sample(self, heading: str, prompt: str, continuation: str) -> None:
        say(heading, "cyan", stderr)
        text = Text.assemble((harmless(prompt), "bold"), harmless(continuation[:_SAMPLE_CHARACTERS]))
        stderr.print(Text("  ") + Text(" ↵ ").join(text.split("\n")), soft_wrap=True)

    @contextmanager
    def task(self, description: str, total: float | None = None, done: float = 0) -> Iterator[Advance]:
        task = self._bars.add_task(harmless(description), total=total, status="")
        started = told = time.monotonic()
        since_start = 0.0

        def advance(amount: float, status: str) -> None:
            nonlocal since_start, told
            since_start += amount
            if total and since_start and not status:
                status = (
                    f"{duration(max(total - done - since_start, 0) * (time.monotonic() - started) / since_start)} left"
                )
            self._bars.update(task, completed=done + since_start, status=status)
            if not stderr.is_terminal and time.monotonic() - told > _SECONDS_BETWEEN_LINES:
                told = time.monotonic()
                self.note(f"{description}: {status}")

        if stderr.is_terminal:
            self._bars.start()
        try:
            yield advance
        finally:
            self._bars.remove_task(task)
            if not self._bars.tasks and stderr.is_terminal:
                self._bars.stop()
