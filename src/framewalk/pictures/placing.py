"""Finding where a typed grid lies in its picture."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from framewalk.pictures.extent import Window
from framewalk.pictures.lattice import Axis, Lattice, Mask, Singles, mask_of
from framewalk.pictures.lines import find_thin_walls
from framewalk.pictures.margins import Area, panels
from framewalk.pictures.reading import SMALLEST_SIDE, read_picture
from framewalk.pictures.search import WORKING_SIDE, find_lattices
from framewalk.puzzles import Puzzle, parse_level
from framewalk.puzzles.registry import stored_picture
from framewalk.puzzles.sketch import THIN_MAZE, Sketch
from framewalk.puzzles.text import read_typed
from framewalk.runtime.errors import FramewalkError
from framewalk.storage.files import PathLike
from framewalk.video import Pixels, open_image, open_video

AGREEMENT = 0.85
"""Of the typed walls, and of the typed floor, this share must look it. The rest may be the user's mending."""
MAX_MISFIT = 0.5
LEAST_GAP = 4.0
SLIDE = 3
"""In cells: how far a typed grid may reach beyond the lattice that was found, as an outer wall in a margin does."""


def open_typed(state: PathLike, image: PathLike | Any | None, video: PathLike | Any | None) -> tuple[Puzzle, Pixels]:
    """A typed level in its picture: `image`, or the one that the text names, or else the video's first frame."""
    path = Path(state)
    typed = read_typed(path)
    if image is None:
        image = typed.image or stored_picture(path)
    if image is not None:
        picture = read_picture(Path(image)) if isinstance(image, str | Path) else open_image(image)
    elif video is not None:
        picture = np.ascontiguousarray(next(iter(open_video(video)))[..., :3])
    else:
        raise FramewalkError(f"{path} names no picture, and a video is checked against that. Add an 'image:' line.")
    sketch = typed.placed((picture.shape[1], picture.shape[0]))
    if not sketch.placement:
        parse_level(sketch.to_state(path), path)  # its own faults come first
        sketch = place(sketch, picture, path)
    level = parse_level(sketch.to_state(path), path)
    level.image_path = Path(image) if isinstance(image, str | Path) else None
    return level, picture


def place(sketch: Sketch, picture: Pixels, source: object) -> Sketch:
    height, width = picture.shape[:2]
    if min(width, height) < SMALLEST_SIDE or not sketch.walls.any():
        return sketch
    lattice = find_thin_walls(picture, sketch.walls, AGREEMENT) if sketch.game == THIN_MAZE else _find(sketch, picture)
    if lattice is None:
        raise FramewalkError(
            f"{source}: this grid of {sketch.shape[0]} by {sketch.shape[1]} cells was not found in the picture. "
            f"Check it, or say where it lies, as 'board: 0,0,{width},{height}' (left, top, width, height)."
        )
    return replace(sketch, placement=lattice.placement(width, height))


def _find(sketch: Sketch, picture: Pixels) -> Lattice | None:
    rows, cols = sketch.shape
    is_plain = ~mask_of(sketch.marks.values(), sketch.shape)
    best, to_beat = None, MAX_MISFIT
    for lattice in _candidates(picture, rows, cols):
        tiles = lattice.tiles(picture, 8)[:, :, 1:-1, 1:-1].reshape(*lattice.shape, -1)
        is_shown = lattice.centres_within(picture.shape[1], picture.shape[0])
        for top, left in np.ndindex(max(len(tiles) - rows + 1, 0), max(tiles.shape[1] - cols + 1, 0)):
            window = Window(Area(left, top, left + cols, top + rows), lattice.shape)
            around = tiles[window.with_ring().mask & ~window.mask & is_shown]
            misfit = _misfit(tiles[window.cells], sketch.walls, is_plain, around)
            if misfit < to_beat:
                # The earlier candidates are exact, so a later one must be plainly better.
                best, to_beat = window.of(lattice), 0.8 * misfit - 0.01
    return best


def _candidates(picture: Pixels, rows: int, cols: int) -> Iterator[Lattice]:
    """Lattices that may hold the grid: filling a panel, with or without its outer walls, and those that are found."""
    nested = panels(picture, [])
    for panel in nested:
        yield _filling(panel, rows, cols)
    for panel in nested[1:] if min(rows, cols) > 2 else ():
        yield _filling(panel, rows - 2, cols - 2).grown(1, 1, 1, 1)
    for _, lattice in find_lattices(picture, nested[-1], [], WORKING_SIDE):
        yield lattice.grown(SLIDE, SLIDE, SLIDE, SLIDE)


def _filling(panel: Area, rows: int, cols: int) -> Lattice:
    return Lattice(Axis(panel.left, panel.size[0] / cols, cols), Axis(panel.top, panel.size[1] / rows, rows))


def _misfit(tiles: Singles, walls: Mask, is_plain: Mask, around: Singles) -> float:
    """How far the plain ones of the tiles (rows, cols, D) are from their typed kinds, as a share of the kinds' gap.

    It is infinite if the tiles `around` them are of both kinds too, for then the grid is only a part of the board.
    """
    is_floor = is_plain & ~walls
    if not is_floor.any():
        return np.inf
    means = np.stack([tiles[is_floor].mean(axis=0), tiles[walls].mean(axis=0)])
    gap = float(np.abs(means[1] - means[0]).mean())
    is_wrong = ((tiles - means.mean(axis=0)) @ (means[1] - means[0]) > 0) != walls
    # An outer wall is right on many a wrong lattice, so the inner walls are counted apart.
    kinds = is_floor, walls, walls & np.pad(walls[1:-1, 1:-1], 1) if min(walls.shape) > 2 else walls
    if gap < LEAST_GAP or any(is_wrong[kind].sum() > max((1 - AGREEMENT) * kind.sum(), 1) for kind in kinds):
        return np.inf
    misfits = np.abs(tiles - means[walls.astype(int)]).mean(axis=2)
    misfit = float(misfits[is_plain].mean())
    is_marked = misfits[~is_plain] > 1.5 * np.median(misfits[is_floor]) + 1
    matches = np.abs(around[:, None] - means).mean(axis=2) < min(misfit + 0.1 * gap, 0.3 * gap)
    if (~is_marked).sum() > 1 or (matches.sum(axis=0) > max(0.15 * len(around), 1)).all():
        return np.inf
    return misfit / gap
