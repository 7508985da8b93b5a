"""Reference perplexity as an `evaluate` metric. `evaluate.load(metric.__file__)` works offline."""

from typing import Any

import datasets
import evaluate

from lmlab.recipes.scoring.pool import Score, pool  # absolute, as evaluate runs a copy of this file

_COUNTS = ("tokens", "reference_tokens", "bytes", "characters")


class ReferencePerplexity(evaluate.Metric):  # type: ignore[misc]
    def _info(self) -> evaluate.MetricInfo:
        types = {"nll": "float64", **dict.fromkeys(_COUNTS, "int64"), "lossless": "bool"}
        return evaluate.MetricInfo(
            description="exp(summed NLL / summed reference tokens), with bits per byte and per character.",
            citation="",
            inputs_description="One value for each document: NLL in nats, four counts, and whether it round-trips.",
            features=datasets.Features({name: datasets.Value(kind) for name, kind in types.items()}),
        )

    def _compute(self, **columns: Any) -> Score:
        return pool(**{name: column[:] for name, column in columns.items()})
