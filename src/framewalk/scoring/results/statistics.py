"""From outcomes to means, 95% intervals and pass@K. The unit of evidence is the level, not the video."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np
from scipy.special import stdtrit

from framewalk.scoring.results.failures import as_failures
from framewalk.storage.results import METRICS, Outcome, Results, Summary

Z_95 = 1.959964
RATES = ("exact", "solved", "touched_goal")
DIFFICULTIES = ("easy", "medium", "hard")
GROUPINGS = (("game",), ("difficulty",), ("game", "difficulty"), ("game", "skin"))
BEST_OF = (1, 2, 4, 8, 12, 16, 32, 64)


@dataclass(frozen=True)
class Scale:
    """The values that a metric can take. No interval leaves them."""

    low: float = 0.0
    high: float = 1.0
    is_rate: bool = False

    @classmethod
    def of(cls, metric: str, outcomes: Iterable[Outcome]) -> "Scale":
        """A reward or a plug-in's measure states no range. It gets the whole numbers that enclose its values."""
        if metric in METRICS:
            return cls(high=math.inf) if metric == "step_deviation" else cls(is_rate=metric in RATES)
        values = {value for outcome in outcomes if (value := outcome.value(metric)) is not None}
        if values <= {0, 1}:
            return cls(is_rate=True)
        low, high = math.floor(min(values)), math.ceil(max(values))
        return cls(low, high) if low < high else cls(min(low, 0), max(high, 0))


def wilson_interval(rate: float, count: int) -> tuple[float, float]:
    """(p + z^2 / 2n +- z sqrt(p (1 - p) / n + z^2 / 4n^2)) / (1 + z^2 / n)."""
    spread = Z_95**2 / count
    half = Z_95 * math.sqrt((rate * (1 - rate) + spread / 4) / count)
    low, high = ((rate + spread / 2 + sign * half) / (1 + spread) for sign in (-1, 1))
    return max(low, 0.0), min(high, 1.0)


def mean_interval(values: Sequence[float], usual: tuple[float, float] = (0.0, 1.0)) -> tuple[float, float]:
    """Student's t interval for the mean.

    Values that all agree show no spread. Then, as in Wilson's interval, a share z^2 / (n + z^2) of unseen values
    may lie at either end of their `usual` range.
    """
    mean, count = float(np.mean(values)), len(values)
    if np.ptp(values) < 1e-9:
        unseen, (low, high) = Z_95**2 / (count + Z_95**2), usual
        if not low <= mean <= high:
            low, high = mean - abs(mean), mean + abs(mean)
        return mean - unseen * (mean - low), mean + unseen * (high - mean)
    half = float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1)) / math.sqrt(count)
    return mean - half, mean + half


def expected_best(values: Sequence[float], k: int) -> float:
    """sum_i v_(i) C(i - 1, k - 1) / C(n, k), over the ascending values: unbiased for the best of k draws.

    Of c passes among n, that is pass@k: 1 - C(n - c, k) / C(n, k).
    """
    count = len(values)
    k = min(k, count)
    weighted = (math.comb(i, k - 1) / math.comb(count, k) * value for i, value in enumerate(sorted(values)))
    return math.fsum(weighted)


def summarise(
    outcomes: Iterable[Outcome], best_of: Iterable[int] = (), ranks_rewards: bool = False, among: Sequence[Outcome] = ()
) -> Summary:
    """With `ranks_rewards`, best of K is given for the reward too. If they are a group, `among` is the whole."""
    outcomes = list(outcomes)
    own_measures = list(dict.fromkeys(name for outcome in outcomes for name in outcome.measures))
    means: dict[str, float | None] = {}
    intervals = {}
    for metric in (*METRICS, "reward", *own_measures):
        levels = [sum(values) / len(values) for values in by_level(outcomes, metric).values()]
        means[metric] = sum(levels) / len(levels) if levels else None
        if levels:
            intervals[metric] = interval_of(levels, Scale.of(metric, among or outcomes))
    ranked = [*RATES[:2], *own_measures[:1], *(["reward"] if ranks_rewards else [])]
    ranked = [metric for metric in ranked if means[metric] is not None]
    violations = Counter(kind for outcome in outcomes for kind in {fault.kind for fault in outcome.violations})
    overruled = sum(outcome.overruled is not None for outcome in outcomes)
    unmarked = [outcome.by_the_verifier for outcome in outcomes] if overruled else []
    return Summary.model_validate(
        {
            "levels": len({outcome.level for outcome in outcomes}),
            "videos": len(outcomes),
            **Counter(outcome.status for outcome in outcomes if outcome.status != "scored"),
            **{metric: means[metric] for metric in (*METRICS, "reward")},
            "measures": {name: means[name] for name in own_measures},
            "parts": mean_parts([outcome.parts for outcome in outcomes]),
            "motion": fmean(own) if (own := [o.motion for o in outcomes if o.motion is not None]) else None,
            "overruled": overruled,
            "by_the_verifier": {rate: _best_of(unmarked, rate, 1) for rate in RATES[:2] if by_level(unmarked, rate)},
            "intervals": intervals,
            "violations": dict(sorted(violations.items())),
            "best_of": {k: {metric: _best_of(outcomes, metric, k) for metric in ranked} for k in best_of if ranked},
        }
    )


