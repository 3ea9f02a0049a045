"""Cutting a route into the clips of an episode."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from framewalk.puzzles import animation
from framewalk.puzzles.board import Floats
from framewalk.puzzles.puzzle import Puzzle, Route
from framewalk.puzzles.walks import ROUNDING, first_cells


@dataclass(frozen=True)
class Pace:
    """A clip holds as many whole moves as fit its frames, and at least one."""

    frames: int
    """Of a clip, with the one that it is given."""
    frames_per_cell: float | None
    """Unset, a clip's moves fill its frames."""

    @property
    def cells(self) -> float:
        """The longest route that one clip can show."""
        return animation.most_cells(self.frames, self.frames_per_cell)

    def cut(self, level: Puzzle, route: Route) -> list[list[Any]]:
        """Each clip's part of the route. It begins where the one before ends."""
        parts = []
        while len(route) > 1:
            moves = max(len(first_cells(level, route, self.cells)) - 1, 1)
            parts.append(list(route[: moves + 1]))
            route = route[moves:]
        return parts

    def walked(self, level: Puzzle, route: Route, most_clips: int, rests: bool = True) -> Floats:
        """How far along the route each frame of its episode is, (T,). The last clip is at rest, if there is room."""
        walked, step = [0.0], self.frames - 1
        for length in map(level.length, self.cut(level, route)):
            speed = max(length / step, 1 / self.frames_per_cell if self.frames_per_cell else 0)
            walked += (walked[-1] + np.minimum(speed * np.arange(1, self.frames), length)).tolist()
        walked += walked[-1:] * step * rests
        return np.array(walked[: 1 + most_clips * step])

    def is_on_course(self, level: Puzzle, route: Route, last_clip: Route) -> bool:
        """Whether every move is optimal, and the route either solves the level or fills its last clip."""
        grade = level.grade(route)
        if grade.exact:
            return True
        is_full = len(last_clip) > 1 and level.length(last_clip) > self.cells - level.longest_move + ROUNDING
        return is_full and grade.precision > level.grade(route[:-1]).precision
