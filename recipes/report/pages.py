"""The report of a run, a comparison or a search, and a model's card."""

import base64
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean

import jinja2
from huggingface_hub import EvalResult, ModelCardData
from markupsafe import Markup

from lmlab.tokenizer.codec import Tokenizer
from lmlab.tokenizer.patterns import regular_expressions
from lmlab.tokenizer.spec import KINDS as TOKENIZER_KINDS
from lmlab.tokenizer.stats import Stats

from ..base import formatting
from ..base.storage import write_text
from ..corpus.corpus import Corpus
from ..runs.folder import is_finished, read_run
from ..runs.results import Comparison, Result, RunResult, Search
from ..scoring.surprise import FREQUENT, KINDS
from . import columns, summaries, tables
from .table import Table, csv_text, harmless, markdown_text, with_code
from .verdict import method, verdict_of
from .votes import votes_table, win_rates

TEMPLATES = Path(__file__).parent / "templates"
DARKEST_BITS = 20  # for one word

Runs = Mapping[str, Sequence[RunResult]]  # each row's results under its name, one for each seed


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
    environment.filters.update(harmless=harmless, with_code=with_code, markdown=markdown_text)
    environment.globals.update(
        tables=tables, columns=columns, summaries=summaries, formatting=formatting, darkest_bits=DARKEST_BITS
    )
    return environment


def part(name: str, *arguments: object) -> Markup:
    """One macro of parts.html.jinja."""
    return Markup(getattr(templates().get_template("parts.html.jinja").module, name)(*arguments))


def main_table(result: Result) -> Table | None:
    if isinstance(result, Comparison):
        return summaries.summary_table(result)
    if isinstance(result, Search):
        return summaries.trials_table(result, is_final=True)
    return tables.run_scores(result) if isinstance(result, RunResult) and result.test else None


def charts_in(folder: Path) -> dict[str, str]:
    return {path.stem: base64.b64encode(path.read_bytes()).decode() for path in sorted(folder.glob("charts/*.png"))}


def write_run_report(result: RunResult) -> None:
    runs = {result.tokenizer: [result]}
    if len(result.checks) > 1:
        _draw(result, runs)
    scores = {result.model: result.test} | (result.baselines or {})
    values = [[name, *score.values()] for name, score in scores.items() if score]
    _write("run", result, runs, main_table(result), [["model", *(result.test or ())], *values])


def write_comparison_report(result: Comparison, redraw: bool = True) -> None:
    """A row whose run folder is gone keeps its place in the tables."""
    rows = [*summaries.ranked_rows(result), *(row for row in result.rows if not row.gap)]
    folders = {columns.row_name(row, result): [Path(result, run) for run in row.runs] for row in rows}
    runs = {name: list(map(read_run, seeds)) for name, seeds in folders.items() if all(map(is_finished, seeds))}
    if redraw:
        _draw(result, runs)
    votes = votes_table(rates) if (rates := win_rates(result)) else None
    _write("comparison", result, runs, columns.comparison_table(result), columns.comparison_values(result), votes=votes)


def write_search_report(result: Search) -> None:
    _draw(result, {})
    values = [list(result.trials[0]), *(list(trial.values()) for trial in result.trials)]
    _write("search", result, {}, main_table(result), values)


def _draw(result: Result, runs: Runs) -> None:
    from .charts import write_charts  # matplotlib takes longer to import than counting takes

    write_charts(result, runs)


def _write(
    page: str, result: Result, runs: Runs, full: Table | None, values: Sequence[Sequence[object]], **more: object
) -> None:
    folder, firsts = Path(result), {name: seeds[0] for name, seeds in runs.items()}
    if (table := main_table(result)) and full:
        write_text(folder / "table.md", f"{full.markdown()}\n{markdown_text(full.caption)}\n")
        write_text(folder / "table.csv", csv_text(values))
        write_text(folder / "table.tex", table.latex())
    words = {"verdict": verdict_of(result), "method": method(result, list(firsts.values()))}
    shown = {"table": table, "charts": charts_in(folder), "kinds": _kinds_table(runs), **more}
    template = templates().get_template(f"{page}.html.jinja")
    write_text(folder / "report.html", template.render(result=result, runs=firsts, **words, **shown))


def _kinds_table(runs: Runs) -> Table:
    parts = {
        name: [fmean(seed.surprise.kinds[kind] for seed in seeds if seed.surprise) for kind in KINDS]
        for name, seeds in runs.items()
        if seeds[0].surprise
    }
    rows = [[name, *map(formatting.number, [*some, sum(some)])] for name, some in parts.items()]
    caption = (
        f"A frequent word stands {FREQUENT} times or more in the training text. The space before a word counts with it."
    )
    return Table(["Bits per byte spent on", *map(str.capitalize, KINDS), "All"], rows, caption=caption).transposed()


def model_card(result: RunResult) -> str:
    corpus, test = result.corpus, result.test
    dataset = {"dataset_split": "test", "dataset_revision": corpus.fingerprint}
    scores = [
        EvalResult("text-generation", corpus.name, corpus.name, name, round(test[name], 4), **dataset)  # type: ignore[arg-type]
        for name in ("reference_perplexity", "bits_per_byte", "bits_per_character", "perplexity")
        if test and test[name]
    ]
    header = ModelCardData(tags=["lmlab"], model_name=tables.model_name(result), eval_results=scores or None)
    if result.steps:
        header.library_name, header.pipeline_tag = "transformers", "text-generation"
    body = templates().get_template("card.md.jinja").render(result=result, verdict=verdict_of(result)[0])
    return f"---\n{header.to_yaml()}\n---\n\n{body}\n"


def tokenizer_card(tokenizer: Tokenizer, stats: Stats, corpus: Corpus) -> str:
    header = ModelCardData(tags=["lmlab", "tokenizer"], library_name="transformers").to_yaml()
    spec = tokenizer.spec
    pattern = spec and (spec.pattern or TOKENIZER_KINDS[spec.kind].pattern)
    cuts = {"pattern": pattern, "expressions": regular_expressions(pattern) if pattern else []}
    body = (
        templates().get_template("tokenizer.md.jinja").render(tokenizer=tokenizer, stats=stats, corpus=corpus, **cuts)
    )
    return f"---\n{header}\n---\n\n{body}\n"
