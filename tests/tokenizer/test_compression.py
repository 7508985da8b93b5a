"""`bpe` and `unigram` need about as few tokens as SentencePiece, on generated text in four scripts."""

import functools
import io
import itertools
import random

import pytest
import sentencepiece

from lmlab.tokenizer.spec import Spec
from lmlab.tokenizer.train import train_tokenizer


def joined(*parts):
    return ["".join(letters) for letters in itertools.product(*parts)]


# Syllables, what stands between words, and the marks that end a clause.
SCRIPTS = {
    "latin": (joined("bcdđghklmnprstv", "aeiouàệơư", ["", "n", "t"]), " ", ",."),
    "cyrillic": (joined("бвгджзклмнпрстхч", "аеиоуыя", ["", "й"]), " ", ",."),
    "devanagari": (joined("कखगचजटडतदनपबमयरलवसह", ["", *"ािीुेो्"]), " ", ",।"),
    "japanese": ([*map(chr, range(0x3042, 0x3094)), *map(chr, range(0x4E00, 0x9000, 97))], "", "、。"),
}


@functools.cache
def train_and_held_out(script):
    syllables, space, marks = SCRIPTS[script]
    rng = random.Random(0)
    stems = ["".join(rng.choices(syllables, k=rng.randint(1, 3))) for _ in range(2000)]
    endings = ["", "", "", *rng.sample(syllables, 3)]
    zipf = list(itertools.accumulate(1 / rank for rank in range(3, len(stems) + 3)))

    def clause():
        words = (stem + rng.choice(endings) for stem in rng.choices(stems, cum_weights=zipf, k=rng.randint(3, 9)))
        return space.join(words) + rng.choice(marks)

    lines = [space.join(clause() for _ in range(3)) for _ in range(1200)]
    return lines[:1000], "\n".join(lines[1000:])


def sentencepiece_tokens(kind, size, lines, held_out):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines),
        model_writer=model,
        model_type=kind,
        vocab_size=size,
        hard_vocab_limit=False,
        byte_fallback=True,
        character_coverage=1,
        normalization_rule_name="identity",
        add_dummy_prefix=False,
        bos_id=-1,
        eos_id=-1,
        num_threads=1,
        minloglevel=2,
    )
    rival = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    ids = rival.encode(held_out)
    assert rival.decode(ids) == held_out  # so both pay for the same text, line ends included
    return len(ids)


@pytest.mark.parametrize("size", [1024, 4096])
@pytest.mark.parametrize("script", SCRIPTS)
@pytest.mark.parametrize("kind", ["unigram", "bpe"])
def test_bytes_per_token_are_within_3_percent_of_sentencepiece(kind, script, size, request):
    if (kind, script, size) == ("bpe", "japanese", 1024):
        reason = "bpe merges bytes, as llama.cpp needs, and spends tokens on parts of three-byte characters"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
    lines, held_out = train_and_held_out(script)
    ours = len(train_tokenizer(Spec(kind, size), ["\n".join(lines)]).encode(held_out))
    assert sentencepiece_tokens(kind, size, lines, held_out) / ours >= 0.97
