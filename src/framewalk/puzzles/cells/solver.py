"""Shortest routes, by A* on a game's own `moves_left`. Without that, it is a breadth-first search."""

import heapq
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from framewalk.puzzles.cells.play import Play, State, fault
from framewalk.puzzles.cells.rules import Move

MAX_EFFORT = 600_000
"""The moves that one search may try, which takes a few seconds."""
MAX_LOST = 200_000


@dataclass(frozen=True)
class Search:
    route: tuple[State, ...]
    """A shortest one, or empty if none was found."""
    moves: float
    """Its length. With no route, a lower bound, which is infinite if there is none."""
    effort: int
    is_past_limit: bool = False


@lru_cache(maxsize=8)
def _lost_states(play: Play) -> set[State]:
    """Random starts often lie among the states that an earlier search has been through in vain."""
    return set()


@lru_cache(maxsize=2**14)
def search(play: Play, start: State, most_moves: float = math.inf) -> Search:
    """It stops once it is sure that a route takes more than `most_moves`."""
    lost = _lost_states(play)
    if start in lost:
        return Search((), math.inf, 0)
    came_from: dict[State, tuple[int, State | None]] = {start: (0, None)}
    order, effort = itertools.count(), 0
    queue: list[tuple[float, int, int, State, Iterator[tuple[Move, State]] | None]]
    queue = [(play.least_left(start), 0, next(order), start, None)]
    while queue and queue[0][0] < math.inf:
        bound, _, _, state, moves = entry = heapq.heappop(queue)
        if bound > most_moves or effort > MAX_EFFORT:
            return Search((), bound, effort, is_past_limit=bound <= most_moves)
        made = came_from[state][0]
        if made < -entry[1]:  # it has since been reached sooner
            continue
        if bound == made:
            return Search(_checked(play, _route_to(state, came_from)), made, effort)
        for _, after in (moves := moves or play.moves(state)):
            effort += 1
            if after not in came_from or came_from[after][0] > made + 1:
                came_from[after] = made + 1, state
                least = made + 1 + play.least_left(after)
                heapq.heappush(queue, (least, -made - 1, next(order), after, None))
                if least <= bound:  # no other move can be better, so they wait
                    heapq.heappush(queue, (*entry[:4], moves))
                    break
    if len(lost) + len(came_from) <= MAX_LOST:
        lost.update(came_from)
    return Search((), math.inf, effort)


def _route_to(state: State, came_from: dict[State, tuple[int, State | None]]) -> tuple[State, ...]:
    route = [state]
    while (earlier := came_from[route[-1]][1]) is not None:
        route.append(earlier)
    return tuple(reversed(route))


def _checked(play: Play, route: tuple[State, ...]) -> tuple[State, ...]:
    """A bound that is too high would pass a long route off as the shortest."""
    for left, state in enumerate(reversed(route)):
        if (claimed := play.least_left(state)) > left:
            raise fault(play.rules, "moves_left", f"gives {claimed:g}, but {left} moves solve this:\n{state}")
    return route
