"""How stages tell of their progress. They never print: whoever listens decides what to show."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Advance = Callable[[float, str], None]  # the amount just done, and a status to show in place of the time left


class Listener:
    """Hears everything and shows nothing. The command line has a subclass that draws."""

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


_listener: ContextVar[Listener] = ContextVar("listener")


def listener() -> Listener:
    return _listener.get(Listener())


@contextmanager
def listening(new: Listener) -> Iterator[None]:
    token = _listener.set(new)
    try:
        yield
    finally:
        _listener.reset(token)
