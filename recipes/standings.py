"""From a comparison's finished runs to the rows of its table."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from .runs import Result
from .scoring.pool import pool
from .scoring.ranking import mean_score, rank_rows, units_of
from .scoring.score import Scored
from .storage import read_json

_SAME_FOR_ALL_SEEDS = (
    "tokenizer",
    "model",
    "order",
    "steps",
    "flops",
    "text_bytes",
    "epochs",
    "embedding_parameters",
    "other_parameters",
    "context_tokens",
    "context_bytes",
    "stride",
    "tokenizer_stats",
    "baselines",
    "baseline_details",
    "hub_id",
)


def tabulate(finished: Sequence[tuple[dict[str, Any], list[Result]]], folder: Path) -> Result:
    """`finished` has, for each row, its swept values and its result under each seed."""
    rows, ranked, documents = [], [], []
    for swept, seeds in finished:
        row: Result = {key: seeds[0].get(key) for key in _SAME_FOR_ALL_SEEDS} | {
            "swept": swept,
            "runs": [Path(seed["folder"]).relative_to(folder).as_posix() for seed in seeds],
            "train_seconds": fmean(seed["train_seconds"] for seed in seeds),
            "test": seeds[0]["test"],
            "seed_perplexities": [seed["test"]["reference_perplexity"] for seed in seeds],
            "continuation": seeds[0]["continuation"],
            "best": False,
            **dict.fromkeys(("interval", "difference", "difference_interval")),
        }
        if leads := [seed["lead"]["interval"] for seed in seeds if seed.get("lead")]:
            row["count_model_wins"] = all(lead and lead[1] < 0 for lead in leads)
            row["kept_step"] = seeds[0]["kept_step"]
        if all(seed["test"]["nll"] is not None for seed in seeds):
            scored = [Scored(**read_json(Path(seed["folder"], "documents.json"))) for seed in seeds]
            row["test"] = mean_score(scored)
            if row["test"]["reference_perplexity"]:
                ranked.append(row)
                documents.append(scored)
            if row["model"] == "ngram":  # it is its own count baseline
                guessing = [
                    tokens * math.log(row["tokenizer_stats"]["vocabulary"]) for tokens in scored[0].columns["tokens"]
                ]
                row["baselines"] = {"uniform": pool(**scored[0].columns | {"nll": guessing}), "ngram": row["test"]}
        if (pairs := row["continuation"]) and pairs["reference_perplexity"]:
            nll = fmean(seed["continuation"]["nll"] for seed in seeds)
            row["continuation"] = pool(
                nll, *(pairs[key] for key in ("tokens", "reference_tokens", "bytes", "characters"))
            )
        rows.append(row)
    for row, standing in zip(ranked, rank_rows(documents) if ranked else [], strict=True):
        row |= standing
    firsts = [seeds[0] for _, seeds in finished]
    return {
        "rows": rows,
        "units": int(units_of(documents[0][0]).max()) + 1 if ranked else 0,
        "grouped": bool(ranked) and any(documents[0][0].groups),
        "notes": list(dict.fromkeys(note for first in firsts for note in first["notes"] if "Kneser-Ney" not in note)),
        **{
            key: next((first[key] for first in firsts if first.get(key)), None)
            for key in ("corpus", "leaks", "reference", "versions", "hardware")
        },
    }
