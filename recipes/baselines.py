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
from .scoring.score import score_examples
from .storage import cached, digest, read_json, write_json

BASELINE_TOKENS = 16_000_000  # of a longer stream, the count baseline sees a seeded sample


def baselines(material: Material) -> dict[str, Any]:
    """A result's `baselines`, which are scores on test, and its `baseline_details`."""
    corpus, tokenizer = material.corpus, material.tokenizer

    def compute() -> dict[str, Any]:
        stream = material.stream.sample(BASELINE_TOKENS)
        validation = QuickCheck.of(material, "validation")
        with listener().task("Counting n-grams for the baseline"):
            ngram = fit(Training(tokenizer, stream, []), NgramSettings(), validation.sequences)
            models: dict[str, LanguageModel] = {"uniform": UniformModel(tokenizer), "ngram": ngram}
            scores = {
                name: score_examples(model, material.examples("test"), material.reference).pooled()
                if corpus.has("test")
                else None
                for name, model in models.items()
            }
        sampled = [f"The count baseline saw a seeded sample of {stream.targets:,} training tokens."]
        details = {
            "order": ngram.order,
            "validation_bits_per_byte": {name: validation.run(model)[1] for name, model in models.items()},
            "notes": smoothing_notes(ngram) + ([] if stream is material.stream else sampled),
        }
        return {"baselines": scores, "baseline_details": details}

    reference = material.reference and material.reference.fingerprint
    key = [corpus.fingerprint, tokenizer.fingerprint, reference, digest(material.pairs)]
    return dict(
        read_json(cached("baselines", key, lambda draft: write_json(draft / "all.json", compute())) / "all.json")
    )
