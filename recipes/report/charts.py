"""Charts, as files."""

import itertools
import math
import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from ..base.formatting import scaled
from ..base.storage import atomic
from ..runs.results import Comparison, Result, RunResult, Search
from .summaries import final_trials, ranked_rows
from .table import harmless

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_MARKERS = "os^Dv"
_AXES = {"flops": "Training compute (FLOP)", "bytes": "Text seen (bytes)", "seconds": "Training time (seconds)"}
_STYLE: Any = {
    "font.size": 12,
    "text.parse_math": False,  # a name with $ in it stays text
    "pdf.fonttype": 42,  # journals refuse the default
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#888888",
    "axes.grid": True,
    "grid.color": "#eeeeee",
    "legend.edgecolor": "none",
    "legend.fontsize": 10.5,
    "legend.columnspacing": 1.0,
    "legend.handlelength": 1.4,
}


Charts = Iterator[tuple[str, Axes]]
Sizes = Mapping[str, Sequence[tuple[int, float]]]  # for each family, vocabulary sizes and their bits per byte


def write_charts(result: Result, runs: Mapping[str, Sequence[RunResult]]) -> None:
    """`runs` has each row's results under its name. Charts that rank tokenizers are vectors too, for papers."""
    folder, forms = Path(result, "charts"), ("png",) if isinstance(result, RunResult) else ("png", "svg", "pdf")
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the table beside the chart has the name in full
        written = {path for name, axes in _charts(result, runs) for path in _save(axes, folder / name, forms)}
    for stale in {path for form in forms for path in folder.glob(f"*.{form}")} - written:
        stale.unlink()


def _charts(result: Result, runs: Mapping[str, Sequence[RunResult]]) -> Charts:
    if isinstance(result, Search):
        trials = [(t.family, t.vocabulary, t.bits_per_byte) for t in final_trials(result)]
        yield "vocabulary", _by_vocabulary(_by_family(trials), "Validation bits per byte")
    if isinstance(result, Comparison):
        yield from _by_budget(result)
        rows = [
            (re.sub(r":\d+", "", row.tokenizer) + " n-gram" * bool(row.order), row.tokenizer_stats.vocabulary, bits)
            for row, bits in ((row, row.test.bits_per_byte) for row in ranked_rows(result))
        ]
        if sized := {family: some for family, some in _by_family(rows).items() if len(some) > 1}:
            yield "vocabulary", _by_vocabulary(sized, "Test bits per byte")
    curves = {
        n: seeds for n, seeds in runs.items() if seeds[0].checks[1:] and seeds[0].checks[0].validation_bits_per_byte
    }
    for measure in _AXES if curves else ():
        yield f"curves-{measure}", _learning_curves(curves, measure)


def _axes(x_label: str, y_label: str) -> Axes:
    figure = Figure(figsize=(4.8, 4.6), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, xscale="log")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: scaled(value)))
    axes.xaxis.set_minor_formatter(NullFormatter())
    return axes


def _save(axes: Axes, stem: Path, forms: Sequence[str]) -> Iterator[Path]:
    figure = axes.figure
    assert isinstance(figure, Figure)
    longest = max(map(len, axes.get_legend_handles_labels()[1]))
    figure.legend(loc="outside upper center", ncols=3 if longest < 16 else 2 if longest < 26 else 1)
    for form in forms:
        with atomic(path := stem.with_suffix(f".{form}")) as draft:
            figure.savefig(draft, format=form, dpi=160)
        figure.set_layout_engine("none")  # it is laid out now
        yield path


def _by_budget(result: Comparison) -> Charts:
    rows = [row for row in ranked_rows(result) if row.steps]
    if len(result.budgets) < 2 or not rows:
        return
    quality, gaps = (_axes(_AXES["flops"], label) for label in ("Test bits per byte", "More bits than the best"))
    for row, colour, marker in zip(rows, itertools.cycle(_COLOURS), itertools.cycle(_MARKERS)):
        sound = [at for at in row.budgets if at.test and not at.fault]
        style: Any = {"color": colour, "marker": marker, "label": harmless(row.tokenizer)}
        x, y = np.array([(at.flops, at.test and at.test.bits_per_byte) for at in sound], dtype=float).T
        quality.plot(x, y, **style)
        shares = [at.gap.share if at.gap else 0 if row.best else np.nan for at in sound]
        gaps.plot(x, shares, **style)
        ends = [at.gap.interval if at.gap and at.gap.interval else [np.nan] * 2 for at in sound]
        gaps.fill_between(x, *np.transpose(ends), color=colour, alpha=0.12, linewidth=0)
    gaps.yaxis.set_major_formatter(PercentFormatter(1))
    for axes in (quality, gaps):
        axes.set_xticks(result.budgets if result.match == "flops" else [at.flops or 0 for at in rows[0].budgets])
        axes.minorticks_off()
    yield from (("budgets", quality), ("gaps", gaps))


def _learning_curves(curves: Mapping[str, Sequence[RunResult]], measure: str) -> Axes:
    axes = _axes(_AXES[measure], "Validation bits per byte")
    for (name, seeds), colour in zip(curves.items(), itertools.cycle(_COLOURS)):
        x, y = (
            np.array([[check[key] for check in seed.checks[1:]] for seed in seeds], dtype=float).mean(axis=0)
            for key in (measure, "validation_bits_per_byte")
        )
        axes.plot(x, y, color=colour, marker="o", markersize=2.5, linewidth=1.6, label=harmless(name))
        baselines = seeds[0].baseline_details.validation_bits_per_byte if seeds[0].baseline_details else {}
        for baseline, bits in baselines.items():
            axes.axhline(bits or np.nan, color=colour, linestyle="--" if baseline == "ngram" else ":", linewidth=0.9)
    axes.plot([], [], color="#555555", linestyle="--", linewidth=0.9, label="count model")
    axes.plot([], [], color="#555555", linestyle=":", linewidth=0.9, label="uniform guess")
    # A log scale from just under the lowest point, so that the gaps which decide stay visible below the uniform guess.
    values = np.concatenate([np.asarray(line.get_ydata(), dtype=float) for line in axes.lines])
    floor = 0.8 * values.min()
    axes.set_yscale("function", functions=(lambda y: np.log(np.maximum(y - floor, 1e-9)), lambda y: np.exp(y) + floor))
    axes.set_ylim(0.98 * values.min(), 1.1 * values.max())
    axes.set_yticks(
        [float(f"{tick:.2g}") for tick in floor + np.geomspace(0.25 * values.min(), values.max() - floor, 7)]
    )
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axes.minorticks_off()
    return axes


def _by_family(points: Iterable[tuple[str, int, float | None]]) -> Sizes:
    families: dict[str, list[tuple[int, float]]] = {}
    for family, size, bits in points:
        if bits:
            families.setdefault(family, []).append((size, bits))
    return families


def _by_vocabulary(families: Sizes, label: str) -> Axes:
    axes = _axes("Vocabulary size", label)
    for (family, points), colour, marker in zip(families.items(), itertools.cycle(_COLOURS), itertools.cycle(_MARKERS)):
        axes.plot(*np.transpose(sorted(points)), color=colour, marker=marker, label=harmless(family))
    ticks = sorted({2 ** round(math.log2(size)) for points in families.values() for size, _ in points})
    axes.set_xticks(ticks, [f"{size:,}" for size in ticks])
    axes.minorticks_off()
    return axes
