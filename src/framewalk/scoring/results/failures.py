"""A video that is missing or unreadable counts as a failure, so that no model gains by leaving one out."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from framewalk.storage.results import Outcome

UNSOLVED: dict[str, Any] = {"exact": False, "solved": False, "touched_goal": False, "precision": 0.0}
WORST = UNSOLVED | {"progress": 0.0, "fidelity": 0.0}
"""A failure has no step deviation, as no unsolved video has."""


def missing(level: str, description: str = "There is no video.", **fields: Any) -> Outcome:
    """It has no scores until `as_failures` gives it some."""
    return Outcome(level=level, status="missing", description=description, **fields)


def with_missing_samples(outcomes: Iterable[Outcome], samples: Mapping[str, int]) -> Iterator[Outcome]:
    """`samples` is how many videos each level should have."""
    levels = defaultdict(list)
    for outcome in outcomes:
        levels[outcome.level].append(outcome)
    for level, own in levels.items():
        yield from own
        count = sum(outcome.status != "missing" for outcome in own)
        for sample in range(len(own), samples[level]):
            description = f"It has {count} of the {samples[level]} videos that other levels have."
            yield missing(level, description, sample=sample, **own[0].place)


def worst_reward(outcomes: Iterable[Outcome]) -> float:
    """0, or the lowest that any of the videos got if that is lower."""
    return min([0.0, *(o.reward for o in outcomes if o.status == "scored" and o.reward is not None)])


def as_failures(outcomes: Sequence[Outcome], rivals: Iterable[Outcome] = ()) -> list[Outcome]:
    """Those that were not scored get the worst value of each metric that the results have.

    `rivals` are other models' outcomes under the same reward. A failure is no better than any of those either.
    """
    rivals = list(rivals)
    worst = WORST | {"reward": worst_reward([*outcomes, *rivals])}
    worst = {metric: value for metric, value in worst.items() if any(o.value(metric) is not None for o in outcomes)}
    measured = [o.measures for o in (*outcomes, *rivals) if o.status == "scored"]
    if names := dict.fromkeys(name for outcome in outcomes for name in outcome.measures):
        worst["measures"] = {name: min(0.0, *(own[name] for own in measured if name in own)) for name in names}
    return [outcome if outcome.status == "scored" else outcome.model_copy(update=worst) for outcome in outcomes]
