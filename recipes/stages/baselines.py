"""What a GPT-2 has to beat: the uniform guess, and a Kneser-Ney model on the same tokens."""

from lmlab.configs.record import Note, Record
from lmlab.configs.schema import NgramSettings

from ..base.model import LanguageModel
from ..base.storage import cached_record
from ..corpus.tokenized import TokenizedCorpus
from ..ngram.fit import fit
from ..ngram.model import Training
from ..ngram.uniform import UniformModel
from ..progress import listener
from ..runs.results import BaselineDetails, RunResult
from ..scoring.pool import Score
from ..scoring.quick import QuickCheck, order_sample
from ..scoring.ranking import lead_over
from ..scoring.score import Scored, score_examples

BASELINE_TOKENS = 16_000_000  # of a longer stream, the count baseline sees a seeded sample


class _Baselines(Record):
    scores: dict[str, Score | None]
    details: BaselineDetails
    count_model_nll: list[float]  # of each test document
    notes: list[Note]


def baselines_of(data: TokenizedCorpus) -> _Baselines:
    reference = data.reference and data.reference.fingerprint
    key = [
        data.fingerprint,
        data.corpus.summary.rules,
        data.tokenizer.fingerprint,
        reference,
        data.has_answers,
    ]
    return cached_record(_Baselines, key, lambda: _measure(data))


def add_baselines(result: RunResult, data: TokenizedCorpus, own: Scored | None) -> None:
    found = baselines_of(data)
    result.baselines, result.baseline_details = found.scores, found.details
    result.lead = lead_over(found.count_model_nll, own) if own else None
    result.notes += found.notes


def _measure(data: TokenizedCorpus) -> _Baselines:
    stream, validation = data.stream.sample(BASELINE_TOKENS), QuickCheck.of(data, "validation")
    with listener().task("Counting n-grams for the baseline"):
        ngram = fit(Training(data.tokenizer, stream, []), NgramSettings(), order_sample(data))
        models: dict[str, LanguageModel] = {"uniform": UniformModel(data.tokenizer), "ngram": ngram}
        tested = models if data.corpus.has("test") else {}
        scored = {name: score_examples(model, data.examples("test"), data.reference) for name, model in tested.items()}
    sampled = f"The count baseline saw a seeded sample of {stream.targets:,} training tokens."
    bits = {name: validation.run(model)[1] for name, model in models.items()}
    return _Baselines(
        scores={name: scored[name].pooled() if scored else None for name in models},
        details=BaselineDetails(order=ngram.order, validation_bits_per_byte=bits),
        count_model_nll=scored["ngram"].columns["nll"] if scored else [],
        notes=[] if stream is data.stream else [Note(code="sampled-counts", text=sampled)],
    )
