"""What each kind and option does to bits per byte, against the first tokenizer."""

from pathlib import Path

import cyclopts

from lmlab.recipes.compare import compare
from lmlab.recipes.report.table import Table
from lmlab.recipes.runs.folder import read_run
from lmlab.recipes.scoring.ranking import Judge
from lmlab.recipes.stages.rank import entry_of

_TOKENIZERS = "bpe,bpe+phrases,bpe+case,bpe+digits1,bpe+digits3,wordpiece"


def main(*corpora: str, tokenizers: str = _TOKENIZERS, flops: float = 2e12, seeds: int = 3) -> None:
    """Each corpus is one comparison in runs/, so the same command resumes."""
    lines = []
    for corpus in corpora or ("sotu",):
        result = compare(corpus, tokenizers=tokenizers, flops=flops, budgets=1, seeds=seeds, push=False)
        assert result
        first, *others = filter(None, (entry_of([read_run(Path(result, r)) for r in row.runs]) for row in result.rows))
        gaps = (Judge([first.seeds, other.seeds]).gap(first, other) for other in others)
        cells = ("{:+.1%} ({:+.1%} to {:+.1%})".format(gap.share, *gap.interval or (0, 0)) for gap in gaps)
        lines.append([result.corpus.name, f"{result.rows[0].test.bits_per_byte:.3f}", *cells])
    print(Table(["Text", *tokenizers.split(",")], lines).transposed().markdown())


if __name__ == "__main__":
    cyclopts.run(main)
