"""The tables of results that the terminal, the report and the web page all show."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..figures import MISSING, counted, duration, interval, number, percent, perplexity, scaled
from ..runs import Result
from .table import Table

OWN_PERPLEXITY = "Own perplexity*"
NOT_COMPARABLE = "* Per token of the model's own tokenizer, so not comparable between tokenizers."


def model_name(result: Result) -> str:
    if result["model"] == "gpt2":
        return "GPT-2"
    smoothing: str = result["smoothing"]
    return f"{result['order']}-gram, " + {"kneser-ney": "Kneser-Ney", "none": "unsmoothed"}.get(smoothing, smoothing)


def row_name(row: Result, rows: Sequence[Result]) -> str:
    mixed = len({other["model"] for other in rows}) > 1
    return str(row["tokenizer"]) + (f" {row['order']}-gram" if mixed and row["model"] == "ngram" else "")


def score_table(scores: Sequence[tuple[str, Mapping[str, Any]]]) -> Table:
    def own(score: Mapping[str, Any]) -> str:
        if score["nll"] is None:
            return "infinite" if "infinite" in score["reason"] else "no estimate"
        return perplexity(score["perplexity"])

    rows = [
        [
            name,
            perplexity(s["reference_perplexity"]),
            number(s["bits_per_byte"]),
            number(s["bits_per_character"]),
            own(s),
            f"{s['tokens']:,}",
        ]
        for name, s in scores
    ]
    reasons = dict.fromkeys(score["reason"] for _, score in scores if score["reason"])
    header = ["Model", "Reference perplexity", "Bits per byte", "Bits per character", OWN_PERPLEXITY, "Tokens"]
    return Table(header, rows, caption=" ".join(["Lower is better.", NOT_COMPARABLE, *reasons]))


def run_scores(result: Result) -> Table:
    scores = [(model_name(result), result["test"])]
    if baselines := result.get("baselines"):
        order = result["baseline_details"]["order"]
        scores += [(f"{order}-gram, Kneser-Ney", baselines["ngram"]), ("Uniform guess", baselines["uniform"])]
    return score_table(scores)


def evidence_table(result: Result, widest: int = 80) -> Table:
    """`widest` bounds the length of a document's name."""

    def figures(evidence: Mapping[str, Any]) -> list[str]:
        copy = evidence["longest_copy"]
        shares = [percent(evidence["known_words"]), percent(evidence["repeated_4grams"])]
        source = copy["document"] or MISSING
        return [
            *shares,
            counted(copy["words"], "word"),
            source if len(source) <= widest else f"…{source[1 - widest :]}",
        ]

    rows = []
    for check in (check for check in result["checks"] if "evidence" in check):
        train, validation = check["train_bits_per_byte"], check["validation_bits_per_byte"]
        gap = f"{validation - train:+.3f}" if train and validation else MISSING
        name = "Generated" if check["step"] is None else f"Step {check['step']:,}"
        rows.append([name, number(validation), gap, *figures(check["evidence"])])
    if real := result["held_out_evidence"]:
        rows.append(["Real text", "", "", *figures(real)])
    return Table(
        [
            "Sample",
            "Validation bits/byte",
            "Gap to train",
            "Known words",
            "Repeated 4-grams",
            "Longest copy",
            "Copied from",
        ],
        rows,
        prose=(0, 6),
        caption="The gap grows as a model memorises. Known words and copies are looked up in the training text."
        + " Real text is held-out text of the same length." * bool(real),
    )


def quality_table(result: Result) -> Table:
    rows = result["rows"]

    def cells(row: Result) -> list[str]:
        test, baselines = row["test"], row["baselines"] or {}
        return [
            row_name(row, rows),
            perplexity(test["reference_perplexity"]),
            interval(row["interval"]),
            "lowest" if row["best"] else MISSING if row["difference"] is None else f"+{perplexity(row['difference'])}",
            MISSING if row["best"] else interval(row["difference_interval"], signed=True),
            perplexity((row["continuation"] or {}).get("reference_perplexity")),
            number(test["bits_per_byte"]),
            number(test["bits_per_character"]),
            *(number(baselines.get(name, {}).get("bits_per_byte")) for name in ("ngram", "uniform")),
            perplexity(test["perplexity"]),
        ]

    header = [
        "Tokenizer",
        "Reference perplexity",
        "95% interval",
        "Above the lowest",
        "95% interval of that",
        "On continuations",
    ]
    header += [
        "Bits per byte",
        "Bits per character",
        "Count model's bits per byte",
        "Uniform guess's bits per byte",
        OWN_PERPLEXITY,
    ]
    continuations = "Continuations are test passages, scored after a prompt. " * any(
        row["continuation"] for row in rows
    )
    caption = f"Lower is better. {continuations}{NOT_COMPARABLE}"
    return Table(header, [cells(row) for row in rows], caption=caption)


