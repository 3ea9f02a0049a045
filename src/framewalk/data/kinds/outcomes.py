"""From a verdict to its stored form."""

import numpy as np
from numpy.typing import ArrayLike

from framewalk.puzzles import Level
from framewalk.storage.results import METRICS, Fault, Outcome, Point
from framewalk.verifier import Verdict


def to_outcome(verdict: Verdict, level: Level, key: str, sample: int = 0, video: str | None = None) -> Outcome:
    def shares(points: ArrayLike) -> list[Point]:
        return verdict.on_screen(np.asarray(points)).round(4).tolist()

    return Outcome(
        level=key,
        level_digest=level.digest,
        sample=sample,
        video=video,
        reward=verdict.reward,
        description=verdict.describe(),
        violations=[
            Fault(kind=v.kind.value, frame=v.frame, position=v.position and shares([v.position])[0])
            for v in verdict.violations
        ],
        route=shares(verdict.route),
        optimal=shares(level.board.nodes[level.solution]),
        **{metric: getattr(verdict, metric) for metric in METRICS},
    )
