"""From a verdict to its stored form."""

import numpy as np
from numpy.typing import ArrayLike

from framewalk.puzzles import Puzzle
from framewalk.puzzles.walks import optimal_moves
from framewalk.storage.results import METRICS, Fault, Outcome, Point
from framewalk.verifier import Verdict


def to_outcome(verdict: Verdict, level: Puzzle, key: str) -> Outcome:
    def shares(points: ArrayLike) -> list[Point]:
        return verdict.on_screen(np.asarray(points)).round(4).tolist()

    return Outcome(
        level=key,
        level_digest=level.digest,
        reward=verdict.reward,
        description=verdict.describe(),
        violations=[
            Fault(kind=v.kind.value, frame=v.frame, position=v.position and shares([v.position])[0])
            for v in verdict.violations
        ],
        route=shares(verdict.route),
        optimal=shares(level.trail(level.solution or level.no_moves)),
        optimal_moves=None if "precision" in verdict.unknown else optimal_moves(level, verdict.played),
        **{metric: verdict.known(metric) for metric in METRICS},
    )
