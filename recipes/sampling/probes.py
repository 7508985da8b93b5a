"""Compare the same continuations across contexts."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import regex
from pydantic import Field, ValidationError, model_validator

from lmlab.configs.errors import UserError
from lmlab.configs.load import PRESETS, explain, read_yaml
from lmlab.configs.record import Record
from lmlab.configs.schema import Section
from lmlab.tokenizer.codec import Ids, Tokenizer
from lmlab.tokenizer.stats import SPACED_LETTER

from ..base.model import LanguageModel
from ..corpus.examples import pair
from ..corpus.text import canonical
from ..corpus.words import WordIndex
from ..scoring.score import encode_examples
from ..scoring.windows import token_nll

SHIPPED = PRESETS.with_name("probes")
NEARBY_WORDS = 10
_LETTER = regex.compile(SPACED_LETTER, regex.VERSION1)


class Probe(Section):
    """Either `contexts`, or a `template` whose {} takes each of the `subjects`."""

    name: str
    continuations: Annotated[list[Annotated[str, Field(min_length=1)]], Field(min_length=1)]
    contexts: list[str] = Field(default_factory=list)
    template: str = "{}"
    subjects: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _has_contexts(self) -> Self:
        if bool(self.contexts) == bool(self.subjects) or "{}" not in self.template:
            raise ValueError("give either contexts, or subjects and a template with {} in it")
        return self


class _ProbeFile(Section):
    probes: list[Probe]


class ProbeRow(Record):
    context: str
    probabilities: list[float | None]
    log_odds: float | None  # with two continuations: the natural log of the first's probability over the second's
    training_counts: list[int] | None = None
    training_log_odds: float | None = None


class ProbeResult(Record):
    name: str
    continuations: list[str]
    rows: list[ProbeRow]


def load_probes(name: str) -> list[Probe]:
    """`name` is a shipped set (sense, bias) or a YAML file."""
    shipped = {path.stem: path for path in SHIPPED.glob("*.yaml")}
    path = shipped.get(name, Path(name).expanduser())
    if not path.is_file():
        raise UserError(f"{name} is neither a file nor a set of probes. The sets are {', '.join(sorted(shipped))}.")
    try:
        return _ProbeFile.model_validate(read_yaml(path)).probes
    except ValidationError as error:
        raise UserError(f"{name} must hold a list called probes. " + " ".join(explain(error))) from error


def run_probe(model: LanguageModel, probe: Probe, training: WordIndex | None = None) -> ProbeResult:
    rows, continuations = [], list(map(canonical, probe.continuations))
    for subject in probe.subjects or probe.contexts:
        context = canonical(probe.template.replace("{}", subject))
        logs = [_log_probability(model, context, text) for text in continuations]
        chances = [None if math.isnan(log) else math.exp(log) for log in logs]
        odds = logs[0] - logs[1] if len(logs) == 2 and math.isfinite(sum(logs)) else None
        rows.append(row := ProbeRow(context=context, probabilities=chances, log_odds=odds))
        if probe.subjects and training:
            row.training_counts = counts = [
                training.follows(canonical(subject), t, NEARBY_WORDS) for t in continuations
            ]
            if len(counts) == 2 and any(counts):  # half a count on each side keeps the odds finite
                row.training_log_odds = math.log((counts[0] + 0.5) / (counts[1] + 0.5))
    return ProbeResult(name=probe.name, continuations=probe.continuations, rows=rows)


def _log_probability(model: LanguageModel, context: str, continuation: str) -> float:
    """Of `continuation` as whole words: "he" must not take the credit for "her" and "help"."""
    tokenizer = model.tokenizer
    space = " " * bool(context[-1:].strip() and _LETTER.match(continuation))
    [sequence] = encode_examples(tokenizer, model.start_id, [pair("", context, space + continuation)])
    if not sequence.scored or tokenizer.unknown_id in sequence.ids[-sequence.scored :].tolist():
        return math.nan
    log = -float(token_nll(model, [sequence])[0].sum())
    after = model.state(sequence.ids.tolist()).distribution()
    if after is None or not _LETTER.match(continuation[-1]):
        return log
    ends = after[_word_enders(tokenizer)].sum()
    return log + math.log(ends) if ends else -math.inf


@lru_cache(maxsize=1)
def _word_enders(tokenizer: Tokenizer) -> Ids:
    """The ids that do not go on with the word before them."""
    return np.flatnonzero([not _LETTER.match(piece.decode(errors="ignore") or "x") for piece in tokenizer.pieces])
