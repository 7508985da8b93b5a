"""Everything that a result says about a finished model, of whatever kind."""

import importlib.metadata
import platform
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ..configs.schema import Settings
from ..tokenizer.stats import measure
from .corpus.examples import Example, cut_pairs, word_end
from .corpus.leaks import check_leaks
from .corpus.material import Material, training_words
from .corpus.tokens import SAMPLE_BYTES
from .model import LanguageModel
from .progress import listener
from .runs import FORMAT, Result
from .sampling.evidence import weigh_evidence
from .scoring.pool import Score, pool
from .scoring.score import Scored, score_examples
from .scoring.surprise import bits_by_kind, unit_bits, units
from .scoring.windows import resolve_stride

_ANALYSED_BYTES = 100_000
_PASSAGE_CHARACTERS = 420
_EXTREMES = 3
_LIBRARIES = ("lmlab", "torch", "transformers", "tokenizers", "datasets", "numpy")


def assess(
    model: LanguageModel, material: Material, settings: Settings, pooling: Callable[..., Score] = pool
) -> tuple[Result, Scored | None]:
    """Return the common part of a result, and the test documents' own scores."""
    corpus, tokenizer, reference = material.corpus, material.tokenizer, material.reference
    stride = resolve_stride(model.context_tokens, settings.score.stride)
    held_out = material.sample("test" if corpus.has("test") else corpus.held_out, _ANALYSED_BYTES)
    result: Result = {
        "format": FORMAT,
        "corpus": {"name": corpus.name, "cache_name": corpus.cache_name, **corpus.summary},
        "leaks": None if tokenizer.lossy else check_leaks(corpus),
        "tokenizer_stats": asdict(measure(tokenizer, [example.text for example in held_out])),
        "reference": reference and {"name": settings.score.reference, "fingerprint": reference.fingerprint},
        "learned_before": [path.stem for path in material.base_memories],
        "stride": stride,
        "test": None,
        "continuation": None,
        "surprise": None,
        "documents": None,
        "versions": {"python": platform.python_version()} | {n: importlib.metadata.version(n) for n in _LIBRARIES},
        "notes": list(corpus.summary["notes"]),
    }
    if corpus.bytes("train") > SAMPLE_BYTES:
        result["notes"].append(
            f"Lossless tokenizers and the evidence use a seeded sample of train, of about {SAMPLE_BYTES // 10**6} MB."
        )
    if not corpus.has("test"):
        return result, None
    with listener().task("Scoring the test split", corpus.bytes("test")) as advance:
        scored = score_examples(model, material.examples("test"), reference, stride, advance)
        result["test"] = scored.pooled(pooling)
        if result["test"]["bits_per_byte"] is not None and not material.pairs:
            result["documents"] = _extremes(scored)
            result["surprise"] = _surprise(model, material, held_out)
            if pairs := held_out_pairs(material):
                result["continuation"] = score_examples(model, pairs, reference, stride).pooled(pooling)
    return result, scored


def held_out_pairs(material: Material) -> list[Example]:
    return cut_pairs(list(material.corpus.documents("test")))


def _extremes(scored: Scored) -> dict[str, Any]:
    bits = np.array(scored.columns["nll"]) / np.log(2) / scored.columns["bytes"]
    ranked = [
        {"id": scored.ids[index], "bits_per_byte": float(bits[index])} for index in np.argsort(bits, kind="stable")
    ]
    shown = min(_EXTREMES, (len(ranked) + 1) // 2)
    return {"count": len(ranked), "best": ranked[:shown], "worst": ranked[: -shown - 1 : -1]}


def _surprise(model: LanguageModel, material: Material, held_out: Sequence[Example]) -> dict[str, Any] | None:
    texts = [example.text for example in held_out]
    longest = max(held_out[:20], key=lambda example: min(len(example.text), 4 * _PASSAGE_CHARACTERS))
    bits = unit_bits(model, texts)
    if bits is None:
        return None
    # The passage starts a little way in, where every model has some context to go on.
    parts = units(longest.text)
    ends = np.cumsum([len(part) for part in parts])
    start = max(min(len(longest.text) - _PASSAGE_CHARACTERS, _PASSAGE_CHARACTERS), 0)
    shown = slice(*np.searchsorted(ends, [start, start + _PASSAGE_CHARACTERS], "right"))
    return {
        "document": longest.id,
        "units": parts[shown],
        "bits": bits[held_out.index(longest)][shown].round(2).tolist(),
        "kinds": bits_by_kind(texts, bits, training_words(material.corpus)),
    }


def evidence(samples: Sequence[str], material: Material) -> dict[str, Any]:
    return weigh_evidence(samples, training_words(material.corpus))


def real_evidence(material: Material, characters: int) -> dict[str, Any] | None:
    """The same figures for as much real held-out text as a sample has."""
    if not material.corpus.has("validation"):
        return None
    texts: list[str] = []
    for example in material.sample("validation", _ANALYSED_BYTES):
        if (missing := characters - sum(map(len, texts))) <= 0:
            break
        start = word_end(example.text, max(len(example.text) - missing, 0) // 2) * (len(example.text) > missing)
        texts.append(example.text[start : word_end(example.text, start + missing)])
    return evidence(texts, material)
