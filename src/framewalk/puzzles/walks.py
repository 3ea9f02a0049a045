"""Routes that no solver made, and parts of routes."""

from bisect import bisect_left
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from framewalk.puzzles.puzzle import Puzzle, Route

ROUNDING = 1e-6
LONGEST_AIMLESS = 1000
"""In moves. A game of cells may have no dead end."""


def aimless_walk(level: Puzzle, rng: np.random.Generator, cells: float) -> list[Any]:
    """Legal moves from the start that ignore the goal and visit no place twice, for `cells` or up to a dead end."""
    route = level.no_moves
    while len(route) < LONGEST_AIMLESS and (legal := [place for place in level.onward(route) if place not in route]):
        place = legal[rng.integers(len(legal))]
        cells -= level.length([route[-1], place])
        if cells < -ROUNDING:
            break
        route.append(place)
    return route


def first_cells(level: Puzzle, route: Route, cells: float) -> list[Any]:
    """As much of the route as is at most `cells` long."""
    walked = accumulate(map(level.length, pairwise(route)), initial=0.0)
    return [place for place, length in zip(route, walked, strict=True) if length <= cells + ROUNDING]


def optimal_moves(level: Puzzle, route: Route) -> int:
    """How many of a legal route's first moves are optimal."""
    if (grade := level.grade(route)).exact:
        return len(route) - 1
    return bisect_left(range(len(route)), grade.precision, key=lambda moves: level.grade(route[: moves + 1]).precision)
