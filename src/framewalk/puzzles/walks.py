"""Routes that no solver made, and parts of routes."""

import math
from itertools import accumulate, pairwise, takewhile
from typing import Any, TypeVar

import numpy as np

from framewalk.puzzles.puzzle import Puzzle, Route

AnyPuzzle = TypeVar("AnyPuzzle", bound=Puzzle)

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


def is_on_course(level: Puzzle, route: Route, cells: float) -> bool:
    """Whether every move is optimal, and the route either solves the level or fills a clip of so many cells."""
    grade = level.grade(route)
    if grade.exact:
        return True
    fills_the_clip = level.length(route) > cells - level.longest_move + ROUNDING
    return fills_the_clip and grade.precision > level.grade(route[:-1]).precision


def part_way(level: AnyPuzzle, rng: np.random.Generator) -> AnyPuzzle:
    """The level as it stands somewhere along an aimless walk, where it is still to be solved and can be."""
    walk = aimless_walk(level, rng, math.inf)
    unsolved = takewhile(lambda route: not level.is_solved_by(route), (walk[: n + 1] for n in range(len(walk))))
    usable = [route for route in unsolved if math.isfinite(level.left_after(route))]
    return level.after(usable[rng.integers(len(usable))])
