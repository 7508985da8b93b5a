import math

import pytest

from lmlab.tokenizer.spec import parse_spec
from lmlab.tokenizer.stats import measure
from lmlab.tokenizer.train import train_tokenizer


def test_figures_worked_by_hand():
    tokenizer = train_tokenizer(parse_spec("word"), ["go go go"])  # learns the one word " go"
    stats = measure(tokenizer, [" go go ab"])  # " go", " go", " ", "a", "b"
    assert (stats.vocabulary, stats.round_trip) == (258, True)
    assert (stats.bytes_per_token, stats.tokens_per_word, stats.fallback_share) == (9 / 5, 5 / 3, 3 / 9)
    assert stats.vocabulary_used == 4 / 258
    assert stats.renyi_efficiency == pytest.approx(math.log(0.4**2.5 + 3 * 0.2**2.5) / -1.5 / math.log(258))


def test_a_character_spelled_in_bytes_is_fallback():
    assert measure(train_tokenizer(parse_spec("char"), ["é"]), ["aé漢"]).fallback_share == 3 / 6
