import numpy as np
import pytest
from scipy import stats

from lmlab.recipes.report.votes import _wilson_interval
from lmlab.recipes.scoring.intervals import ratio_interval
from lmlab.recipes.scoring.ranking import Entry, Judge
from lmlab.recipes.scoring.score import Scored


def row(nll_by_seed, counts, groups=None):
    groups = groups or [""] * len(counts)
    sizes = {name: list(counts) for name in ("tokens", "reference_tokens", "bytes", "characters")}
    return [Scored(groups, groups, {"nll": list(nll), **sizes}) for nll in nll_by_seed]


def rank_rows(rows, repeats=None):
    return Judge(repeats or rows, len(rows)).rank(list(map(Entry, rows)))


def simulate(rng, means, seeds):
    """Twelve documents as unequal as the default corpus's. Each has its hardness, and suits some rows better."""
    counts = rng.lognormal(9, 0.75, 12)
    hardness = rng.normal(0, 0.2, 12)

    def trained(mean, times):
        return row(
            (mean + hardness + rng.normal(0, 0.03, 12) + mean * rng.normal(0, 0.005, (times, 1))) * counts, counts
        )

    # With one seed, luck is known only from three repeats at a cheaper budget, where the loss is higher.
    repeats = [trained(1.2 * mean, 3) for mean in means] if seeds == 1 else None
    return rank_rows([trained(mean, seeds) for mean in means], repeats)


@pytest.mark.parametrize("seeds", [1, 3])
def test_intervals_cover_95_percent_at_twelve_documents(seeds):
    rng, own, difference = np.random.default_rng(0), [], []
    for _ in range(1000):
        best, other = simulate(rng, [4.0, 4.5], seeds)
        lowest = other["difference"] / (np.sqrt(np.prod(other["interval"]) / np.prod(best["interval"])) - 1)
        own.append(best["interval"][0] < np.exp(4.0) < best["interval"][1])
        difference.append(
            other["difference_interval"][0] < lowest * (np.exp(0.5) - 1) < other["difference_interval"][1]
        )
    assert 0.93 < np.mean(own) < 0.98
    assert 0.93 < np.mean(difference) < 0.98


def test_among_five_equal_rows_one_is_seldom_called_worse():
    rng = np.random.default_rng(1)
    false_calls = [any(r["difference_interval"][0] > 0 for r in simulate(rng, [4.0] * 5, 1)) for _ in range(1000)]
    assert np.mean(false_calls) < 0.05


def test_with_equal_lengths_it_is_students_interval():
    values = np.array([1.0, 4, 2, 8, 5, 7])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert ratio_interval(values * 10, np.full(6, 10.0)) == pytest.approx(tuple(expected))


def test_fewer_than_five_documents_or_groups_give_no_interval():
    assert rank_rows([row([[1, 2, 3, 4]], [1] * 4)])[0]["interval"] is None
    assert rank_rows([row([range(8)], [1] * 8, list("aabbccdd"))])[0]["interval"] is None
    assert rank_rows([row([range(8)], [1] * 8, list("aabbccde"))])[0]["interval"]


def test_win_rates_get_wilsons_interval():
    assert _wilson_interval(7, 10) == pytest.approx((0.3968, 0.8922), abs=1e-4)  # worked by hand
    assert _wilson_interval(6.5, 10) == (_wilson_interval(6, 10)[0], _wilson_interval(7, 10)[1])


def test_the_luck_of_a_character_model_does_not_hide_the_gap_between_two_others():
    def repeated(loss, luck, bytes_per_token):
        seeds = row([np.full(30, 1000 * loss * (1 + luck * step)) for step in (-1, 0, 1)], [1000] * 30)
        for seed in seeds:
            seed.columns["bytes"] = [1000 * bytes_per_token] * 30
        return seeds

    rows = [repeated(4, 0.001, 4), repeated(4.04, 0.001, 4), repeated(4.08, 0.02, 1)]
    _, word, char = rank_rows([seeds[1:2] for seeds in rows], rows)
    assert (word.gap.is_clear, char.gap.is_clear) == (True, False)