def budget_table(result: Result) -> Table:
    rows = result["rows"]

    def cells(row: Result) -> list[str]:
        stats = row["tokenizer_stats"]
        return [
            row_name(row, rows),
            f"{stats['vocabulary']:,}",
            number(stats["bytes_per_token"], 2),
            percent(stats["fallback_share"]),
            scaled(row["embedding_parameters"]),
            scaled(row["other_parameters"]),
            f"{row['context_tokens']} ({row['context_bytes']} B)" if row["context_tokens"] else f"{row['order'] - 1}",
            scaled(row["flops"], "FLOP"),
            scaled(row["text_bytes"], "B"),
            number(row["epochs"], 2),
            number(row["steps"], 0),
            duration(row["train_seconds"]),
            ", ".join(f"{key}={value}" for key, value in row["swept"].items()) or MISSING,
        ]

    header = [
        "Tokenizer",
        "Vocabulary",
        "Bytes per token",
        "Spelled by fallback",
        "Embedding parameters",
        "Other parameters",
    ]
    header += ["Context in tokens", "Compute", "Text seen", "Epochs", "Steps", "Training time", "Chosen on validation"]
    return Table(header, [cells(row) for row in rows])


def comparison_halves(result: Result) -> list[Table]:
    """Quality, then budget, with a column for each tokenizer: there are far more figures than tokenizers."""
    halves = (quality_table(result).transposed(), budget_table(result).transposed())
    return [replace(half, rows=[row for row in half.rows if set(row[1:]) != {MISSING}]) for half in halves]


def comparison_table(result: Result) -> Table:
    quality, budget = comparison_halves(result)
    return replace(quality, rows=[*quality.rows, *budget.rows])


def comparison_values(result: Result) -> list[list[object]]:
    """The same figures unrounded, one row for each tokenizer, for a spreadsheet."""

    def values(row: Result) -> dict[str, object]:
        found = {key: row[key] for key in ("tokenizer", "model", "difference")}
        found |= {key: value for key, value in row["test"].items() if key != "reason"}
        for key in ("interval", "difference_interval"):
            found[f"{key}_low"], found[f"{key}_high"] = row[key] or (None, None)
        found["continuation_reference_perplexity"] = (row["continuation"] or {}).get("reference_perplexity")
        for name in ("ngram", "uniform"):
            found[f"{name}_bits_per_byte"] = (row["baselines"] or {}).get(name, {}).get("bits_per_byte")
        found |= {key: row["tokenizer_stats"][key] for key in ("vocabulary", "bytes_per_token", "fallback_share")}
        budget = (
            "embedding_parameters",
            "other_parameters",
            "context_tokens",
            "context_bytes",
            "flops",
            "text_bytes",
            "epochs",
            "steps",
            "train_seconds",
        )
        return found | {key: row[key] for key in budget}

    rows = [values(row) for row in result["rows"]]
    return [list(rows[0]), *(list(row.values()) for row in rows)]


def split_table(summary: Mapping[str, Any], leaks: Mapping[str, Any] | None) -> Table:
    rows = [
        [
            name,
            f"{split['documents']:,}",
            scaled(split["bytes"], "B"),
            f"{split['characters']:,}",
            percent((leaks or {}).get(name, {}).get("share")),
        ]
        for name, split in summary["splits"].items()
    ]
    copies = summary["copies"]
    caption = (
        f"Copies found, each kept on one side: {copies['exact']:,} exact, {copies['near']:,} near." if copies else ""
    )
    return Table(["Split", "Documents", "Size", "Characters", "Also in train"], rows, caption=caption)


def stats_table(stats: Mapping[str, Mapping[str, Any]]) -> Table:
    header = ["Tokenizer", "Vocabulary", "Bytes per token", "Tokens per word", "Spelled by fallback", "Vocabulary used"]
    rows = [
        [
            name,
            f"{s['vocabulary']:,}",
            number(s["bytes_per_token"], 2),
            number(s["tokens_per_word"], 2),
            percent(s["fallback_share"]),
            percent(s["vocabulary_used"]),
            number(s["renyi_efficiency"]),
            "exact" if s["round_trip"] else "lossy",
            number(s["megabytes_per_second"], 1),
        ]
        for name, s in stats.items()
    ]
    caption = "Rényi efficiency is the tokens' entropy (α = 2.5) over the log of the whole vocabulary, used or not."
    return Table([*header, "Rényi efficiency", "Round trip", "Encoding MB/s"], rows, caption=caption).transposed()


def votes_table(standings: Sequence[Mapping[str, Any]]) -> Table:
    rows = [
        [
            s["name"],
            perplexity(s["reference_perplexity"]),
            f"{s['votes']:,}",
            percent(s["win_rate"], 0),
            " to ".join(percent(end, 0) for end in s["interval"]),
            ", ".join(f"{tag} {n}" for tag, n in s["failures"].items()) or MISSING,
        ]
        for s in standings
    ]
    header = ["Model", "Reference perplexity", "Votes", "Win rate", "95% interval", "Failures tagged"]
    return Table(
        header, rows, prose=(0, 5), caption="Each vote compares two unnamed continuations. A tie is half a win."
    )


def extremes_table(documents: Mapping[str, Any]) -> Table:
    worst = [document for document in documents["worst"] if document not in documents["best"]]
    cases = [*(("best", document) for document in documents["best"]), *(("worst", d) for d in reversed(worst))]
    rows = [[kind, document["id"], number(document["bits_per_byte"])] for kind, document in cases]
    return Table(["", "Document", "Bits per byte"], rows, prose=(0, 1))


def waste_sentence(waste: Mapping[str, float]) -> str:
    padding, truncated = percent(waste["padding"]), percent(waste["truncated"])
    return f"{padding} of the places in a row held no target, and {truncated} of the training tokens were cut off."
