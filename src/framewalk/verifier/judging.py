"""What the pixels show -> the verdict, by the game's rules."""

import bisect

import numpy as np

from framewalk.puzzles import Level
from framewalk.verifier.camera.view import View
from framewalk.verifier.observation import Observation
from framewalk.verifier.play.replay import Replay, replay
from framewalk.verifier.settings import RewardWeights, Tolerances
from framewalk.verifier.verdict import BY_A_PIECE, Kind, Verdict, Violation

START_RADIUS = 0.35
"""In cells: how far from its start a piece may be in frame 0."""


def judge(level: Level, seen: Observation, view: View, tolerances: Tolerances, weights: RewardWeights) -> Verdict:
    played, violations = _play(level, seen, tolerances)
    route = _route_before(played, violations)
    state = level.replay(_route_before(played, [v for v in violations if v.kind in BY_A_PIECE]))[-1]
    solved = not violations and level.is_solved(state) and played.shortfall <= tolerances.goal_radius
    grade, distance = level.grade(route), level.distance_left(level.start)
    exact = solved and grade.exact
    excess = 0.0 if exact else max(level.board.length(route) / level.shortest - 1, 0.0)
    return Verdict(
        solved=solved,
        exact=exact,
        precision=grade.precision,
        step_deviation=excess if solved else None,
        fidelity=seen.fidelity,
        touched_goal=bool((np.abs(seen.track[:, -1] - level.board.nodes[level.goal]) <= 0.5).all(axis=1).any()),
        violations=tuple(violations),
        route=level.board.nodes[route],
        track=seen.track,
        screen=view.screen,
        tolerances=tolerances,
        weights=weights,
        progress=max(1 - level.distance_left(state) / distance, 0.0),
        distance=distance,
        shortfall=played.shortfall,
        drift=view.in_cells(seen.poses),
    )


def _play(level: Level, seen: Observation, tolerances: Tolerances) -> tuple[Replay, list[Violation]]:
    """The moves, and all violations in their order."""
    violations = list(seen.violations)
    is_displaced = (np.abs(seen.track[0] - level.board.nodes[list(level.start)]) > START_RADIUS).any()
    if is_displaced or any(violation.frame == 0 for violation in violations):
        wrong = Violation(Kind.WRONG_FIRST_FRAME, 0, "the video does not start from the level's picture")
        cropped = [v for v in violations if (v.kind, v.frame) == (Kind.CAMERA_MOVED, 0)]
        return Replay([level.start[0]], [0], level.distance_left(level.start), None), cropped or [wrong]
    lost = np.flatnonzero(np.isnan(seen.track).any(axis=(1, 2)))
    played = replay(level, seen.track[: lost[0] if len(lost) else None], tolerances)
    violations += filter(None, [played.violation])
    return played, sorted(violations, key=lambda violation: (violation.frame, list(Kind).index(violation.kind)))


def _route_before(played: Replay, violations: list[Violation]) -> list[int]:
    if not violations:
        return played.route
    return played.route[: max(bisect.bisect_left(played.frames, violations[0].frame), 1)]
