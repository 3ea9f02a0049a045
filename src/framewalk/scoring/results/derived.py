"""Metrics that no single video has: the best of K, and the shares of failures by cause."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from framewalk.runtime.errors import FramewalkError
from framewalk.scoring.results.statistics import expected_best
from framewalk.storage.results import Outcome

FAILURES = "failures"
ANY_CAUSE = "any cause"
BEST_OF_K = {"pass": "solved", "solved": "solved", "exact": "exact"}


def parse_best_of(metric: str) -> tuple[str, int] | None:
    """pass@4 is whether one of four videos is solved, and exact@4 whether one is exact."""
    found = re.fullmatch(r"(\w+)@([1-9]\d{0,5})", metric.lower())
    return (BEST_OF_K[found[1]], int(found[2])) if found and found[1] in BEST_OF_K else None


def best_of_k(name: str, outcomes: Sequence[Outcome], metric: str) -> list[Outcome]:
    """One outcome for each level, with the unbiased estimate from all its samples as the measure `metric`."""
    rate, k = parse_best_of(metric) or ("", 0)
    levels, best = defaultdict[str, list[Outcome]](list), []
    for outcome in outcomes:
        levels[outcome.level] += [outcome] if outcome.value(rate) is not None else []
    for own in filter(None, levels.values()):
        if len(own) < k and any(outcome.status == "scored" for outcome in own):
            raise FramewalkError(
                f"{name} has {len(own)} videos of {own[0].level}, and {metric} needs {k}. Sample more, or lower K."
            )
        chance = expected_best([float(outcome.value(rate) or 0) for outcome in own], k)
        best.append(own[0].model_copy(update={"measures": {metric: chance}}))
    return best


def count_failures(outcomes: Sequence[Outcome]) -> dict[str, int]:
    """Each video that is not solved counts once. The commonest cause comes first."""
    return dict(Counter(outcome.failure for outcome in outcomes if outcome.failure).most_common())


def failing_by(outcomes: Sequence[Outcome], cause: str) -> list[Outcome]:
    """With the measure FAILURES, which is 1 if that cause is a video's first."""
    judged = (outcome for outcome in outcomes if outcome.solved is not None)
    return [
        own.model_copy(
            update={"measures": {FAILURES: float(own.failure is not None and cause in (ANY_CAUSE, own.failure))}}
        )
        for own in judged
    ]
