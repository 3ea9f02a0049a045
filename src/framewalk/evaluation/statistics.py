"""From outcomes to means, 95% intervals and pass@K. The unit of evidence is the level, not the video."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import stdtrit

from framewalk.storage.results import METRICS, Outcome, Summary

Z_95 = 1.959964
BOUNDS = {"step_deviation": (0.0, math.inf), "reward": (-math.inf, math.inf)}
RATES = ("exact", "solved", "touched_goal")


def wilson_interval(rate: float, count: int) -> tuple[float, float]:
    """(p + z^2 / 2n +- z sqrt(p (1 - p) / n + z^2 / 4n^2)) / (1 + z^2 / n)."""
    spread = Z_95**2 / count
    half = Z_95 * math.sqrt((rate * (1 - rate) + spread / 4) / count)
    low, high = ((rate + spread / 2 + sign * half) / (1 + spread) for sign in (-1, 1))
    return max(low, 0.0), min(high, 1.0)


def mean_interval(values: Sequence[float]) -> tuple[float, float]:
    """Student's t interval for the mean. One value has no spread, so its interval is that value."""
    mean, count = float(np.mean(values)), len(values)
    half = float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1)) / math.sqrt(count) if count > 1 else 0.0
    return mean - half, mean + half


def pass_at_k(samples: int, passes: int, k: int) -> float:
    """1 - C(n - c, k) / C(n, k): unbiased for the chance that one of k draws passes. Absent draws fail."""
    samples = max(samples, k)
    return 1 - math.comb(samples - passes, k) / math.comb(samples, k)


def summarise(outcomes: Iterable[Outcome], best_of: Iterable[int] = ()) -> Summary:
    by_level = defaultdict(list)
    for outcome in outcomes:
        by_level[outcome.level].append(outcome)
    groups = list(by_level.values())
    means: dict[str, float | None] = {}
    intervals = {}
    for metric in (*METRICS, "reward"):
        known = ([value for o in group if (value := getattr(o, metric)) is not None] for group in groups)
        values = [sum(level) / len(level) for level in known if level]
        means[metric] = mean = sum(values) / len(values) if values else None
        if mean is not None:
            low, high = wilson_interval(mean, len(values)) if metric in RATES else mean_interval(values)
            floor, ceiling = BOUNDS.get(metric, (0.0, 1.0))
            intervals[metric] = max(low, floor), min(high, ceiling)
    parts = [o.parts for group in groups for o in group]
    is_verified = means["exact"] is not None
    kinds = Counter(kind for group in groups for o in group for kind in {fault.kind for fault in o.violations})
    return Summary.model_validate(
        {
            "levels": len(groups),
            "videos": sum(map(len, groups)),
            **Counter(o.status for group in groups for o in group if o.status != "scored"),
            **means,
            "parts": {
                name: sum(p.get(name, 0) for p in parts) / len(parts) for name in {k: 0 for p in parts for k in p}
            },
            "intervals": intervals,
            "violations": dict(sorted(kinds.items())),
            "best_of": {
                k: {metric: _best_of(groups, metric, k) for metric in RATES[:2]} for k in best_of if is_verified
            },
        }
    )


def _best_of(groups: Sequence[Sequence[Outcome]], metric: str, k: int) -> float:
    return sum(pass_at_k(len(group), sum(bool(getattr(o, metric)) for o in group), k) for group in groups) / len(groups)


def paired_gain(ours: Iterable[Outcome], theirs: Iterable[Outcome], metric: str) -> tuple[float, float, float] | None:
    """The mean difference on the same levels, and its 95% interval."""
    sides: list[dict[str, list[float]]] = [defaultdict(list), defaultdict(list)]
    for side, outcomes in zip(sides, (ours, theirs), strict=True):
        for outcome in outcomes:
            if (value := getattr(outcome, metric)) is not None:
                side[outcome.level].append(value)
    gains = [float(np.mean(own) - np.mean(sides[1][level])) for level, own in sides[0].items() if level in sides[1]]
    return (float(np.mean(gains)), *mean_interval(gains)) if gains else None
