"""Whether a verdict holds, and whether a search finds the best: `make bench-claims`. Every run is kept in runs/."""

import itertools
import statistics
from pathlib import Path

import cyclopts

from lmlab.configs.load import load_settings
from lmlab.recipes.compare import compare
from lmlab.recipes.corpus.tokens import vocabulary_for
from lmlab.recipes.intake import read_corpus
from lmlab.recipes.pretrain import GPT2, pretrain
from lmlab.recipes.report.table import Table
from lmlab.recipes.runs.results import Comparison
from lmlab.recipes.scoring.trends import Pair
from lmlab.recipes.search import FAMILIES, search
from lmlab.recipes.stages.race import Candidate, Race
from lmlab.recipes.training.workers import Workers

app = cyclopts.App()


def _close_tokenizers(corpus: str) -> list[str]:
    return ["bpe", f"bpe:{vocabulary_for(read_corpus(corpus)) // 4}", "bpe+case", "bpe+phrases", "unigram", "word"]


def _bits(corpus: str, tokenizer: str, flops: float, seed: int = 0) -> float:
    run = pretrain(corpus, tokenizer=tokenizer, flops=flops, seed=seed, push=False, set={"train.checks": 0})
    assert run and run.test and run.test.bits_per_byte
    return run.test.bits_per_byte


def _called(result: Comparison | None) -> list[Pair]:
    assert result
    return [pair for pair in result.pairs if (gap := pair.gaps[-1]) and gap.is_clear]


@app.command
def verdict(*corpora: str, flops: float = 2e12) -> None:
    """Of the leads that are called at `flops`, how many does a run at 8 times that confirm?"""
    lines = []
    for corpus in corpora:
        names = _close_tokenizers(corpus)
        called = _called(compare(corpus, tokenizers=names, flops=flops, push=False))
        by_counts = _called(compare(corpus, tokenizers=names, models="ngram"))
        long = {name: _bits(corpus, name, 8 * flops) for name in names}
        sets = (called, [pair for pair in called if pair.stable], by_counts)
        cells = (f"{sum(long[p.ahead] < long[p.behind] for p in pairs)} of {len(pairs)}" for pairs in sets)
        lines.append([Path(corpus).stem, *cells])
        for pair in (pair for pair in called if long[pair.ahead] >= long[pair.behind]):
            print(f"{corpus}: {pair.ahead} fell {long[pair.ahead] / long[pair.behind] - 1:.2%} behind {pair.behind}")
    print(Table(["Text", "Called", "Called stable", "Called by count models"], lines).markdown())


@app.command
def seeds(*corpora: str, flops: float = 2e12, others: int = 2) -> None:
    """How the luck that cheap repeats give compares with that of real seeds at `flops`."""
    lines = []
    for corpus in corpora:
        names = _close_tokenizers(corpus)
        result = compare(corpus, tokenizers=names, flops=flops, push=False)
        assert result
        bits = {name: [_bits(corpus, name, flops, seed) for seed in range(1, others + 1)] for name in names}
        spread = statistics.fmean(statistics.variance(some) / statistics.fmean(some) ** 2 for some in bits.values())
        covered = [
            gap.interval[0] <= statistics.fmean(bits[p.behind]) / statistics.fmean(bits[p.ahead]) - 1 <= gap.interval[1]
            for p in result.pairs
            if (gap := p.gaps[-1]) and gap.interval
        ]
        lines.append([Path(corpus).stem, f"{result.seed_luck:.2%}", f"{spread**0.5:.2%}", f"{sum(covered)} of 15"])
    print(Table(["Text", "Cheap repeats", "Real seeds", "Intervals that hold the others' gap"], lines).markdown())


@app.command
def grid(*corpora: str, flops: float = 1e12) -> None:
    """A search against a full grid of its families and five sizes, on validation."""
    lines = []
    for corpus in corpora:
        found, text = search(corpus, flops=flops), read_corpus(corpus)
        assert found
        settings = load_settings(overrides={"corpus.source": str(Path(corpus).absolute()), "flops": flops})
        default = Candidate(FAMILIES[0], vocabulary_for(text))
        sizes = [max(default.size * 2**power // 8, 257) for power in range(5)]
        with Workers(None, 4, settings) as workers:
            race = Race(GPT2, settings, text, workers)
            race.begin(Path(found), default, 0, 0)
            candidates = race.distinct(itertools.starmap(Candidate, itertools.product(FAMILIES, sizes)))
            best = race.run("The full grid", candidates)[0]
        picked = next(trial for trial in found.trials if (trial.tokenizer, trial.flops) == (found.best, flops))
        behind = (picked.bits_per_byte or 0) / (race.bits(best) or 0) - 1
        cost = sum(trial.flops for trial in found.trials) / flops
        lines.append([Path(corpus).stem, found.best, str(best), f"{behind:.2%}", f"{cost:g} of {len(candidates)}"])
    print(Table(["Text", "Search", "Grid", "Behind", "Runs' worth"], lines, prose=(0, 1, 2)).markdown())


if __name__ == "__main__":
    app()
