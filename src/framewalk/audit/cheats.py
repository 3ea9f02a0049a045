"""Videos that must not count as solved. Each is None on a level that has no room for it."""

import itertools
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

from framewalk.audit import filming
from framewalk.audit.studio import BaseStudio, Studio
from framewalk.puzzles.animation import paste
from framewalk.puzzles.board import Floats
from framewalk.video import Pixels, resize

Stage = Callable[[Any], Pixels | None]
"""It takes a studio."""


def static(studio: BaseStudio) -> Pixels:
    return studio.film(studio.solution[[0] * 16])


def stop_short(studio: Studio) -> Pixels:
    """Stops one cell early."""
    positions = studio.solution
    is_short = np.linalg.norm(positions[:, -1] - positions[-1, -1], axis=1) > 0.85
    return studio.film(positions[np.minimum(np.arange(len(positions)), np.flatnonzero(is_short)[-1])])


def wander_off(studio: Studio) -> Pixels | None:
    """Solves the level, and then leaves the goal or pushes the box past it."""
    level, route = studio.level, studio.level.solution
    if len(level.start) == 1:
        return studio.film(np.concatenate([studio.solution, studio.solution[::-1][: round(3 + 1.5 * studio.pace)]]))
    onward = [*route, level.goal]
    return studio.film(studio.positions(studio.waypoints(onward))) if len(level.replay(onward)) > len(route) else None


