"""Evidence about generated text that perplexity does not give: real words, repetition, copying."""

from collections.abc import Sequence

import numpy as np

from lmlab.configs.record import Record
from lmlab.tokenizer.stats import WORDS

from ..base.model import LanguageModel
from ..corpus.examples import word_end
from ..corpus.tokenized import TokenizedCorpus
from ..corpus.words import WordIndex, words
from .generate import continue_text

_MOST_SAMPLES = 20


class Copy(Record):
    words: int
    text: str
    document: str | None


class Evidence(Record):
    known_words: float | None
    repeated_4grams: float | None
    longest_copy: Copy


def sample_prompt(data: TokenizedCorpus, given: str | None) -> str:
    """The prompt given, else the opening of a validation document."""
    if given is not None:
        return given
    example = next(data.examples(data.corpus.held_out))
    text = example.text.lstrip()
    return example.prompt or text[: word_end(text, min(40, len(text) // 3))]


def draw_samples(model: LanguageModel, prompt: str, characters: int, seed: int) -> list[str]:
    """One continuation of about `characters`, or several where the model ends its documents sooner."""
    random = np.random.default_rng(seed)  # its own generator, so that sampling cannot disturb training
    samples: list[str] = []
    while len(samples) < _MOST_SAMPLES and (missing := characters - sum(map(len, samples))) > 0:
        samples.append(continue_text(model, prompt, missing, random))
    return samples


def weigh_evidence(texts: Sequence[str], training: WordIndex) -> Evidence:
    """Words are compared in lower case, with no regard to punctuation. A share of nothing is None."""
    split = [words(text) for text in texts]
    every = [word for some in split for word in some]
    fours = [[tuple(some[start : start + 4]) for start in range(len(some) - 3)] for some in split]
    all_fours = sum(map(len, fours))
    copies = [(*training.longest_copy(some), text) for some, text in zip(split, texts, strict=True)]
    run, document, text = max(copies, key=lambda copy: len(copy[0]))
    places = [match.span() for match in WORDS.finditer(text)]
    copied = text[places[run[0]][0] : places[run[-1]][1]] if run else ""
    return Evidence(
        known_words=float(np.mean(training.counts(every) > 0)) if every else None,
        repeated_4grams=1 - sum(len(set(some)) for some in fours) / all_fours if all_fours else None,
        longest_copy=Copy(words=len(run), text=copied, document=document),
    )
