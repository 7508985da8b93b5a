from pathlib import Path

import pytest
from support import prose, write_jsonl

from lmlab.configs.errors import UserError
from lmlab.recipes.corpus.documents import Document
from lmlab.recipes.corpus.examples import cut_pairs, read_pairs


def test_pairs_are_canonical_and_trailing_spaces_move():
    Path("p.csv").write_text("Title\nPrompt;Continuation\ncafe\u0301  ;au lait\n", "utf-8-sig")
    [pair] = read_pairs(Path("p.csv"))
    assert (pair.prompt, pair.text, pair.ends) == ("café", "  au lait", False)


def test_a_pair_with_nothing_to_score_is_refused():
    with pytest.raises(UserError, match="line 1: the continuation is empty"):
        read_pairs(write_jsonl(Path("p.jsonl"), [{"prompt": "a", "continuation": ""}]))


def test_pairs_are_cut_at_word_boundaries():
    texts = [prose(0, 3000), prose(1, 12)]
    pairs = cut_pairs([Document(str(n), text) for n, text in enumerate(texts)])
    assert len(pairs) > 20
    for pair in pairs:
        words = " ".join(texts[int(pair.id[0])].split())
        assert f" {' '.join((pair.prompt + pair.text).split())} " in f" {words} "
        assert pair.text[0].isspace()
