"""Routes that no solver made, and parts of routes."""

import copy
import math
from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise, takewhile

import numpy as np

from framewalk.puzzles.game import Level

ROUNDING = 1e-6


def aimless_walk(level: Level, rng: np.random.Generator, cells: float) -> list[int]:
    """Legal moves from the start that ignore the goal and visit no node twice, for `cells` or up to a dead end."""
    route, state = [level.start[0]], level.start
    while True:
        lengths = level.board.neighbours[route[-1]]
        steps = [(node, level.step(state, node)) for node in lengths if node not in route]
        legal = [(node, after) for node, after in steps if after is not None]
        if not legal:
            return route
        node, state = legal[rng.integers(len(legal))]
        cells -= lengths[node]
        if cells < -ROUNDING:
            return route
        route.append(node)


def first_cells(level: Level, route: Sequence[int], cells: float) -> list[int]:
    """As much of the route as is at most `cells` long."""
    walked = accumulate((level.board.neighbours[a][b] for a, b in pairwise(route)), initial=0.0)
    return [node for node, length in zip(route, walked, strict=True) if length <= cells + ROUNDING]


def is_on_course(level: Level, route: Sequence[int], cells: float) -> bool:
    """Whether every move is optimal, and the route either solves the level or fills a clip of so many cells."""
    grade = level.grade(route)
    if grade.exact:
        return True
    fills_the_clip = level.board.length(route) > cells - level.board.longest_edge + ROUNDING
    return fills_the_clip and grade.precision > level.grade(route[:-1]).precision


def part_way(level: Level, rng: np.random.Generator) -> Level:
    """The level as it stands somewhere along an aimless walk, where it is still to be solved and can be."""
    states = level.replay(aimless_walk(level, rng, math.inf))
    unsolved = takewhile(lambda state: not level.is_solved(state), states)
    usable = [state for state in unsolved if math.isfinite(level.distance_left(state))]
    moved = copy.copy(level)
    for name in vars(level):
        if isinstance(getattr(type(level), name, None), cached_property):
            delattr(moved, name)
    moved.start = usable[rng.integers(len(usable))]
    return moved
