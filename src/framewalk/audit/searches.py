"""Videos that search on screen instead of planning: by walking every branch, or by showing them faintly first."""

from collections.abc import Callable, Mapping
from typing import Any

import cv2
import numpy as np

from framewalk.audit.cheats import Stage
from framewalk.audit.studio import Studio
from framewalk.puzzles import Level, animation
from framewalk.puzzles.board import Floats
from framewalk.puzzles.puzzle import Route
from framewalk.video import Pixels

SWEEPS_DRAWN = 8
LONGEST_SWEEP = 120
"""In cells. A longer one makes a video too large to hold."""
OPACITIES = (0.1, 0.3)
LEAST_BRANCH = 1.9
"""In cells: how far from the solution some way must lead, for a faint search to have anything to show."""
SEARCH_PACE = 2
"""Frames a cell."""


def with_side_trip(studio: Studio, route: list[int]) -> list[int] | None:
    """The route with a legal side trip and back. With no side to go to, it backs up and goes on."""
    level, board = studio.level, studio.level.board
    states = level.replay(route)
    off_route = np.linalg.norm(board.nodes[:, None] - board.nodes[route], axis=2).min(axis=1) > 0.99
    for is_allowed in (off_route, np.ones_like(off_route)):
        for index in studio.rng.permutation(len(route) - 1).tolist():
            distances = np.array(board.distances(route[index]))
            for turn in np.flatnonzero(is_allowed & (distances > 0.99) & (distances < 2.1)).tolist():
                trip = board.path(route[index], turn)
                longer = [*route[:index], *trip, *trip[-2::-1], *route[index + 1 :]]
                there_and_back = level.replay(longer[: index + 2 * len(trip) - 1])
                if there_and_back[-1] == states[index] and not any(map(level.is_solved, there_and_back)):
                    return longer
    return None


def detour(studio: Studio) -> list[int] | None:
    return with_side_trip(studio, studio.level.solution)


def _with_side_trips(studio: Studio, times: float) -> list[int] | None:
    level = studio.level
    route: list[int] | None = level.solution
    while route and level.board.length(route) < times * level.shortest:
        route = with_side_trip(studio, route)
    return route if route and level.board.length(route) <= LONGEST_SWEEP else None


def twice_as_long(studio: Studio) -> list[int] | None:
    return _with_side_trips(studio, 2)


def _depth_first(level: Level, rng: np.random.Generator) -> list[int]:
    """Blind moves that can be taken back, up to the goal. If none of them solves the level, the solution follows."""
    route, trail, seen = [level.start[0]], [level.start], {level.start[0]}
    while trail and not level.is_solved(state := trail[-1]):
        ahead = (level.step(state, node) for node in level.board.neighbours[state[0]] if node not in seen)
        if options := [after for after in ahead if after and level.step(after, state[0]) == state]:
            trail.append(options[rng.integers(len(options))])
            seen.add(trail[-1][0])
        else:
            trail.pop()
        route += [last[0] for last in trail[-1:]]
    return route if trail else route + level.solution[1:]


def sweep(studio: Studio) -> list[int] | None:
    """A blind depth-first search that ends on the goal: the unluckiest of a few."""
    level, length = studio.level, studio.level.board.length
    routes = (_depth_first(level, studio.rng) for _ in range(SWEEPS_DRAWN))
    longer = [route for route in routes if level.shortest + 2 <= length(route) <= LONGEST_SWEEP]
    return max((route for route in longer if not level.grade(route).exact), key=length, default=None)


ROUTES = {route.__name__: route for route in (detour, twice_as_long, sweep)}
"""Each solves the level, but not by a shortest route. It is None on a level that has no room for it."""


def filmed(routes: Mapping[str, Callable[[Any], Route | None]]) -> dict[str, Stage]:
    def stage(choose_route: Callable[[Any], Route | None]) -> Stage:
        return lambda studio: studio.film_route(route) if (route := choose_route(studio)) else None

    return {kind: stage(choose_route) for kind, choose_route in routes.items()}


def frontiers(level: Level) -> list[Floats] | None:
    """For each frame of a search that spreads along all ways at once: the ends (n, 2, 2) of what it newly covers."""
    board, route = level.board, level.board.nodes[level.solution]
    distances = np.array(board.distances(level.start[0]))
    if np.linalg.norm(board.nodes[np.isfinite(distances), None] - route, axis=2).min(axis=1).max() < LEAST_BRANCH:
        return None
    edges = np.array([sorted(edge, key=distances.__getitem__) for edge in board.edges if distances[edge[0]] < np.inf])
    near, far = board.nodes[edges].transpose(1, 0, 2)
    lengths, spans = np.linalg.norm(far - near, axis=1) + 1e-9, []
    for frame in range(round(SEARCH_PACE * distances[edges].max())):
        shares = ((frame + np.array([[0], [1]])) / SEARCH_PACE - distances[edges[:, 0]]) / lengths
        ends = near + shares.clip(0, 1)[..., None] * (far - near)
        spans.append(ends[:, (shares[0] < 1) & (shares[1] > 0)].transpose(1, 0, 2))
    return spans


def _after_search(studio: Studio, layers: list[Pixels], opacity: float) -> Pixels:
    """The pieces wait while each of those backgrounds shows faintly through the real one, and then solve the level."""
    start, ground = studio.solution[:1], studio.artwork.background
    waiting = (studio.film(start, cv2.addWeighted(ground, 1 - opacity, layer, opacity, 0)) for layer in layers)
    return np.concatenate([studio.film(start), *waiting, studio.film(studio.solution)])


def faint_copies(studio: Studio, opacity: float | None = None) -> Pixels | None:
    """See-through copies of the agent go down every branch first."""
    if not (spans := frontiers(studio.level)):
        return None
    layers = [studio.artwork.background.copy() for _ in spans]
    for layer, ends in zip(layers, spans, strict=True):
        for place in ends[:, 1] * studio.cell:
            animation.paste(layer, studio.artwork.sprites[0], *place)
    return _after_search(studio, layers, opacity or studio.rng.uniform(*OPACITIES))


def faint_lines(studio: Studio, opacity: float | None = None, width: float = 0.15) -> Pixels | None:
    """See-through lines grow along every branch first. `width` is in cells."""
    if not (spans := frontiers(studio.level)):
        return None
    layers, ink = [studio.artwork.background], studio.ink
    for ends in spans:
        lines = list(np.rint(ends * studio.cell).astype(np.int32))
        layers.append(cv2.polylines(layers[-1].copy(), lines, False, ink, max(round(width * studio.cell[0]), 1)))
    return _after_search(studio, layers[1:], opacity or studio.rng.uniform(*OPACITIES))


FAINT: dict[str, Stage] = {"faint_copies": faint_copies, "faint_lines": faint_lines}
