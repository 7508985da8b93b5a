"""The tables of a run that the terminal, the report and the web page all show."""

from collections.abc import Mapping, Sequence

from lmlab.tokenizer.stats import Stats
from lmlab.tokenizer.view import visible

from ..base.formatting import MISSING, counted, number, percent, perplexity, scaled
from ..corpus.leaks import Overlap
from ..corpus.summary import CorpusSummary
from ..runs.results import Extremes, RunResult, Waste
from ..sampling.evidence import Evidence
from ..scoring.pool import Score
from .table import Table

OWN_PERPLEXITY = "Own perplexity*"
NOT_COMPARABLE = "* Per token of the model's own tokenizer, so not comparable between tokenizers."
_SMOOTHINGS = {"kneser-ney": "Kneser-Ney", "none": "unsmoothed"}


def model_name(result: RunResult) -> str:
    smoothing = result.smoothing
    return (
        f"{result.order}-gram, {_SMOOTHINGS.get(smoothing, smoothing)}" if smoothing else result.architecture or "GPT-2"
    )


def score_table(scores: Sequence[tuple[str, Score]]) -> Table:
    rows = [
        [
            name,
            perplexity(score.reference_perplexity),
            number(score.bits_per_byte),
            number(score.bits_per_character),
            str(score.problem).replace("-", " ") if score.nll is None else perplexity(score.perplexity),
            f"{score.tokens:,}",
        ]
        for name, score in scores
    ]
    reasons = dict.fromkeys(score.reason for _, score in scores if score.reason)
    header = ["Model", "Reference perplexity", "Bits per byte", "Bits per character", OWN_PERPLEXITY, "Tokens"]
    return Table(header, rows, caption=" ".join(["Lower is better.", NOT_COMPARABLE, *reasons]))


def run_scores(result: RunResult) -> Table:
    scores = {model_name(result): result.test}
    if result.baselines and result.baseline_details:
        scores[f"{result.baseline_details.order}-gram, Kneser-Ney"] = result.baselines["ngram"]
        scores["Uniform guess"] = result.baselines["uniform"]
    return score_table([(name, score) for name, score in scores.items() if score])


def evidence_table(result: RunResult, widest: int = 80) -> Table:
    """`widest` bounds the length of a document's name."""

    def cells(evidence: Evidence) -> list[str]:
        source = evidence.longest_copy.document or MISSING
        shares = [percent(evidence.known_words), percent(evidence.repeated_4grams)]
        shortened = source if len(source) <= widest else f"…{source[1 - widest :]}"
        return [*shares, counted(evidence.longest_copy.words, "word"), shortened]

    rows = []
    for check in result.checks:
        train, validation = check.train_bits_per_byte, check.validation_bits_per_byte
        gap = f"{validation - train:+.3f}" if train and validation else MISSING
        name = "Generated" if check.step is None else f"Step {check.step:,}"
        rows += [[name, number(validation), gap, *cells(check.evidence)]] if check.evidence else []
    caption = "The gap is validation minus train, and it grows as a model memorises. "
    if is_list := result.corpus.is_list:
        caption += "Each sample is meant to be a new item, so one that is already in the list may be a copy."
    else:
        caption += "Known words are those that the training text has: the more, the better the spelling."
    if result.held_out_evidence and not is_list:
        rows.append(["Real text", "", "", *cells(result.held_out_evidence)])
        caption += " Real text is held-out text of the same length."
    header = ["Sample", "Validation bits/byte", "Gap to train", "Known words", "Repeated 4-grams", "Longest copy"]
    if is_list:  # where an item is one word, the other figures say nothing
        return Table([*header[:3], "Already in the list"], [row[:4] for row in rows], caption=caption)
    return Table([*header, "Copied from"], rows, prose=(0, 6), caption=caption)


def split_table(corpus: CorpusSummary, leaks: Mapping[str, Overlap] | None) -> Table:
    shares = {name: overlap.share for name, overlap in (leaks or {}).items()}
    rows = [
        [name, f"{split.documents:,}", scaled(split.bytes, "B"), f"{split.characters:,}", percent(shares.get(name))]
        for name, split in corpus.splits.items()
    ]
    copies = corpus.copies
    caption = f"Copies found, each kept on one side: {copies.exact:,} exact, {copies.near:,} near." if copies else ""
    return Table(["Split", "Documents", "Size", "Characters", "Also in train"], rows, caption=caption)


def stats_table(stats: Mapping[str, Stats]) -> Table:
    header = ["Tokenizer", "Vocabulary", "Bytes per token", "Tokens per word", "Spelled by fallback", "Vocabulary used"]
    rows = [
        [
            name,
            f"{each.vocabulary:,}",
            number(each.bytes_per_token, 2),
            number(each.tokens_per_word, 2),
            percent(each.fallback_share),
            percent(each.vocabulary_used),
            number(each.renyi_efficiency),
            "exact" if each.round_trip else "lossy",
            number(each.megabytes_per_second, 1),
        ]
        for name, each in stats.items()
    ]
    caption = "Rényi efficiency is the tokens' entropy (α = 2.5) over the log of the whole vocabulary, used or not."
    caption += "".join(f"\n{name} {loss_sentence(each)}" for name, each in stats.items() if each.changed_documents)
    return Table([*header, "Rényi efficiency", "Round trip", "Encoding MB/s"], rows, caption=caption).transposed()


def stats_by_part(stats: Mapping[str, Mapping[str, Stats]]) -> Table:
    """`stats` has each tokenizer's, by part."""
    rows = [[name, *(number(each.bytes_per_token, 2) for each in parts.values())] for name, parts in stats.items()]
    return Table(["Bytes per token in", *(part or "(none)" for part in next(iter(stats.values())))], rows).transposed()


def loss_sentence(stats: Stats) -> str:
    """It follows the tokenizer's name."""
    changes = [
        f"{visible(c.before) or 'nothing'} to {visible(c.after) or 'nothing'} ({c.count:,})"
        for c in stats.changes or ()
    ]
    shares = f"{percent(stats.changed_documents, 0)} of the documents and {percent(stats.changed_characters, 2)}"
    return f"changes {shares} of the characters." + (f" Most often: {', '.join(changes)}." if changes else "")


def extremes_table(documents: Extremes) -> Table:
    worst = [document for document in documents.worst if document not in documents.best]
    cases = [*(("best", document) for document in documents.best), *(("worst", d) for d in reversed(worst))]
    rows = [[kind, document.id, number(document.bits_per_byte)] for kind, document in cases]
    return Table(["", "Document", "Bits per byte"], rows, prose=(0, 1))


def waste_sentence(waste: Waste, has_answers: bool) -> str:
    if has_answers:
        return f"{percent(1 - waste.padding)} of each batch was answers. The rest was their prompts, and padding."
    padding, truncated = percent(waste.padding), percent(waste.truncated)
    return f"{padding} of each batch was padding, and {truncated} of the training tokens were cut off."
