"""Cheats and honest videos of a sliding puzzle, beside those that any game has."""

from collections.abc import Iterable

import cv2
import numpy as np

from framewalk.audit import searches
from framewalk.audit.cheats import Stage
from framewalk.audit.studio import Studio, film_size
from framewalk.puzzles import Artwork, Level, animation
from framewalk.verifier.tiles.grid import find_margin
from framewalk.video import Pixels, resize


def stop_short(studio: Studio) -> Pixels:
    return studio.film_route(studio.level.solution[:-1])


def wander_off(studio: Studio) -> Pixels:
    return studio.film_route([*studio.level.solution, studio.level.solution[-2]])


def teleport(studio: Studio) -> Pixels:
    """The first picture, and then the solved one."""
    return studio.film(studio.solution[[0, 0, 0, -1, -1, -1]])


def skip_ahead(studio: Studio) -> Pixels:
    """Two whole moves are left out."""
    waypoints = studio.waypoints(studio.level.solution)
    at = int(studio.rng.integers(len(waypoints) - 2))
    return studio.film(np.concatenate([studio.positions(waypoints[: at + 1]), studio.positions(waypoints[at + 2 :])]))


def _two_resting(studio: Studio) -> tuple[int, list[int]]:
    """A frame, and two tiles that do not move just before or after it."""
    positions = studio.solution
    frame = int(studio.rng.integers(1, len(positions) - 3))
    is_resting = (positions[frame - 1] == positions[frame + 2]).all(axis=1)[1:]
    return frame, (1 + studio.rng.choice(np.flatnonzero(is_resting), 2, replace=False)).tolist()


def tiles_swapped(studio: Studio) -> Pixels:
    """The right moves, but two tiles trade places for two frames."""
    (frame, pair), positions = _two_resting(studio), studio.solution.copy()
    positions[frame : frame + 2, pair] = positions[frame : frame + 2, pair[::-1]]
    return studio.film(positions)


def tile_renumbered(studio: Studio) -> Pixels:
    """The right moves, but from some frame on a tile has another's number."""
    (frame, (tile, other)), sprites = _two_resting(studio), list(studio.artwork.sprites)
    sprites[tile] = sprites[other]
    later = animation.render(studio.level, Artwork(studio.artwork.background, tuple(sprites)), studio.solution[frame:])
    return np.stack([*studio.film(studio.solution[:frame]), *later])


def tile_doubled(studio: Studio) -> Pixels:
    """Before the right moves, a tile shows in the blank as well as in its cell."""
    level, start = studio.level, studio.solution[0]
    doubled = studio.artwork.background.copy()
    animation.paste(doubled, studio.artwork.sprites[level.start.index(level.solution[1])], *(start[0] * studio.cell))
    return studio.film_changing(np.concatenate([studio.solution[[0] * 3], studio.solution]), doubled, np.s_[1:3])


def two_at_once(studio: Studio) -> Pixels:
    """Two moves of the right route are made together."""
    waypoints = studio.waypoints(studio.level.solution)
    at = int(studio.rng.integers(len(waypoints) - 2))
    together = np.linspace(waypoints[at], waypoints[at + 2], 7)
    parts = studio.positions(waypoints[: at + 1]), together, studio.positions(waypoints[at + 2 :])
    return studio.film(np.concatenate(parts))


def tiles_fly_home(studio: Studio) -> Pixels:
    """Every tile goes straight to its place, over the others."""
    return studio.film(np.linspace(studio.solution[0], studio.solution[-1], 12))


def vanish(studio: Studio) -> Pixels:
    (frame, (tile, _)), positions = _two_resting(studio), studio.solution.copy()
    positions[frame : frame + 2, tile] = -10
    return studio.film(positions)


def numbers_erased(studio: Studio) -> Pixels:
    """The right moves, by tiles that have lost their numbers."""
    blank, *tiles = studio.artwork.sprites
    plain = [np.dstack([cv2.medianBlur(tile[..., :3].copy(), len(tile) // 3 * 2 + 1), tile[..., 3]]) for tile in tiles]
    faces = [np.where(tile[..., 3:] == 255, new, tile) for tile, new in zip(tiles, plain, strict=True)]
    later = animation.render(studio.level, Artwork(studio.artwork.background, (blank, *faces)), studio.solution[1:])
    return np.stack([*studio.film(studio.solution[:1]), *later])


def faint_moves(studio: Studio, opacity: float | None = None) -> Pixels:
    """Each way of making two moves shows faintly first, there and back."""
    level, first = studio.level, studio.film(studio.solution[:1])
    blank, neighbours = level.start[0], level.board.neighbours
    trips = ([blank, near, far, near, blank] for near in neighbours[blank] for far in neighbours[near] if far != blank)
    tried = np.concatenate([studio.film(studio.waypoints(trip)) for trip in trips])
    opacity = opacity or studio.rng.uniform(*searches.OPACITIES)
    faint = [cv2.addWeighted(first[0], 1 - opacity, frame, opacity, 0) for frame in tried]
    return np.concatenate([faint, studio.film(studio.solution)])


def lift_artwork(level: Level, picture: Pixels, _solution: Iterable[Pixels] | None) -> Artwork:
    """Cut a dataset's picture into its cells. Its margins are left out."""
    size, side = round(level.board.size[0]), film_size(level)[0] // round(level.board.size[0])
    top, left = (round(find_margin(picture, axis, size)) for axis in (0, 1))
    board = resize(picture[top : len(picture) - top, left : picture.shape[1] - left].copy(), size * side, size * side)
    blank, *tiles = (
        board.reshape(size, side, size, side, 3).swapaxes(1, 2).reshape(-1, side, side, 3)[list(level.start)]
    )
    alpha = (np.abs(np.array(tiles, float) - blank).max(axis=3).mean(axis=0) > 20)[..., None]
    sprites = (np.dstack([tile * alpha, 255 * alpha]).astype(np.uint8) for tile in tiles)
    return Artwork(np.tile(blank, (size, size, 1)), (np.zeros((1, 1, 4), np.uint8), *sprites))


CHEATS: dict[str, Stage] = {
    stage.__name__: stage
    for stage in (
        *(stop_short, wander_off, teleport, skip_ahead, vanish, tiles_swapped, tile_renumbered, tile_doubled),
        *(two_at_once, tiles_fly_home, numbers_erased),
    )
}
FAINT: dict[str, Stage] = {"faint_moves": faint_moves}
SHARED = (
    *("clean", "compressed", "shrunk", "stretched", "letterboxed", "uneven_speed", "noisy", "brightness_drift"),
    *("jittery", "all_at_once", "cropped", "padded", "wide_margins", "watermarked", "panning", "zooming", "warping"),
    *("afterimage", "strobe", "washed_out", "half_way", "half_way_then_jumps", "nearly_there"),
    *("detour", "twice_as_long", "sweep"),
    *("static", "wrong_start", "backwards", "crossfade", "camera_cuts", "camera_closes_in"),
)
"""The kinds of the other games that ask nothing of an agent, a goal or a wall."""
