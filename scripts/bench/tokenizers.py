"""Bytes per token on the validation split: lmlab's `unigram` and `bpe` beside SentencePiece's."""

import io
from collections.abc import Sequence
from typing import Any

import cyclopts
import sentencepiece

from lmlab.recipes.intake import read_corpus
from lmlab.recipes.report.table import Table
from lmlab.tokenizer.spec import SAMPLE_BYTES, Spec
from lmlab.tokenizer.train import train_tokenizer

_ALWAYS: dict[str, Any] = {
    "byte_fallback": True,
    "normalization_rule_name": "identity",
    "add_dummy_prefix": False,
    "remove_extra_whitespaces": False,
    "allow_whitespace_only_pieces": True,
    "hard_vocab_limit": False,
    "bos_id": -1,
    "eos_id": -1,
    "max_sentence_length": 2**30,
    "num_threads": 1,
    "minloglevel": 2,
}
# Each is tried in turn, and kept if it does better on the validation split itself.
_COVERAGES: list[dict[str, Any]] = [{"character_coverage": share} for share in (1, 0.9995, 0.995, 0.99, 0.98)]
_TRIALS: dict[str, list[dict[str, Any]]] = {
    "unigram": [*_COVERAGES, {"max_sentencepiece_length": 32}, {"shrinking_factor": 0.9}],
    "bpe": [*_COVERAGES, {"max_sentencepiece_length": 32}, {"auto_character_coverage": True}],
}
_SPACES_ONLY = {"split_by_unicode_script": False, "split_by_number": False}


def _tokens(train: Sequence[str], held_out: Sequence[str], settings: dict[str, Any]) -> float:
    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(train), model_writer=model, **_ALWAYS, **settings
        )
    except RuntimeError as error:
        if "smaller than required_chars" not in str(error):
            raise
        return float("inf")
    rival = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    return sum(len(rival.encode(text)) for text in held_out)  # whole documents, so that it pays for line ends


def _rival(spec: Spec, train: Sequence[str], held_out: Sequence[str]) -> tuple[float, float]:
    """Its fewest tokens as it usually cuts text, and when only a space ends a piece."""
    lines = [line for text in train for line in text.split("\n") if line]
    fewest, best = float("inf"), {"model_type": spec.kind, "vocab_size": spec.size}
    for trial in _TRIALS[spec.kind]:
        if (tokens := _tokens(lines, held_out, best | trial)) < fewest:
            fewest, best = tokens, best | trial
    return fewest, _tokens(train, held_out, best | _SPACES_ONLY)


def main(*corpora: str, sizes: tuple[int, ...] = (1024, 4096, 16384)) -> None:
    """Train both sides on the train split of each corpus."""
    rows = []
    for corpus in map(read_corpus, corpora or ["sotu"]):
        train = [document.text for document in corpus.sample("train", SAMPLE_BYTES)]
        held_out = [document.text for document in corpus.sample(corpus.held_out, 2_000_000)]
        length = sum(len(text.encode()) for text in held_out)
        for spec in (Spec(kind, size) for kind in _TRIALS for size in sizes):
            ours = sum(map(len, train_tokenizer(spec, train).encode_all(held_out)))
            figures = [f"{length / theirs:.3f} ({theirs / ours - 1:+.1%})" for theirs in _rival(spec, train, held_out)]
            rows.append([corpus.name, f"{spec.kind}:{spec.size}", f"{length / ours:.3f}", *figures])
    header = ["Text", "Tokenizer", "lmlab", "SentencePiece (lmlab's lead)", "Cut at spaces only (lmlab's lead)"]
    print(Table(header, rows).markdown())


if __name__ == "__main__":
    cyclopts.run(main)
