"""How stages tell of their progress. They never print: whoever listens decides what to show."""

import html
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Advance = Callable[[float, str], None]  # the amount just done, and a status to show in place of the time left


class Listener:
    """Hears everything and shows nothing. The command line and notebooks have subclasses that draw."""

    def note(self, text: str) -> None:
        pass

    def sample(self, heading: str, prompt: str, continuation: str) -> None:
        pass

    @contextmanager
    def task(self, description: str, total: float | None = None, done: float = 0) -> Iterator[Advance]:
        yield lambda amount, status: None


class TasksOnly(Listener):
    """Passes tasks on, and keeps notes and samples back."""

    def __init__(self, outer: Listener) -> None:
        self._outer = outer

    @contextmanager
    def task(self, description: str, total: float | None = None, done: float = 0) -> Iterator[Advance]:
        with self._outer.task(description, total, done) as advance:
            yield advance


class NotebookListener(Listener):
    """Prints notes, and draws a bar for each task while it lasts."""

    def note(self, text: str) -> None:
        print(text)

    @contextmanager
    def task(self, description: str, total: float | None = None, done: float = 0) -> Iterator[Advance]:
        from IPython.display import HTML, display

        shown, drawn_at = display(HTML(""), display_id=True), 0.0

        def advance(amount: float, status: str) -> None:
            nonlocal done, drawn_at
            done += amount
            if time.monotonic() - drawn_at > 0.25:
                drawn_at, filled = time.monotonic(), f'value="{done}" max="{total}"' if total else ""
                shown.update(HTML(f"{html.escape(description)} <progress {filled}></progress> {html.escape(status)}"))

        advance(0, "")
        try:
            yield advance
        finally:
            shown.update(HTML(""))


_listener: ContextVar[Listener] = ContextVar("listener")


def listener() -> Listener:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return _listener.get(NotebookListener() if hasattr(shell, "kernel") else Listener())


@contextmanager
def listening(new: Listener) -> Iterator[None]:
    token = _listener.set(new)
    try:
        yield
    finally:
        _listener.reset(token)
