import itertools

import pytest
from scipy import stats

from framewalk.evaluation.statistics import mean_interval, pass_at_k, summarise, wilson_interval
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
    assert pass_at_k(6, 2, k) == pytest.approx(sum(map(any, subsets)) / len(subsets))


def test_levels_weigh_the_same_however_many_videos_they_have():
    outcomes = [Outcome(level="a", description="", exact=True)] * 9 + [Outcome(level="b", description="")]
    summary = summarise(outcomes)
    assert (summary.levels, summary.videos, summary.exact, summary.step_deviation) == (2, 10, 0.5, None)
    assert summary.intervals["exact"] == wilson_interval(0.5, 2)
