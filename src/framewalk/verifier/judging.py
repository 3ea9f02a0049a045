"""What the pixels show -> the verdict, by the game's rules."""

import bisect

from framewalk.puzzles import Level
from framewalk.verifier.camera.framing import MAX_CROP
from framewalk.verifier.camera.view import View
from framewalk.verifier.observation import Observation, unplayed
from framewalk.verifier.play.replay import Replay
from framewalk.verifier.settings import RewardWeights, Tolerances
from framewalk.verifier.verdict import OF_THE_PICTURE, Verdict, Violation, ViolationKind


def judge(level: Level, seen: Observation, view: View, tolerances: Tolerances, weights: RewardWeights) -> Verdict:
    played, violations = _in_order(level, seen, view)
    route = _route_before(played, violations)
    state = level.replay(_route_before(played, [v for v in violations if v.kind not in OF_THE_PICTURE]))[-1]
    solved = not violations and level.is_solved(state) and played.shortfall <= tolerances.goal_radius
    grade, distance = level.grade(route), level.distance_left(level.start)
    exact = solved and grade.exact
    excess = 0.0 if exact else max(level.board.length(route) / level.shortest - 1, 0.0)
    return Verdict(
        solved=solved,
        exact=exact,
        precision=grade.precision,
        step_deviation=excess if solved else None,
        # Frame 0 is given, so it counts only if there is no other.
        fidelity=float(seen.fidelity[min(len(seen.fidelity) - 1, 1) :].mean()),
        touched_goal=seen.touched_goal,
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


def _in_order(level: Level, seen: Observation, view: View) -> tuple[Replay, list[Violation]]:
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


def _route_before(played: Replay, violations: list[Violation]) -> list[int]:
    if not violations:
        return played.route
    return played.route[: max(bisect.bisect_left(played.frames, violations[0].frame), 1)]
