"""Trees of walkways and ladders: one route to the goal, and dead ends off it."""

import math

import numpy as np

from framewalk.puzzles.maze3d.level import Cube, Ladder, Maze3dLevel, Projection

MOVES = ((-2, 0, 0), (0, -2, 0), (0, 0, 3))
BALL_PIXELS_TIMES_DIAGONAL = 620.4


class _Structure:
    def __init__(self, rng: np.random.Generator, volume: Cube) -> None:
        self.rng, self.volume = rng, volume
        self.start: Cube = (volume[0] - 1, volume[1] - 1, 0)
        self.cubes = {self.start}
        self.ladders: list[Ladder] = []

    def grow(self, cube: Cube, segments: int) -> list[Cube]:
        """Add up to `segments` walks and ladders in a chain from `cube`. Returns where each ends."""
        ends = [cube]
        for _ in range(segments):
            options = [added for move in MOVES if self._fits(ends[-1], added := _segment(ends[-1], move))]
            if not options:
                break
            added = options[self.rng.integers(len(options))]
            if added[-1][2] != ends[-1][2]:
                self.ladders.append((ends[-1], added[-1]))
            self.cubes.update(added)
            ends.append(added[-1])
        return ends[1:]

    def _fits(self, origin: Cube, added: list[Cube]) -> bool:
        """Inside the volume, and touching no cube but the origin, which keeps the graph a tree."""
        around = {(x + dx, y + dy, z) for x, y, z in added for dx, dy in ((0, 0), (1, 0), (-1, 0), (0, 1), (0, -1))}
        is_inside = all(0 <= value < limit for value, limit in zip(added[-1], self.volume, strict=True))
        return is_inside and not around & (self.cubes - {origin})


def _segment(origin: Cube, move: tuple[int, int, int]) -> list[Cube]:
    (x, y, z), (dx, dy, dz) = origin, move
    return [(x, y, z + dz)] if dz else [(x + dx // 2, y + dy // 2, z), (x + dx, y + dy, z)]


def generate(rng: np.random.Generator, size: int) -> Maze3dLevel | None:
    volume = (size, size, size - 1)
    structure = _Structure(rng, volume)
    route = [structure.start, *structure.grow(structure.start, size - 1)]
    if not structure.ladders:
        return None
    forks = rng.permutation(len(route) - 1)[: size // 2].tolist()
    dead_ends = [structure.grow(route[fork], int(rng.integers(1, 3))) for fork in forks]
    if sum(map(bool, dead_ends)) < 2:
        return None
    ball = math.ceil(BALL_PIXELS_TIMES_DIAGONAL / math.hypot(*volume))
    level = Maze3dLevel(list(structure.cubes), structure.ladders, (route[0], route[-1]), Projection(volume), ball)
    return level if _goal_is_in_clear_view(level) else None


def _goal_is_in_clear_view(level: Maze3dLevel) -> bool:
    """No other branch passes in front of the goal or behind it."""
    on_screen = np.linalg.norm(level.board.nodes - level.board.nodes[level.goal], axis=1)
    return bool((np.array(level.board.distances(level.goal))[on_screen < 1.2] < 3).all())