def mean_parts(videos: Sequence[Mapping[str, float]]) -> dict[str, float]:
    """The mean of each part of a reward. One that a video lacks counts as 0."""
    names = dict.fromkeys(name for parts in videos for name in parts)
    return {name: sum(parts.get(name, 0) for parts in videos) / len(videos) for name in names}


def by_level(outcomes: Iterable[Outcome], metric: str) -> dict[str, list[float]]:
    """Each level's known values."""
    values = defaultdict(list)
    for outcome in outcomes:
        if (value := outcome.value(metric)) is not None:
            values[outcome.level].append(value)
    return dict(values)


def interval_of(levels: Sequence[float], scale: Scale) -> tuple[float, float]:
    if scale.is_rate:
        return wilson_interval(sum(levels) / len(levels), len(levels))
    usual = (scale.low, scale.high) if math.isfinite(scale.high) else (max(scale.low, -1.0), 1.0)
    low, high = mean_interval(levels, usual)
    return max(low, scale.low), min(high, scale.high)


def _best_of(outcomes: Sequence[Outcome], metric: str, k: int) -> float:
    levels = by_level(outcomes, metric).values()
    return sum(expected_best(values, k) for values in levels) / len(levels)


def paired_gain(
    ours: Sequence[Outcome], theirs: Sequence[Outcome], metric: str, scale: Scale | None = None
) -> tuple[float, float, float] | None:
    """The mean difference on the same levels, and its 95% interval."""
    own, other = by_level(ours, metric), by_level(theirs, metric)
    gains = [float(np.mean(own[level]) - np.mean(other[level])) for level in own if level in other]
    if not gains:
        return None
    scale = scale or Scale.of(metric, [*ours, *theirs])
    return float(np.mean(gains)), *interval_of(gains, Scale(scale.low - scale.high, scale.high - scale.low))


def grouped(outcomes: Iterable[Outcome], fields: Sequence[str]) -> dict[str, list[Outcome]]:
    """By names such as maze/easy, with the difficulties in their order."""
    members = defaultdict(list)
    for outcome in outcomes:
        members[tuple(getattr(outcome, field) for field in fields)].append(outcome)
    order = sorted(members, key=lambda key: [(DIFFICULTIES.index(v) if v in DIFFICULTIES else 3, v) for v in key])
    return {"/".join(key): members[key] for key in order}


def results_of(
    name: str, settings: dict[str, Any], outcomes: Iterable[Outcome], more_best_of: Iterable[int] = (), **fields: Any
) -> Results:
    """Of a folder of videos, in all and by group."""
    outcomes, ranks_rewards = as_failures(list(outcomes)), "reward" in settings
    samples = max(outcome.sample for outcome in outcomes) + 1
    best_of = sorted({samples, *more_best_of, *(k for k in BEST_OF if k < samples)})
    groups = {
        "/".join(by): {
            key: summarise(own, best_of, ranks_rewards, outcomes) for key, own in grouped(outcomes, by).items()
        }
        for by in GROUPINGS
    }
    counted = {"summary": summarise(outcomes, best_of, ranks_rewards), "groups": groups}
    return Results(name=name, settings=settings, outcomes=outcomes, **fields | counted)
