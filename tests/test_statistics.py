import itertools

import pytest
from scipy import stats

from framewalk.scoring.results.statistics import (
    expected_best,
    mean_interval,
    paired_gain,
    results_of,
    summarise,
    wilson_interval,
)
from framewalk.storage.results import Outcome


@pytest.mark.parametrize(("hits", "count"), [(0, 10), (328, 400), (5, 5)])
def test_rates_get_wilson_intervals(hits, count):
    expected = stats.binomtest(hits, count).proportion_ci(method="wilson")
    assert wilson_interval(hits / count, count) == pytest.approx(tuple(expected), abs=1e-6)


def test_means_get_t_intervals():
    values = [0.1, 0.4, 0.5, 0.9]
    assert mean_interval(values) == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))


@pytest.mark.parametrize("k", [1, 2, 4, 6])
def test_pass_at_k_is_the_share_of_subsets_with_a_pass(k):
    subsets = list(itertools.combinations([1, 1, 0, 0, 0, 0], k))
    assert expected_best([1, 1, 0, 0, 0, 0], k) == pytest.approx(sum(map(any, subsets)) / len(subsets))


def test_levels_weigh_the_same_however_many_videos_they_have():
    outcomes = [Outcome(level="a", description="", exact=True)] * 9 + [Outcome(level="b", description="", exact=False)]
    summary = summarise(outcomes)
    assert (summary.levels, summary.videos, summary.exact, summary.step_deviation) == (2, 10, 0.5, None)
    assert summary.intervals["exact"] == wilson_interval(0.5, 2)


def rewarded(values, **fields):
    return [
        Outcome(level=str(level), description="", reward=value, measures={"own": value}, **fields)
        for level, value in enumerate(values)
    ]


@pytest.mark.parametrize(
    ("values", "low", "high"),
    [
        ([0, 0, 0, 1], 0, 1),
        ([0.01, 0.02, 0.9], 0, 1),
        ([-1, 1, 1], -1, 1),
        ([-0.1, -0.2, -9], -9, 0),
        ([5, 5, 5, 4, 1], 1, 5),
        ([5] * 4, 1, 5),
        ([100, 100, 20], 0, 100),
    ],
)
def test_no_interval_leaves_its_measures_range(values, low, high):
    summary = summarise(rewarded(values))
    for metric in ("reward", "own"):
        start, end = summary.intervals[metric]
        assert low <= start <= summary.mean(metric) <= end <= high
        assert start < end
        _, start, end = paired_gain(rewarded(values), rewarded(values[::-1]), metric)
        assert -max(high - low, high) <= start < end <= max(high - low, high)


def test_a_measure_of_0_or_1_is_a_rate_and_a_group_has_the_range_of_the_whole():
    assert summarise(rewarded([0, 0, 0, 1])).intervals["reward"] == wilson_interval(0.25, 4)
    results = results_of("", {}, rewarded([0, 0], game="a") + rewarded([0, 0, -3], game="b")[2:])
    assert results.groups["game"]["a"].intervals["reward"][1] == 0