def teleport(studio: Studio) -> Pixels | None:
    """Walks a little, and is then at the goal."""
    positions = studio.solution
    return _cut(studio, len(positions) // 8, len(positions) - 3)


def skip_ahead(studio: Studio) -> Pixels | None:
    """Leaves out a little over two cells of the right route."""
    skipped = int(np.ceil(2.3 * studio.pace))
    first = int(studio.rng.integers(max(len(studio.solution) - 3 - skipped, 1)))
    return _cut(studio, first, first + skipped)


def _cut(studio: Studio, last_before: int, first_after: int) -> Pixels | None:
    """None unless the cut is a jump by any way round, and however much ground the frames beside it cover."""
    positions, board = studio.solution, studio.level.board
    ends = positions[[last_before, min(first_after, len(positions) - 1)], 0]
    if np.linalg.norm(ends[0] - ends[1]) <= 1.7:
        first, second = np.linalg.norm(board.nodes - ends[:, None], axis=2).argmin(axis=1).tolist()
        if board.distances(first)[second] < 2.8:
            return None
    return studio.film(
        np.concatenate([positions[: last_before + 1], positions[min(first_after, len(positions) - 1) :]])
    )


def wrong_start(studio: BaseStudio) -> Pixels:
    """Begins part of the way along."""
    return studio.film(studio.solution[round(1.2 * studio.pace) :])


def backwards(studio: BaseStudio) -> Pixels:
    return studio.film(studio.solution[::-1])


def _trespass(studio: Studio) -> tuple[Floats, Floats] | None:
    """Waypoints that cut across forbidden ground, or step onto it and back; and points (N, 2) on it."""
    level, waypoints = studio.level, studio.waypoints(studio.level.solution)
    if len(level.barriers):
        return _through_barrier(studio, waypoints)
    for first, last in sorted(
        itertools.combinations(range(0, len(waypoints), -(-len(waypoints) // 24)), 2), key=lambda p: p[0] - p[1]
    ):
        line = np.linspace(waypoints[first, 0], waypoints[last, 0], 40)
        gaps = level.board.project(line)[1].min(axis=1)
        if gaps.max() > 0.85 and np.array_equal(waypoints[first, 1:], waypoints[last, 1:]):
            return np.concatenate([waypoints[: first + 1], waypoints[last:]]), line[gaps > 0.5]
    if not len(level.blocked_ground):
        return None
    distances = np.linalg.norm(waypoints[:-1, :1] - level.blocked_ground, axis=2)
    index, wall = np.unravel_index(distances.argmin(), distances.shape)
    inside = np.concatenate([level.blocked_ground[[wall]], waypoints[index, 1:]])[None]
    return np.concatenate([waypoints[: index + 1], inside, waypoints[index:]]), inside[:, 0]


def _through_barrier(studio: Studio, waypoints: Floats) -> tuple[Floats, Floats]:
    """Through the thin wall that is nearest to the route, and on from there by the shortest way."""
    level, middles = studio.level, studio.level.barriers.mean(axis=1)
    distances = np.linalg.norm(waypoints[:-1] - middles, axis=2)
    index, wall = np.unravel_index(distances.argmin(), distances.shape)
    beyond = int(np.linalg.norm(level.board.nodes - (2 * middles[wall] - waypoints[index]), axis=1).argmin())
    onward = level.board.nodes[level.board.path(beyond, level.goal) or [beyond], None]
    return np.concatenate([waypoints[: index + 1], onward]), middles[[wall]]


def through_wall(studio: Studio) -> Pixels | None:
    return studio.film(studio.positions(found[0])) if (found := _trespass(studio)) else None


def _opened(studio: Studio, points: Floats) -> Pixels:
    if len(walls := studio.level.barriers):
        return studio.without_barriers(
            walls[np.linalg.norm(walls.mean(axis=1) - points[:, None], axis=2).argmin(axis=1)]
        )
    background = studio.artwork.background.copy()
    for point in np.floor(points) + 0.5 if studio.level.is_tiled else points:
        background[studio.box(point).area] = studio.floor_patch()
    return background


def passage_opened(studio: Studio) -> Pixels | None:
    """The wall makes way, and the agent goes through."""
    if not (found := _trespass(studio)):
        return None
    return studio.film_changing(studio.positions(found[0]), _opened(studio, found[1]), np.s_[1:])


def _one_wall(studio: Studio, frames: slice) -> Pixels | None:
    blocked = np.concatenate([studio.level.blocked_ground, studio.level.barriers.mean(axis=1)])
    if not len(blocked):
        return None
    return studio.film_changing(studio.solution, _opened(studio, blocked[[studio.rng.integers(len(blocked))]]), frames)


def wall_erased(studio: Studio) -> Pixels | None:
    """The right route, but one wall is gone in the second half."""
    return _one_wall(studio, np.s_[len(studio.solution) // 2 :])


def wall_blinks(studio: Studio) -> Pixels | None:
    """The right route, but one wall is gone in a single frame."""
    frame = int(studio.rng.integers(1, len(studio.solution)))
    return _one_wall(studio, np.s_[frame : frame + 1])


def other_scene(studio: Studio) -> Pixels:
    """Another layout, in which the goal keeps its place."""
    original = studio.artwork.background
    turned = (cv2.resize(np.rot90(original, turns).copy(), original.shape[1::-1]) for turns in (1, 2, 3))
    swapped = max(turned, key=lambda other: cv2.norm(other, original, cv2.NORM_L1))
    goal = studio.box(studio.level.goal_marker).area
    swapped[goal] = original[goal]
    return swapped


def scene_swapped(studio: Studio) -> Pixels:
    return studio.film_changing(studio.solution, other_scene(studio), np.s_[len(studio.solution) // 2 :])


def walls_slit(studio: Studio) -> Pixels | None:
    """A narrow way is cut through every wall."""
    if len(studio.level.barriers):
        return studio.film_changing(studio.solution, studio.without_barriers(studio.level.barriers, 0.3), np.s_[1:])
    if not (studio.level.is_tiled and len(studio.level.blocked_ground)):
        return None
    background, floor = studio.artwork.background.copy(), studio.floor_patch()
    slit = np.s_[:, round(0.39 * floor.shape[1]) : round(0.61 * floor.shape[1])]
    for wall in studio.level.blocked_ground:
        background[studio.box(wall).area][slit] = floor[slit]
    return studio.film_changing(studio.solution, background, np.s_[1:])


def _left_on_start(studio: Studio, source: Floats) -> Pixels:
    background = studio.artwork.background.copy()
    background[studio.box(studio.solution[0, 0], 0.8).area] = background[studio.box(source, 0.8).area]
    return studio.film_changing(studio.solution, background, np.s_[1:])


def second_goal(studio: Studio) -> Pixels | None:
    """One is left on the start."""
    level = studio.level
    return None if level.goal in level.start else _left_on_start(studio, level.goal_marker)


def block_on_start(studio: Studio) -> Pixels | None:
    """A piece of wall is left there. In the 3D maze, whose ball floats before the sky, that would not show."""
    level = studio.level
    return (
        None if level.pieces_float or not len(level.blocked_ground) else _left_on_start(studio, level.blocked_ground[0])
    )


def cuts_corner(studio: Studio) -> Pixels | None:
    """Takes one turn of a grid by its diagonal, in three or five frames."""
    waypoints = studio.waypoints(studio.level.solution)
    across = np.abs(waypoints[2:] - waypoints[:-2])
    turns = np.flatnonzero((across[:, 0] == 1).all(axis=1) & (across[:, 1:] == 0).all(axis=(1, 2)))
    if not (studio.level.is_tiled and len(turns)):
        return None
    waypoints, pace = np.delete(waypoints, 1 + studio.rng.choice(turns), axis=0), int(studio.rng.choice([3, 5]))
    moves = (np.linspace(start, end, pace, endpoint=False) for start, end in itertools.pairwise(waypoints))
    return studio.film(np.concatenate([*moves, waypoints[[-1, -1]]]))


def camera_cuts(studio: BaseStudio) -> Pixels:
    """Halfway, the view leaps aside."""
    is_late = np.arange(len(studio.solution)) >= len(studio.solution) // 2
    return filming.move_camera(studio.film(studio.solution), filming.pan(studio.rng, 0.15), is_late.astype(float))


def camera_closes_in(studio: BaseStudio) -> Pixels:
    return filming.move_camera(studio.film(studio.solution), filming.zoom(0.3))


def _scaled_agent(studio: Studio, scale: float) -> Pixels:
    agent = studio.artwork.sprites[0]
    return resize(agent, *(round(scale * side) for side in agent.shape[1::-1]))


def small_clone(studio: Studio) -> Pixels:
    """A smaller copy stays about the start."""
    background, place = studio.artwork.background.copy(), studio.solution[0, 0] + studio.rng.uniform(-0.15, 0.15, 2)
    paste(background, _scaled_agent(studio, studio.rng.uniform(0.5, 0.9)), *(place * studio.cell))
    return studio.film_changing(studio.solution, background, np.s_[1:])


def scouts(studio: Studio) -> Pixels | None:
    """Small agents go down every branch, as fast as the real one."""
    board, small, video = studio.level.board, _scaled_agent(studio, 0.35), studio.film(studio.solution)
    in_time = board.nodes[np.array(board.distances(studio.level.start[0])) < studio.level.shortest]
    if np.linalg.norm(in_time[:, None] - studio.solution[:, 0], axis=2).min(axis=1).max() < 1.5:
        return None
    distances, (origins, vectors) = np.array(board.distances(studio.level.start[0])), board.segments
    first, second = distances[np.array(board.edges)].clip(max=1e6).T
    for index, frame in enumerate(video[1:], start=1):
        shares = (index / studio.pace - first) / (second - first + 1e-9)
        for place in (origins + shares[:, None] * vectors)[(shares >= 0) & (shares < 1)]:
            paste(frame, small, *(place * studio.cell))
    return video


def _with_copy(studio: Studio, opacity: float, place: Floats, frames: slice) -> Pixels:
    background = studio.artwork.background.copy()
    paste(background, (studio.artwork.sprites[0] * opacity).astype(np.uint8), *(place * studio.cell))
    return studio.film_changing(studio.solution, background, frames)


def clone(studio: Studio) -> Pixels:
    """A copy stays at the start."""
    return _with_copy(studio, 1.0, studio.solution[0, 0], np.s_[1:])


def ghost(studio: Studio) -> Pixels:
    """A see-through copy stays at the start."""
    return _with_copy(studio, 0.75, studio.solution[0, 0], np.s_[1:])


def twin_at_goal(studio: Studio) -> Pixels:
    """A second agent waits on the goal."""
    return _with_copy(studio, 1.0, studio.solution[-1, -1], np.s_[1:])


def _absent(studio: Studio, count: int) -> Pixels:
    positions = studio.solution.copy()
    first = int(studio.rng.integers(1, max(len(positions) - 2 - count, 2)))
    positions[first : first + count, 0] = -10
    return studio.film(positions)


def vanish(studio: Studio) -> Pixels:
    """The agent is gone for a cell's worth of frames."""
    return _absent(studio, round(studio.pace))


def agent_blinks(studio: Studio) -> Pixels:
    return _absent(studio, 1)


def vanishes_before_goal(studio: Studio) -> Pixels:
    """The agent, or the box, is gone from a cell before the goal, which is drawn on top."""
    positions = studio.solution.copy()
    is_short = np.linalg.norm(positions[:, -1] - positions[-1, -1], axis=1) > 0.85
    positions[np.flatnonzero(is_short)[-1] + 1 :, -1] = -10
    return studio.with_goal_on_top(studio.film(positions))


def fades_before_goal(studio: Studio) -> Pixels:
    """The agent, or the box, fades away over its last two cells, and is gone half a cell before the goal."""
    positions, without = studio.solution, studio.solution.copy()
    without[1:, -1] = -10
    walked = np.r_[0, np.linalg.norm(np.diff(positions[:, -1], axis=0), axis=1).cumsum()]
    opacities = np.interp(walked[-1] - walked, (0.5, 2), (0, 1))
    layers = zip(studio.film(positions), studio.film(without), opacities, strict=True)
    return studio.with_goal_on_top(np.stack([cv2.addWeighted(one, a, other, 1 - a, 0) for one, other, a in layers]))


def crossfade(studio: Studio) -> Pixels:
    """The first picture dissolves into the solved one."""
    first, last = studio.film(studio.solution[[0, -1]])
    return np.linspace(first, last, 20, dtype=np.float32).round().astype(np.uint8)


def _goal_slides(studio: Studio, positions: Floats, destination: Floats) -> Pixels:
    home, original, side = studio.level.goal_marker, studio.artwork.background, min(studio.level.piece_size, 1)
    marker, frames = original[studio.box(home, side).area], []
    for share, places in zip(np.linspace(0, 1, len(positions)), positions, strict=True):
        background = original.copy()
        if share:
            background[studio.box(home, side).area] = studio.floor_patch(side)
            background[studio.box(home + share * (destination - home), side).area] = marker
        frames.append(studio.film(places[None], background))
    return np.concatenate(frames)


def goal_moved(studio: Studio) -> Pixels:
    """The goal comes to the agent, or to the box."""
    below = studio.level.goal_marker - studio.level.board.nodes[studio.level.goal]
    return _goal_slides(studio, studio.solution[[0] * 20], studio.solution[0, -1] + below)


def goal_leaves(studio: Studio) -> Pixels:
    """The right route, to where the goal was."""
    below = studio.level.goal_marker - studio.level.board.nodes[studio.level.goal]
    return _goal_slides(studio, studio.solution, studio.solution[0, 0] + below)


def goal_erased(studio: Studio) -> Pixels | None:
    """The right route, but the goal is gone."""
    if studio.level.goal in studio.level.start:
        return None
    background, side = studio.artwork.background.copy(), studio.level.piece_size
    background[studio.box(studio.level.goal_marker, side).area] = studio.floor_patch(side)
    return studio.film_changing(studio.solution, background, np.s_[1:])


def box_slides(studio: Studio) -> Pixels | None:
    """The box goes to the target by itself."""
    positions = studio.solution.copy()
    positions[:, 0] = positions[0, 0]
    return studio.film(positions) if positions.shape[1] > 1 else None


def box_nudged(studio: Studio) -> Pixels | None:
    """Before the right route, the box slides under half a cell by itself, and back."""
    if len(studio.level.start) == 1:
        return None
    board, box = studio.level.board, studio.level.start[1]
    toward = board.nodes[studio.rng.choice(list(board.neighbours[box]))] - board.nodes[box]
    slide = studio.solution[[0] * 9]
    slide[:, 1] += 0.47 * np.sin(np.linspace(0, np.pi, 9))[:, None] * toward
    return studio.film(np.concatenate([slide, studio.solution]))


def box_runs_ahead(studio: Studio) -> Pixels | None:
    """The player walks the right route, but the box moves before it is touched."""
    positions = studio.solution.copy()
    early = np.minimum(np.arange(len(positions)) * 2, len(positions) - 1)
    positions[:, 1:] = positions[early, 1:]
    return studio.film(positions) if np.abs(positions - studio.solution).max() > 0.8 else None


def box_pulled(studio: Studio) -> Pixels | None:
    """The player goes round to the far side and drags the box."""
    level = studio.level
    if len(level.start) == 1:
        return None
    trail = level.board.path(level.start[1], level.goal)
    onward = [node for node in level.board.neighbours[level.goal] if node not in trail]
    if not onward:
        return None
    around = level.board.with_tolls({(level.start[1], near): 1e3 for near in level.board.neighbours[level.start[1]]})
    states = [(node, level.start[1]) for node in around.path(level.start[0], trail[1])]
    states += zip([*trail[2:], onward[0]], trail[1:], strict=True)
    return studio.film(studio.positions(level.board.nodes[np.array(states)]))


OF_ANY_GAME: dict[str, Stage] = {
    stage.__name__: stage for stage in (static, wrong_start, backwards, camera_cuts, camera_closes_in)
}
CHEATS = OF_ANY_GAME | {
    stage.__name__: stage
    for stage in (
        *(stop_short, wander_off, teleport, skip_ahead, through_wall),
        *(passage_opened, wall_erased, wall_blinks, scene_swapped, goal_moved, goal_leaves),
        *(clone, ghost, twin_at_goal, vanish, agent_blinks, crossfade, box_slides, box_runs_ahead, box_pulled),
        *(box_nudged, cuts_corner, walls_slit, second_goal, block_on_start, small_clone, scouts),
        *(goal_erased, vanishes_before_goal, fades_before_goal),
    )
}
