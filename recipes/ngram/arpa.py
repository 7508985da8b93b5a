"""Export a Kneser-Ney model in the ARPA format that KenLM reads."""

import re
from pathlib import Path

import numpy as np

from lmlab.tokenizer.codec import Tokenizer

from ..base.storage import atomic
from .model import NgramModel

KENLM_ORDERS = range(2, 7)  # as it is usually built
_NEVER = -99  # ARPA's log of 0
_NEEDS_ESCAPE = re.compile(r"[\s\x00-\x1f\\]|^<(?=(?:unk|s|/s)>$)")


def arpa_words(tokenizer: Tokenizer) -> list[str]:
    r"""Each id's word in the file. White space and `\` are escaped, and a literal <unk> is written \x3cunk>."""
    tokens = (tokenizer.backend.id_to_token(token_id) or f"\0{token_id}" for token_id in range(tokenizer.size))
    words = [_NEEDS_ESCAPE.sub(lambda found: f"\\x{ord(found[0]):02x}", token) for token in tokens]
    words[tokenizer.end_id] = "</s>"
    if tokenizer.unknown_id is not None:
        words[tokenizer.unknown_id] = "<unk>"
    return words


def write_arpa(model: NgramModel, path: Path) -> None:
    words, size, marker = arpa_words(model.tokenizer), model.tokenizer.size, model.start_id
    only_in_arpa = ["<s>"] + ["<unk>"] * (model.tokenizer.unknown_id is None)
    with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file, np.errstate(divide="ignore"):
        file.write("\\data\\\n")
        for n, level in enumerate(model.levels, 1):
            file.write(f"ngram {n}={len(level.keys) + len(only_in_arpa) * (n == 1)}\n")
        chances, texts = model.uniform, words
        for n, (level, weights) in enumerate(zip(model.levels, model.weights, strict=True), 1):
            prefixes = level.prefixes
            shorter = chances[level.suffixes] if n > 1 else chances
            chances = (weights.kept[:-1].astype(float) + weights.freed[prefixes] * shorter) / weights.totals[prefixes]
            backoffs = [""] * len(chances)
            if n < model.order:
                above = model.weights[n]
                left = np.where(above.totals > 0, above.freed / np.maximum(above.totals, 1), 1)[:-1]
                backoffs = [f"\t{value:.7g}" for value in np.log10(left).tolist()]
            file.write(f"\n\\{n}-grams:\n")
            if n == 1:
                file.write(f"{_NEVER}\t<s>{backoffs[marker]}\n")
                file.writelines(f"{_NEVER}\t{word}\n" for word in only_in_arpa[1:])
                backoffs[marker] = ""
            else:
                openings = [*words[:marker], "<s>", *words[marker + 1 :]] if n == 2 else texts
                ends = (level.keys % size).tolist()
                texts = [
                    f"{openings[prefix]} {words[end]}" for prefix, end in zip(prefixes.tolist(), ends, strict=True)
                ]
            logs = np.log10(chances).clip(_NEVER, 0).tolist()
            file.writelines(
                f"{log:.7g}\t{text}{backoff}\n" for log, text, backoff in zip(logs, texts, backoffs, strict=True)
            )
        file.write("\n\\end\\\n")
