"""What a referee has seen in one video."""

from dataclasses import dataclass

import numpy as np

from framewalk.puzzles import Level, Puzzle
from framewalk.puzzles.board import Floats
from framewalk.verifier.play.replay import Replay, replay
from framewalk.verifier.settings import Tolerances
from framewalk.verifier.verdict import Violation, ViolationKind

START_RADIUS = 0.35
"""In cells: how far from its start a piece may be in frame 0."""


@dataclass(frozen=True)
class Observation:
    track: Floats
    """Each piece's (x, y) in cells, (T, pieces, 2), and NaN where it is not seen."""
    poses: Floats
    """Homographies (T, 3, 3) from the working pixels of the board to those of each frame."""
    fidelity: Floats
    """Of each frame, (T,)."""
    violations: list[Violation]
    """The first of each kind that needs no rules to see, in no order."""
    played: Replay
    touched_goal: bool


def of_track(
    level: Level, track: Floats, poses: Floats, fidelity: Floats, violations: list[Violation], tolerances: Tolerances
) -> Observation:
    """The moves follow from the track, up to the first frame in which a piece is not seen."""
    if (np.abs(track[0] - level.board.nodes[list(level.start)]) > START_RADIUS).any():
        violations = [Violation(ViolationKind.WRONG_FIRST_FRAME, 0, "a piece is not on its start"), *violations]
    lost = np.flatnonzero(np.isnan(track).any(axis=(1, 2)))
    if any(violation.frame == 0 for violation in violations):
        played = unplayed(level)
    else:
        played = replay(level, track[: lost[0] if len(lost) else None], tolerances)
    touched_goal = (np.abs(track[:, -1] - level.board.nodes[level.goal]) <= 0.5).all(axis=1).any()
    return Observation(track, poses, fidelity, violations, played, bool(touched_goal))


def unplayed(level: Puzzle) -> Replay:
    return Replay(level.no_moves, [0], level.left_after(level.no_moves), None)
