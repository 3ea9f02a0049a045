"""What the pixels show -> the verdict, by the game's rules."""

import bisect
import math
from typing import Any

from framewalk.puzzles import Puzzle
from framewalk.verifier.camera.framing import MAX_CROP
from framewalk.verifier.camera.view import View
from framewalk.verifier.observation import Observation, unplayed
from framewalk.verifier.play.replay import Replay
from framewalk.verifier.settings import RewardWeights, Tolerances
from framewalk.verifier.verdict import OF_THE_PICTURE, Verdict, Violation, ViolationKind


def judge(level: Puzzle, seen: Observation, view: View, tolerances: Tolerances, weights: RewardWeights) -> Verdict:
    played, violations = _in_order(level, seen, view)
    route = _route_before(played, violations)
    counted = _route_before(played, [v for v in violations if v.kind not in OF_THE_PICTURE])
    solved = not violations and level.is_solved_by(counted) and played.shortfall <= tolerances.goal_radius
    grade, left = level.grade(route), level.left_after(counted)
    distance = level.shortest if level.is_past_limit else level.left_after(level.no_moves)
    exact = solved and grade.exact
    excess = 0.0 if exact else max(level.length(route) / level.shortest - 1, 0.0)
    is_open = level.is_past_limit and not grade.exact
    unknown = {"exact": is_open and solved, "precision": is_open, "step_deviation": is_open and solved}
    return Verdict(
        solved=solved,
        exact=exact,
        precision=grade.precision,
        step_deviation=excess if solved else None,
        # Frame 0 is given, so it counts only if there is no other.
        fidelity=float(seen.fidelity[min(len(seen.fidelity) - 1, 1) :].mean()),
        touched_goal=seen.touched_goal,
        violations=tuple(violations),
        route=level.trail(route),
        track=seen.track,
        screen=view.screen,
        tolerances=tolerances,
        weights=weights,
        progress=0.0 if math.isnan(left) else max(1 - left / distance, 0.0),
        distance=distance,
        shortfall=played.shortfall,
        drift=view.in_cells(seen.poses),
        played=route,
        reached=played.frames[: len(route)],
        unit=level.unit,
        unknown=tuple(name for name, is_so in (unknown | {"progress": math.isnan(left)}).items() if is_so),
    )


def _in_order(level: Puzzle, seen: Observation, view: View) -> tuple[Replay, list[Violation]]:
    """The moves that count, and all violations in their order."""
    if view.framing.crop > MAX_CROP:
        return unplayed(level), [Violation(ViolationKind.CAMERA_MOVED, 0, "part of the board is out of view")]
    if at_once := [violation for violation in seen.violations if violation.frame == 0]:
        wrong = Violation(ViolationKind.WRONG_FIRST_FRAME, 0, "the video does not start from the level's picture")
        return unplayed(level), [
            violation for violation in at_once if violation.kind == ViolationKind.CAMERA_MOVED
        ] or [wrong]
    played, violations = seen.played, [*seen.violations, *filter(None, [seen.played.violation])]
    return played, sorted(
        violations, key=lambda violation: (violation.frame, list(ViolationKind).index(violation.kind))
    )


def _route_before(played: Replay, violations: list[Violation]) -> list[Any]:
    if not violations:
        return played.route
    return played.route[: max(bisect.bisect_left(played.frames, violations[0].frame), 1)]
