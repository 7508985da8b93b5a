"""The one decoding loop, for every kind of model."""

import codecs
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from lmlab.configs.errors import UserError, no_effect
from lmlab.configs.record import Record
from lmlab.tokenizer.case import ends_open
from lmlab.tokenizer.chat import asking
from lmlab.tokenizer.view import token_text

from ..base.model import Floats, LanguageModel, Sampling
from ..corpus.readers.conversations import ASSISTANT
from ..corpus.text import canonical

Stop = Literal["end marker", "length limit", "unseen context"]
_TRACED_CONTEXT = 6  # tokens


class Step(Record):
    context: list[str]
    token: str
    id: int
    probability: float  # the model's own, before temperature and cuts


class Continuation(Record):
    prompt: str
    text: str
    stop: Stop
    trace: list[Step] | None = None


@dataclass(frozen=True)
class Decoding:
    max_tokens: int = 200
    temperature: float = 1.0  # 0 is greedy
    top_k: int | None = None
    top_p: float = 1.0

    def __post_init__(self) -> None:
        if self.max_tokens < 1 or (self.top_k is not None and self.top_k < 1):
            raise UserError("The length limit must be 1 or more, and top-k 0 or more.")
        if not 0 <= self.temperature < np.inf or not 0 < self.top_p <= 1:
            raise UserError("The temperature must be 0 or more, and top-p above 0 and at most 1.")

    @classmethod
    def asked(cls, max_tokens: int, greedy: bool = False, **values: float | None) -> Callable[[Sampling], "Decoding"]:
        """Checks the values at once, and leaves those that are None to a model's own. A top-k of 0 is all tokens."""
        given: dict[str, Any] = {name: value for name, value in values.items() if value is not None}
        if greedy and given:
            raise no_effect(next(iter(given)), "--greedy draws nothing")

        def over(own: Sampling) -> Decoding:
            temperature, top_k, top_p = own._replace(**given)
            return cls(max_tokens, 0 if greedy else temperature, top_k or None, top_p)

        over(Sampling())
        return over

    def choose(self, distribution: Floats, random: np.random.Generator) -> int:
        if self.temperature == 0:
            return int(distribution.argmax())
        weights = (distribution / distribution.max()) ** (1 / self.temperature)
        if self.top_k is None and self.top_p == 1:
            return int(random.choice(len(weights), p=weights / weights.sum()))
        best = np.argsort(-weights, kind="stable")[: self.top_k]
        best = best[: np.searchsorted(np.cumsum(weights[best]), self.top_p * weights[best].sum()) + 1]
        return int(random.choice(best, p=weights[best] / weights[best].sum()))


def prompt_for(model: LanguageModel, prompt: str) -> str:
    """Where tokens carry the space before them, a trailing space would rule out every likely word, so it goes."""
    prompt = canonical(prompt)
    return prompt if model.tokenizer.spells else prompt.rstrip(" ")


def as_question(model: LanguageModel, prompt: str) -> str:
    """In the model's chat template, if it has one. A prompt that is in that form already stays as it is."""
    chat = model.tokenizer.chat
    return asking(chat, prompt) if chat and prompt and f"{ASSISTANT}:" not in prompt.split("\n") else prompt


def prompt_ids(model: LanguageModel, prompt: str) -> list[int]:
    """As in stock clients, a prompt that spells the end marker holds one."""
    tokenizer = model.tokenizer
    parts = tokenizer.encode_all(prompt_for(model, prompt).split(tokenizer.end))
    return [model.start_id, *[token_id for ids in parts for token_id in (tokenizer.end_id, *ids.tolist())][1:]]


def context_tokens(model: LanguageModel, ids: Sequence[int]) -> list[str]:
    return ["<start>" if token_id == model.start_id else token_text(model.tokenizer, token_id) for token_id in ids]


class Generation:
    """Iterate to get whole characters as they come. Afterwards `text` has them all, and `stop` says why it ended."""

    def __init__(self, model: LanguageModel, prompt: str, decoding: Decoding, random: np.random.Generator) -> None:
        self._model, self._decoding, self._random = model, decoding, random
        self.prompt, self.text = prompt_for(model, prompt), ""
        self.stop: Stop = "length limit"
        self._steps: list[tuple[Sequence[int], int, float]] = []

    def __iter__(self) -> Iterator[str]:
        tokenizer, state = self._model.tokenizer, self._model.state(prompt_ids(self._model, self.prompt))
        characters, held = codecs.getincrementaldecoder("utf-8")(errors="replace"), ""
        for _ in range(self._decoding.max_tokens):
            distribution = state.distribution()
            if distribution is None:
                self.stop = "unseen context"
                return
            token_id = self._decoding.choose(distribution, self._random)
            ended = token_id in tokenizer.stop_ids
            held += characters.decode(b"" if ended else tokenizer.pieces[token_id], final=ended)
            text, held = ("", held) if tokenizer.marks_case and ends_open(held) else (tokenizer.unmarked(held), "")
            if tokenizer.lossy and not self.prompt and not self.text:
                text = text.lstrip()
            self.text += text
            self._steps.append((state.context[-_TRACED_CONTEXT - 1 :], token_id, float(distribution[token_id])))
            yield text
            if ended:
                self.stop = "end marker"
                return
            state.advance(token_id)

    def trace(self) -> list[Step]:
        """Each step so far."""
        steps = []
        for ids, token_id, probability in self._steps:
            context = (["…"] if len(ids) > _TRACED_CONTEXT else []) + context_tokens(
                self._model, ids[-_TRACED_CONTEXT:]
            )
            token = token_text(self._model.tokenizer, token_id)
            steps.append(Step(context=context, token=token, id=token_id, probability=probability))
        return steps

    def finished(self, trace: bool = False) -> Continuation:
        text = "".join(self)
        return Continuation(prompt=self.prompt, text=text, stop=self.stop, trace=self.trace() if trace else None)


def generations(
    model: LanguageModel, prompt: str, decoding: Decoding, samples: int = 1, seed: int | None = None
) -> Iterator[Generation]:
    if samples < 1 or (seed or 0) < 0:
        raise UserError("Ask for 1 sample or more, with a seed of 0 or more.")
    random = np.random.default_rng(seed)
    return (Generation(model, prompt, decoding, random) for _ in range(samples))


def continue_text(model: LanguageModel, prompt: str, characters: int, random: np.random.Generator) -> str:
    """Sample at temperature 1 to a length in characters, which is the same for every tokenizer."""
    generation = Generation(model, prompt, Decoding(max_tokens=4 * characters), random)
    for _ in generation:
        if len(generation.text) >= characters:
            break
    return generation.text
