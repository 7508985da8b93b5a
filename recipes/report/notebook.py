"""How results show in a notebook, and at Python's prompt."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from ..runs.results import Result
from .pages import charts_in, main_table, templates
from .verdict import verdict_of

Item = TypeVar("Item")


class Shown(list[Item]):
    """A list that a notebook draws."""

    def __init__(self, items: Iterable[Item], html: Callable[[], str]) -> None:
        super().__init__(items)
        self._html = html

    def _repr_html_(self) -> str:
        return templates().get_template("cell.html.jinja").render(content=self._html())

    def __reduce__(self) -> tuple[type[list[Item]], tuple[list[Item]]]:
        return list, (list(self),)


def result_text(result: Result) -> str:
    return "\n".join([*verdict_of(result), f"Report: {Path(result, 'report.html')}"])


def result_html(result: Result) -> str:
    drawn = charts_in(Path(result))
    charts = {
        name: drawn[name]
        for name in ("budgets" if "budgets" in drawn else "curves-flops", "vocabulary")
        if name in drawn
    }
    cell = templates().get_template("cell.html.jinja")
    return cell.render(result=result, verdict=verdict_of(result), table=main_table(result), charts=charts)
