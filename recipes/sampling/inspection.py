"""A quick look at a model, finished or not: its loss on fixed samples of the text, and what it writes."""

from typing import Any

from ...configs.schema import SampleSettings
from ..corpus.material import Material
from ..model import LanguageModel
from ..progress import listener
from ..scoring.quick import QuickCheck
from .evidence import draw_samples, sample_prompt
from .generate import prompt_for


class Inspection:
    """Its two methods give the two parts of an entry in a result's `checks`."""

    def __init__(self, material: Material, settings: SampleSettings) -> None:
        self.validation, self._train = (QuickCheck.of(material, split) for split in ("validation", "train"))
        self._prompt, self._characters = sample_prompt(material, settings.prompt), settings.characters

    def validate(self, model: LanguageModel) -> dict[str, Any]:
        nll, bits = self.validation.run(model)
        return {"validation_nll": nll, "validation_bits_per_byte": bits}

    def sample(self, model: LanguageModel, seed: int) -> dict[str, Any]:
        prompt = prompt_for(model, self._prompt)
        samples = draw_samples(model, prompt, self._characters, seed)
        return {"train_bits_per_byte": self._train.run(model)[1], "prompt": prompt, "samples": samples}


def tell_sample(check: dict[str, Any]) -> None:
    heading, bits = "Sample" if check["step"] is None else f"Step {check['step']:,}", check["validation_bits_per_byte"]
    listener().sample(heading + (f", {bits:.3f} bits per byte" if bits else ""), check["prompt"], check["samples"][0])
