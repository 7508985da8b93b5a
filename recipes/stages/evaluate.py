"""Everything that a result says about a fitted model, of whatever kind."""

import importlib.metadata
import platform
from collections.abc import Sequence

import numpy as np

from lmlab.configs.record import Note
from lmlab.tokenizer.spec import SAMPLE_BYTES
from lmlab.tokenizer.stats import measure

from ..corpus.examples import Example, cut_pairs, word_end
from ..corpus.leaks import check_leaks
from ..corpus.tokenized import TokenizedCorpus, training_words
from ..load import tokenizer_label
from ..progress import listener
from ..runs.results import DocumentScore, Extremes, Reference, RunResult
from ..runs.spec import Fitted, RunSpec, command_line
from ..sampling.evidence import Evidence, weigh_evidence
from ..scoring.score import Scored, score_examples
from ..scoring.surprise import measure_surprise
from ..scoring.windows import resolve_stride
from .baselines import add_baselines

VALIDATED_BYTES = 200_000
_ANALYSED_BYTES = 100_000
_EXTREMES = 3
_LIBRARIES = ("lmlab", "torch", "transformers", "tokenizers", "datasets", "numpy")


def evaluate(spec: RunSpec, fitted: Fitted) -> tuple[RunResult, Scored | None]:
    """Return the result, and the scored documents' own scores."""
    data, corpus, model, scored = spec.data, spec.data.corpus, fitted.model, None
    split = spec.settings.score.split
    held_out = data.sample(split if corpus.has(split) else corpus.held_out, _ANALYSED_BYTES)
    result = _describe(spec, fitted, held_out)
    for check in () if spec.is_brief else result.checks:
        check.evidence = weigh_evidence(check.samples, training_words(corpus)) if check.samples else None
    if split == "validation" and corpus.has(split):
        scored = score_examples(model, data.sample(split, VALIDATED_BYTES), data.reference, result.stride)
        result.validation = scored.pooled()
    elif corpus.has("test"):
        with listener().task("Scoring the test split", corpus.bytes("test")) as advance:
            scored = score_examples(model, data.examples("test"), data.reference, result.stride, advance)
            result.test = scored.pooled()
            if result.test.bits_per_byte is not None and not data.has_answers and not spec.is_brief:
                result.documents = _extremes(scored)
                result.surprise = measure_surprise(model, held_out, training_words(corpus))
                if pairs := held_out_pairs(data):
                    result.continuation = score_examples(model, pairs, data.reference, result.stride).pooled()
    if spec.kind.is_neural and not spec.is_brief and split == "test":
        add_baselines(result, data, scored)
    return result, scored


def _describe(spec: RunSpec, fitted: Fitted, held_out: Sequence[Example]) -> RunResult:
    settings, data, corpus = spec.settings, spec.data, spec.data.corpus
    notes = [*corpus.summary.notes, *fitted.fit.notes]
    if corpus.bytes("train") > SAMPLE_BYTES:
        text = f"Lossless tokenizers and the evidence use a seeded sample of about {SAMPLE_BYTES // 10**6} MB of train."
        notes.append(Note(code="sampled-text", text=text))
    reference = data.reference and data.reference.fingerprint
    return RunResult(
        name=spec.name,
        command=command_line(spec.kind.command, settings, (*spec.kind.sections, "tokenizer")),
        model=spec.kind.name,
        tokenizer=settings.train.init_from or tokenizer_label(settings.tokenizer),
        tokenizer_stats=measure(data.tokenizer, [example.text for example in held_out]),
        corpus=corpus.summary,
        leaks=None if data.tokenizer.lossy else check_leaks(corpus),
        learned_before=[path.stem for path in data.base_memories],
        reference=Reference(name=tokenizer_label(settings.score.reference), fingerprint=reference)
        if reference
        else None,
        stride=resolve_stride(fitted.model.context_tokens, settings.score.stride),
        test=None,
        continuation=None,
        hub_id=None,
        held_out_evidence=None if spec.is_brief else _real_evidence(data, settings.sample.characters),
        versions={"python": platform.python_version()} | {n: importlib.metadata.version(n) for n in _LIBRARIES},
        **fitted.fit.but(notes=notes),
    )


def held_out_pairs(data: TokenizedCorpus) -> list[Example]:
    return cut_pairs(list(data.corpus.documents("test")))


def _extremes(scored: Scored) -> Extremes:
    bits = np.array(scored.columns["nll"]) / np.log(2) / scored.columns["bytes"]
    ranked = [DocumentScore(id=scored.ids[i], bits_per_byte=float(bits[i])) for i in np.argsort(bits, kind="stable")]
    shown = min(_EXTREMES, (len(ranked) + 1) // 2)
    return Extremes(count=len(ranked), best=ranked[:shown], worst=ranked[: -shown - 1 : -1])


def _real_evidence(data: TokenizedCorpus, characters: int) -> Evidence | None:
    """The same figures for as much real held-out text as a sample has."""
    if not data.corpus.has("validation"):
        return None
    texts: list[str] = []
    for example in data.sample("validation", _ANALYSED_BYTES):
        if (missing := characters - sum(map(len, texts))) <= 0:
            break
        start = word_end(example.text, (len(example.text) - missing) // 2) if len(example.text) > missing else 0
        texts.append(example.text[start : word_end(example.text, start + missing)])
    return weigh_evidence(texts, training_words(data.corpus))
