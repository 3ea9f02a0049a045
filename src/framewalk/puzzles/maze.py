"""The regular maze: corridors that form a tree, so one route is the shortest."""

from typing import Any

import numpy as np

from framewalk.puzzles.art import skins
from framewalk.puzzles.game import check_size
from framewalk.puzzles.grid import MAX_GRID, GridLevel, Walls, draw_grid
from framewalk.puzzles.skin import Skin
from framewalk.runtime.errors import FramewalkError

CELL_PIXELS = 30
FEWEST_STEPS = 3


class MazeLevel(GridLevel):
    game = "maze"


class Maze:
    name = "maze"
    aliases = ("regular_maze",)
    draw = staticmethod(draw_grid)

    def __init__(self) -> None:
        self.sizes = {"easy": 7, "medium": 11, "hard": 15}
        self.skins = skins.MAZE

    def generate(self, rng: np.random.Generator, size: int) -> MazeLevel | None:
        check_size(self.name, size, 5, MAX_GRID)
        if size % 2 == 0:
            raise FramewalkError(f"A maze's size counts walls and corridors, so it is odd. Try {size + 1}.")
        walls = carve(rng, size)
        start, goal = map(tuple, rng.choice(np.argwhere(~walls), 2, replace=False).tolist())
        level = MazeLevel(walls, [start], goal, CELL_PIXELS)
        return level if level.shortest >= max(FEWEST_STEPS, size - 4) else None

    def parse(self, state: Any, source: object) -> MazeLevel:
        return MazeLevel.parse(state, source)

    def prompt(self, skin: Skin) -> str:
        return skin.describe(
            "Animate this maze, seen from above. The {player} glides at an even speed over the {floor}, "
            "never crosses the {wall}, and stops on the {goal}. The camera and the maze stay still."
        )


def carve(rng: np.random.Generator, size: int) -> Walls:
    """Depth-first search through the rooms at odd rows and columns, from a random one."""
    walls = np.ones((size, size), dtype=bool)
    draws = iter(rng.random(size * size).tolist())
    row, col = (2 * int(next(draws) * (size // 2)) + 1 for _ in range(2))
    walls[row, col] = False
    stack = [(row, col)]
    while stack:
        row, col = stack[-1]
        around = ((row - 2, col), (row + 2, col), (row, col - 2), (row, col + 2))
        closed = [(r, c) for r, c in around if 0 < r < size and 0 < c < size and walls[r, c]]
        if not closed:
            stack.pop()
            continue
        r, c = closed[int(next(draws) * len(closed))]
        walls[r, c] = walls[(row + r) // 2, (col + c) // 2] = False
        stack.append((r, c))
    return walls
