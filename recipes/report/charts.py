"""Charts, as PNG files."""

import itertools
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from ..base.formatting import scaled
from ..base.storage import atomic
from ..runs.results import Row, RunResult
from .table import harmless

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_AXES = {"flops": "Training compute (FLOP)", "bytes": "Text seen (bytes)", "seconds": "Training time (seconds)"}
_STYLE: Any = {
    "font.size": 12,
    "text.parse_math": False,  # a name with $ in it stays text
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


def write_charts(folder: Path, runs: Mapping[str, Sequence[RunResult]], rows: Sequence[Row]) -> list[Path]:
    """`runs` has each row's results under its name. Returns the files written."""
    curves = {
        name: seeds
        for name, seeds in runs.items()
        if len(seeds[0].checks) > 1 and seeds[0].checks[0].validation_bits_per_byte
    }
    paths = []
    with rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the table beside the chart has the name in full
        for measure in _AXES if curves else ():
            paths.append(_save(_learning_curves(curves, measure), folder / f"curves-{measure}.png"))
        if sized := _size_series(rows):
            paths.append(_save(_by_vocabulary(sized), folder / "vocabulary.png"))
    return paths


def _axes(x_label: str, y_label: str) -> Axes:
    figure = Figure(figsize=(4.8, 4.6), layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, xscale="log")
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: scaled(value)))
    axes.xaxis.set_minor_formatter(NullFormatter())
    return axes


def _save(axes: Axes, path: Path) -> Path:
    figure = axes.figure
    assert isinstance(figure, Figure)
    figure.legend(loc="outside upper center", ncols=3)
    with atomic(path) as draft:
        figure.savefig(draft, format="png", dpi=160)
    return path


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


def _size_series(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """The kinds of tokenizer that were tried at more than one size."""
    series: dict[str, list[Row]] = {}
    for row in sorted(rows, key=lambda row: row.tokenizer_stats.vocabulary):
        if row.test.bits_per_byte:
            series.setdefault(row.tokenizer.partition(":")[0] + " n-gram" * bool(row.order), []).append(row)
    return {kind: some for kind, some in series.items() if len(some) > 1}


def _by_vocabulary(series: Mapping[str, Sequence[Row]]) -> Axes:
    axes = _axes("Vocabulary size", "Test bits per byte")
    sizes = {kind: [row.tokenizer_stats.vocabulary for row in rows] for kind, rows in series.items()}
    for (kind, rows), colour in zip(series.items(), itertools.cycle(_COLOURS)):
        axes.plot(sizes[kind], [row.test.bits_per_byte or 0 for row in rows], color=colour, marker="o", label=kind)
    ticks = sorted({size for some in sizes.values() for size in some})
    axes.set_xticks(ticks, [f"{size:,}" for size in ticks])
    axes.minorticks_off()
    return axes
