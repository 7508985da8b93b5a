"""What a GPT-2 has to beat: the uniform guess, and a Kneser-Ney model on the same tokens."""

from typing import Any

from ..configs.schema import NgramSettings
from .corpus.material import Material
from .model import LanguageModel
from .ngram.fit import fit, smoothing_notes
from .ngram.model import Training
from .ngram.uniform import UniformModel
from .progress import listener
from .scoring.quick import QuickCheck
from .scoring.ranking import lead_over
from .scoring.score import Scored, score_examples
from .storage import cached, digest, read_json, write_json

BASELINE_TOKENS = 16_000_000  # of a longer stream, the count baseline sees a seeded sample


def baselines(material: Material, own: Scored | None) -> dict[str, Any]:
    """A result's `baselines`, which are scores on test, its `baseline_details`, and the `lead` of `own`."""
    corpus, tokenizer = material.corpus, material.tokenizer

    def compute() -> dict[str, Any]:
        stream = material.stream.sample(BASELINE_TOKENS)
        validation = QuickCheck.of(material, "validation")
        with listener().task("Counting n-grams for the baseline"):
            ngram = fit(Training(tokenizer, stream, []), NgramSettings(), validation.sequences)
            models: dict[str, LanguageModel] = {"uniform": UniformModel(tokenizer), "ngram": ngram}
            scores = {
                name: score_examples(model, material.examples("test"), material.reference) if own else None
                for name, model in models.items()
            }
        sampled = [f"The count baseline saw a seeded sample of {stream.targets:,} training tokens."]
        details = {
            "order": ngram.order,
            "validation_bits_per_byte": {name: validation.run(model)[1] for name, model in models.items()},
            "notes": smoothing_notes(ngram) + ([] if stream is material.stream else sampled),
        }
        return {
            "baselines": {name: scored and scored.pooled() for name, scored in scores.items()},
            "baseline_details": details,
            "nll": scores["ngram"] and scores["ngram"].columns["nll"],
        }

    reference = material.reference and material.reference.fingerprint
    key = [corpus.fingerprint, tokenizer.fingerprint, reference, digest(material.pairs), corpus.summary["rules"]]
    found = dict(
        read_json(cached("baselines", key, lambda draft: write_json(draft / "all.json", compute())) / "all.json")
    )
    rival = found.pop("nll")
    return found | {"lead": own and lead_over(rival, own)}
