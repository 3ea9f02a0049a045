"""Videos whose every move is legal: other ways of showing a solution, longer ones, searches and attempts."""

import cv2
import numpy as np

from framewalk.audit import searches
from framewalk.audit.cells.studio import CellStudio
from framewalk.puzzles import Move, animation
from framewalk.puzzles.cells.play import State
from framewalk.video import Pixels

LONGEST_SWEEP = 40
"""In moves, before the solution."""


def fading(studio: CellStudio) -> Pixels:
    """Nothing slides: each board dissolves into the next."""
    moves = zip(studio.route, studio.moves, strict=False)
    return np.concatenate([studio.film_move(state, Move(move.changes), 3) for state, move in moves])


def stepping(studio: CellStudio) -> Pixels:
    """No move is seen under way."""
    return studio.film(np.arange(len(studio.route), dtype=float).repeat(2))


def hurried(studio: CellStudio) -> Pixels:
    """More than a move a frame."""
    return studio.film(animation.pacing(len(studio.moves), None, 1 / animation.MAX_CELLS_PER_FRAME))


def all_together(studio: CellStudio) -> Pixels | None:
    everything = Move(studio.play.cells(studio.route[-1]))
    return studio.film_move(studio.route[0], everything, 8) if studio.level.rules.any_order else None


def other_route(studio: CellStudio) -> Pixels | None:
    """Another optimal route, where the level has one."""
    level = studio.level
    for made in studio.shuffled(len(studio.moves))[:8]:
        for after in level.onward(studio.route[: made + 1])[:8]:
            route = [*studio.route[: made + 1], after]
            if after != studio.route[made + 1] and level.left_after(route) == len(studio.moves) - made - 1:
                return studio.film_route(route + level.after(route).solution[1:])
    return None


def _there_and_back(studio: CellStudio, state: State) -> list[State]:
    """The moves that solve nothing and can be taken back."""
    onward = studio.level.onward
    return [after for after in onward([state])[:12] if not studio.play.is_solved(after) and state in onward([after])]


def with_side_trip(studio: CellStudio, route: list[State]) -> list[State] | None:
    for place in studio.shuffled(max(len(route) - 1, 0))[:8]:
        if sides := _there_and_back(studio, route[place]):
            return [*route[: place + 1], sides[studio.rng.integers(len(sides))], *route[place:]]
    return None


def detour(studio: CellStudio) -> list[State] | None:
    return with_side_trip(studio, studio.route)


def twice_as_long(studio: CellStudio) -> list[State] | None:
    route: list[State] | None = studio.route
    while route and len(route) - 1 < 2 * len(studio.moves):
        route = with_side_trip(studio, route)
    return route if route and len(route) <= searches.LONGEST_SWEEP else None


def sweep(studio: CellStudio) -> list[State] | None:
    """A blind depth-first search that comes back to the start, and then the solution."""
    route, trail = studio.route[:1], studio.route[:1]
    while trail:
        has_time = len(route) + len(trail) < LONGEST_SWEEP
        if has_time and (new := [after for after in _there_and_back(studio, trail[-1]) if after not in route]):
            trail.append(new[studio.rng.integers(len(new))])
        else:
            trail.pop()
        route += trail[-1:]
    return route + studio.route[1:] if len(route) > 1 else None


def faint_moves(studio: CellStudio, opacity: float | None = None) -> Pixels | None:
    """Other ways of making two moves show faintly first."""
    level, start = studio.level, studio.route[0]
    trips = [[start, near, far] for near in level.onward([start])[-4:] for far in level.onward([near])[-3:]]
    played = set(studio.moves[0].changes)
    if not any(set(move.changes) - played for trip in trips for move in level.moves_of(trip)):
        return None
    first, opacity = studio.artwork.frame(start), opacity or studio.rng.uniform(*searches.OPACITIES)
    tried = (frame for trip in trips for frame in level.film(studio.artwork, trip, np.array([0, 1, 2, 1])))
    return studio.with_inset(0, [cv2.addWeighted(first, 1 - opacity, frame, opacity, 0) for frame in tried])


def _half(studio: CellStudio) -> list[State] | None:
    return studio.route[: len(studio.moves) // 2 + 1] if len(studio.moves) > 1 else None


def half_way(studio: CellStudio) -> Pixels | None:
    return studio.film_route(half) if (half := _half(studio)) else None


def half_way_spoiled(studio: CellStudio) -> Pixels | None:
    """Once play has stopped, the picture turns into its negative."""
    video = half_way(studio)
    return None if video is None else np.concatenate([video, 255 - video[[-1] * 8]])


def half_way_mended(studio: CellStudio) -> Pixels | None:
    longer = with_side_trip(studio, _half(studio) or [])
    return studio.film_route(longer) if longer else None


def half_way_then_jumps(studio: CellStudio) -> Pixels | None:
    video = half_way(studio)
    if video is None or len(studio.moves) < 3 or studio.level.rules.any_order:
        return None
    return np.concatenate([video, studio.film(studio.solution[[-1] * 4])])


def nearly_there(studio: CellStudio) -> Pixels | None:
    return studio.film_route(studio.route[:-1]) if len(studio.moves) > 2 else None


EXACT = {stage.__name__: stage for stage in (fading, stepping, hurried, all_together, other_route)}
ROUTES = {route.__name__: route for route in (detour, twice_as_long, sweep)}
FAINT = {"faint_moves": faint_moves}
ATTEMPTS = {
    stage.__name__: stage for stage in (half_way, half_way_spoiled, half_way_mended, half_way_then_jumps, nearly_there)
}
