"""What is wrong with one frame."""

from dataclasses import dataclass

import numpy as np

from framewalk.puzzles.board import Floats
from framewalk.verifier.verdict import Violation, ViolationKind


@dataclass(frozen=True)
class Finding:
    kind: ViolationKind
    message: str
    position: Floats
    """(x, y) in cells."""
    is_widespread: bool = False

    def is_near(self, position: Floats, cells: float = 1) -> bool:
        return bool(np.abs(self.position - position).max() < cells)

    def at(self, frame: int) -> Violation:
        x, y = self.position.tolist()
        return Violation(self.kind, frame, self.message, None if np.isnan(x) else (x, y))


NOWHERE = np.full(2, np.nan)
CAMERA_CUT = Finding(ViolationKind.CAMERA_MOVED, "the camera cuts, or moves too far", NOWHERE)


def scene_changed(position: Floats, is_widespread: bool = False) -> Finding:
    return Finding(ViolationKind.SCENE_CHANGED, "the scene changes", position, is_widespread)


def way_opened(position: Floats) -> Finding:
    return Finding(ViolationKind.SCENE_CHANGED, "a way is opened", position)


def goal_left(position: Floats) -> Finding:
    return Finding(ViolationKind.GOAL_MOVED, "the goal leaves its place", position)


def second_goal(position: Floats) -> Finding:
    return Finding(ViolationKind.GOAL_MOVED, "there is a second goal", position)


def second_piece(number: int, position: Floats) -> Finding:
    return Finding(ViolationKind.AGENT_DUPLICATED, f"there is a second {'box' if number else 'agent'}", position)
