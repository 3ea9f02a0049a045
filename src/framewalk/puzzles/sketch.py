"""A grid level as it is typed or read from a picture, before its rules are checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from framewalk.puzzles.grid import Cell, GridLevel, Walls, check_placement
from framewalk.puzzles.maze import MazeLevel
from framewalk.puzzles.schema import Placement
from framewalk.puzzles.sokoban import SokobanLevel
from framewalk.puzzles.thin_maze import ThinMazeLevel
from framewalk.puzzles.trapfield import TrapfieldLevel

THIN_MAZE, TRAPFIELD = ThinMazeLevel.game, TrapfieldLevel.game
BLOCK_LEVELS: dict[str, type[GridLevel]] = {kind.game: kind for kind in (MazeLevel, TrapfieldLevel, SokobanLevel)}
CELL_PIXELS = 64


def roles_of(game: str) -> tuple[str, ...]:
    """What is marked on a game's board: its pieces, and then the goal."""
    return ("start", "box", "goal") if game == SokobanLevel.game else ("start", "goal")


@dataclass(frozen=True, eq=False)
class Sketch:
    game: str
    walls: Walls
    """(rows, cols). In a thin maze (2 rows + 1, 2 cols + 1): cells are at odd places, with their sides between."""
    marks: Mapping[str, Cell]
    """The cell of each role."""
    placement: Placement | None = None
    doubts: frozenset[Cell] = frozenset()
    """Places in `walls` that could not be read."""

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns of cells."""
        rows, cols = self.walls.shape
        return (rows // 2, cols // 2) if self.game == THIN_MAZE else (rows, cols)

    def to_state(self, source: object) -> dict[str, Any]:
        *pieces, goal = (self.marks[role] for role in roles_of(self.game))
        cell_pixels = CELL_PIXELS
        if self.placement:
            check_placement(self.placement, *self.shape, source)
            cell_pixels = max(round(float(np.min(self.placement.cell(*self.shape)))), 1)
        if self.game == THIN_MAZE:
            right, below = self.walls[1::2, 2:-1:2], self.walls[2:-1:2, 1::2]
            return ThinMazeLevel(
                right, below, pieces[0], goal, cell_pixels, self.placement, start_may_be_mark=True
            ).to_state()
        return BLOCK_LEVELS[self.game](self.walls, pieces, goal, cell_pixels, self.placement).to_state()
