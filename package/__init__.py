"""Train small language models from scratch, and compare tokenizers on one scale.

Start with `lmlab.pretrain`, `lmlab.compare`, `lmlab.search` or `lmlab.show_tokens`.
"""

import importlib
from typing import TYPE_CHECKING

# Each is imported when it is first used, so that `import lmlab` is instant.
_HOMES = {
    **{name: name for name in ("pretrain", "compare", "search", "count", "score", "generate", "export")},
    **dict.fromkeys(("train_tokenizer", "show_tokens", "tokenizer_stats"), "tokenizing"),
    "read_corpus": "intake",
    "load_model": "load",
}

if TYPE_CHECKING:
    from lmlab.recipes.compare import compare as compare
    from lmlab.recipes.count import count as count
    from lmlab.recipes.export import export as export
    from lmlab.recipes.generate import generate as generate
    from lmlab.recipes.intake import read_corpus as read_corpus
    from lmlab.recipes.load import load_model as load_model
    from lmlab.recipes.pretrain import pretrain as pretrain
    from lmlab.recipes.score import score as score
    from lmlab.recipes.search import search as search
    from lmlab.recipes.tokenizing import show_tokens as show_tokens
    from lmlab.recipes.tokenizing import tokenizer_stats as tokenizer_stats
    from lmlab.recipes.tokenizing import train_tokenizer as train_tokenizer
else:
    __all__ = list(_HOMES)

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"lmlab has no {name}. It has {', '.join(_HOMES)}.")
        return getattr(importlib.import_module(f"lmlab.recipes.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
