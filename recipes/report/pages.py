"""The report of a run or a comparison, and a model's card."""

import base64
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

import jinja2
import yaml

from .. import figures
from ..runs import Result, read_result
from ..scoring.surprise import FREQUENT, KINDS
from ..storage import write_text
from . import tables
from .table import Table, csv_text, harmless, markdown_text
from .verdict import method, run_verdict
from .votes import standings

TEMPLATES = Path(__file__).parent / "templates"
DARKEST_BITS = 20  # for one word


@cache
def templates() -> jinja2.Environment:
    """Every value is escaped for HTML, except in the Markdown card, which escapes for Markdown."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        autoescape=jinja2.select_autoescape(default=True, disabled_extensions=("md.jinja",)),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(harmless=harmless, markdown=markdown_text)
    environment.globals.update(tables=tables, figures=figures, darkest_bits=DARKEST_BITS)
    return environment


def write_run_report(folder: Path, result: Result) -> None:
    table = tables.run_scores(result) if result["test"] else None
    if table:
        scores = {result["model"]: result["test"]} | result.get("baselines", {})
        _write_table(folder, table, [["model", *result["test"]], *([name, *s.values()] for name, s in scores.items())])
    _write_page(folder, result, [run_verdict(result)], table, {result["tokenizer"]: [result]})


def write_comparison_report(folder: Path, result: Result, redraw: bool = True) -> None:
    rows, table = result["rows"], tables.comparison_table(result)
    runs = {tables.row_name(row, rows): [read_result(folder / run) or {} for run in row["runs"]] for row in rows}
    _write_table(folder, table, tables.comparison_values(result))
    _write_page(folder, result, result["verdict"], table, runs, redraw)


def _write_table(folder: Path, table: Table, values: Sequence[Sequence[object]]) -> None:
    write_text(folder / "table.md", f"{table.markdown()}\n{markdown_text(table.caption)}\n")
    write_text(folder / "table.csv", csv_text(values))


def _write_page(
    folder: Path,
    result: Result,
    verdict: Sequence[str],
    table: Table | None,
    runs: Mapping[str, Sequence[Result]],
    redraw: bool = True,
) -> None:
    charts = sorted(folder.glob("charts/*.png"))
    if redraw and result.get("model") != "ngram":  # matplotlib takes longer to import than counting takes
        from .charts import write_charts

        earlier, charts = charts, write_charts(folder / "charts", runs, result.get("rows", ()))
        for stale in {*earlier} - {*charts}:
            stale.unlink()
    votes = standings(folder, result) if "verdict" in result else []
    page = (
        templates()
        .get_template("report.html.jinja")
        .render(
            result=result,
            verdict=verdict,
            method=method(result, [seeds[0] for seeds in runs.values()]),
            table=table,
            charts={path.stem: base64.b64encode(path.read_bytes()).decode() for path in charts},
            runs={name: seeds[0] for name, seeds in runs.items()},
            kinds=_kinds_table(runs),
            votes=tables.votes_table(votes) if votes else None,
        )
    )
    write_text(folder / "report.html", page)


def _kinds_table(runs: Mapping[str, Sequence[Result]]) -> Table:
    parts = {
        name: [fmean(seed["surprise"]["kinds"][kind] for seed in seeds) for kind in KINDS]
        for name, seeds in runs.items()
        if seeds[0]["surprise"]
    }
    rows = [[name, *map(figures.number, [*some, sum(some)])] for name, some in parts.items()]
    caption = (
        f"A frequent word stands {FREQUENT} times or more in the training text. The space before a word counts with it."
    )
    return Table(["Bits per byte spent on", *map(str.capitalize, KINDS), "All"], rows, caption=caption).transposed()


def model_card(result: Result, step: int | None = None) -> str:
    """`step` is given for a snapshot, which has no test score of its own."""
    header: dict[str, Any] = {"tags": ["lmlab"]}
    if result["model"] == "gpt2":
        header |= {"library_name": "transformers", "pipeline_tag": "text-generation"}
    test = result["test"] if step is None else None
    measures = ("reference_perplexity", "bits_per_byte", "bits_per_character", "perplexity")
    if metrics := [{"type": name, "value": round(test[name], 4)} for name in measures if test and test[name]]:
        corpus = result["corpus"]
        dataset = {"name": corpus["name"], "type": corpus["name"], "split": "test", "revision": corpus["fingerprint"]}
        results = [{"task": {"type": "text-generation"}, "dataset": dataset, "metrics": metrics}]
        header["model-index"] = [{"name": tables.model_name(result), "results": results}]
    body = templates().get_template("card.md.jinja").render(result=result, step=step, verdict=run_verdict(result))
    return f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n\n{body}\n"
