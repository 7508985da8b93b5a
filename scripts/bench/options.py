"""What each kind and option does to bits per byte, against the first tokenizer."""

from pathlib import Path

import cyclopts
import numpy as np

from lmlab.recipes.base.storage import read_json
from lmlab.recipes.compare import compare
from lmlab.recipes.report.table import Table
from lmlab.recipes.scoring.intervals import ratio_interval
from lmlab.recipes.scoring.ranking import units_of
from lmlab.recipes.scoring.score import Scored

_TOKENIZERS = "bpe,bpe+phrases,bpe+case,bpe+digits1,bpe+digits3,wordpiece"


def _change(seeds: list[Scored], base: list[Scored]) -> str:
    """With a paired 95% interval over documents and seeds."""
    own, theirs = (np.array([np.bincount(units_of(s), s.columns["nll"]) for s in side]) for side in (seeds, base))
    costs = theirs.mean(axis=0)
    ends = ratio_interval(own.mean(axis=0) - costs, costs, [side.sum(axis=1) / costs.sum() for side in (own, theirs)])
    return f"{own.mean() / theirs.mean() - 1:+.1%}" + (" ({:+.1%} to {:+.1%})".format(*ends) if ends else "")


def main(*corpora: str, tokenizers: str = _TOKENIZERS, flops: float = 2e12, seeds: int = 3) -> None:
    """Each corpus is one comparison in runs/, so the same command resumes."""
    lines = []
    for corpus in corpora or ("sotu",):
        result = compare(corpus, tokenizers=tokenizers, flops=flops, seeds=seeds, push=False)
        first, *others = (
            [Scored(**read_json(Path(result, run, "documents.json"))) for run in row.runs] for row in result.rows
        )
        cells = (_change(other, first) for other in others)
        lines.append([result.corpus.name, f"{result.rows[0].test.bits_per_byte:.3f}", *cells])
    print(Table(["Text", *tokenizers.split(",")], lines).transposed().markdown())


if __name__ == "__main__":
    cyclopts.run(main)
