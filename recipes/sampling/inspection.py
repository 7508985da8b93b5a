"""A quick look at a model, finished or not: its loss on fixed samples of the text, and what it writes."""

from lmlab.configs.record import Record
from lmlab.configs.schema import SampleSettings

from ..base.model import LanguageModel
from ..corpus.tokenized import TokenizedCorpus
from ..progress import listener
from ..scoring.quick import QuickCheck
from .evidence import Evidence, draw_samples, sample_prompt
from .generate import prompt_for


class Check(Record):
    step: int | None  # None for a count model
    validation_nll: float | None
    validation_bits_per_byte: float | None
    seconds: float | None = None  # of training so far, as are the next two
    flops: int | None = None
    bytes: int | None = None
    loss: float | None = None
    train_bits_per_byte: float | None = None  # from here on, only where samples were drawn
    prompt: str | None = None
    samples: list[str] | None = None
    evidence: Evidence | None = None


class Inspection:
    def __init__(self, data: TokenizedCorpus, settings: SampleSettings) -> None:
        self._validation, self._train = (QuickCheck.of(data, split) for split in ("validation", "train"))
        self._prompt, self._characters = sample_prompt(data, settings.prompt), settings.characters

    def check(self, model: LanguageModel, step: int | None, seed: int | None) -> Check:
        """With a `seed`, it draws samples too."""
        nll, bits = self._validation.run(model)
        check = Check(step=step, validation_nll=nll, validation_bits_per_byte=bits)
        if seed is not None:
            check.prompt, check.train_bits_per_byte = prompt_for(model, self._prompt), self._train.run(model)[1]
            check.samples = draw_samples(model, check.prompt, self._characters, seed)
        return check


def tell_sample(check: Check) -> None:
    heading, bits = "Sample" if check.step is None else f"Step {check.step:,}", check.validation_bits_per_byte
    if check.samples:
        listener().sample(
            heading + (f", {bits:.3f} bits per byte" if bits else ""), check.prompt or "", check.samples[0]
        )
