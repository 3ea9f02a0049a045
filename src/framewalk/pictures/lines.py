"""Reading a maze whose walls are lines between its cells."""

import itertools
import math
from collections.abc import Mapping

import cv2
import numpy as np
from scipy import ndimage

from framewalk.pictures.doubt import Guess, Point, Unsure, most_helpful, spell
from framewalk.pictures.lattice import ODD, ODD_DOUBT, Axis, Lattice, Mask, Singles
from framewalk.pictures.margins import Area, panels
from framewalk.pictures.marks import assign_marks
from framewalk.pictures.search import MAX_STRETCH
from framewalk.pictures.sides import CLOSED, OPEN, Sides
from framewalk.puzzles.grid import MAX_GRID
from framewalk.puzzles.sketch import THIN_MAZE, Sketch
from framewalk.video import Pixels, resize

MAX_SIDE = 1100
SMALLEST_PITCH = 8
END_REACH = 0.28
"""In cells: how far the middle of an outer wall may be from the panel's side, which ticks or a frame may move."""
LINE_COST = 0.4
"""A line counts for a lattice if its peak is about this share of the highest, and against it if less."""
COUNTS = 4
TRIED = (7, 3, 2)
STRETCH_COST = 1.0
MENDABLE = 0.1


def read_lines(picture: Pixels, hints: Mapping[str, Point]) -> Guess:
    refusals: list[Unsure] = []
    best: Guess | None = None
    for lattice in _distinct_lattices(picture, panels(picture, hints.values())):
        # A maze's inner part, or its cells two by two, may pass for a maze as well.
        if best is None or (math.prod(lattice.shape) > math.prod(best.sketch.shape) and lattice.oddness <= ODD):
            try:
                best = _read(picture, lattice, hints)
            except Unsure as refusal:
                refusals.append(refusal)
    drafts = [refusal for refusal in refusals if refusal.draft]
    if best is None or any(r.draft and min(np.subtract(r.draft.shape, best.sketch.shape)) > 0 for r in drafts):
        raise most_helpful([*refusals, _no_maze()])
    return best


def find_thin_walls(picture: Pixels, walls: Mask, agreement: float) -> Lattice | None:
    """The lattice on which this share of a typed maze's inner walls show, and this share of its open sides."""
    is_inner = _inner_sides(walls.shape)
    kinds = is_inner & walls, is_inner & ~walls
    for panel in reversed(panels(picture, [])):
        for lattice in _lattices(picture, panel):
            if lattice.shape == (len(walls) // 2, len(walls[0]) // 2):
                sides = Sides(picture, lattice)
                is_wrong = (sides.wallness([]) > 0.5) != walls
                if sides.could_be_maze() and all(
                    is_wrong[kind].sum() <= max((1 - agreement) * kind.sum(), 1) for kind in kinds
                ):
                    return lattice
    return None


def _inner_sides(shape: tuple[int, ...]) -> Mask:
    is_side = np.indices(shape).sum(axis=0) % 2 == 1
    return is_side & np.pad(np.ones(np.subtract(shape, 2), bool), 1)


def _no_maze() -> Unsure:
    reason = "no even grid of thin walls inside an outer wall was found. Check --game, or crop the picture to the maze."
    return Unsure(reason, is_specific=False)


def _distinct_lattices(picture: Pixels, nested: list[Area]) -> list[Lattice]:
    """The likeliest of each panel, from the innermost out. The outer ones are seldom right, and get fewer."""
    found: list[Lattice] = []
    for panel, count in zip(reversed(nested), TRIED, strict=False):
        found += [new for new in _lattices(picture, panel)[:count] if not any(new.is_like(old, 0.02) for old in found)]
    return found


def _lattices(picture: Pixels, panel: Area) -> list[Lattice]:
    """The likeliest first."""
    scale = min(MAX_SIDE / max(panel.size), 1)
    pixels = resize(panel.cut(picture), *(max(round(side * scale), 1) for side in panel.size)).astype(np.float32)
    floor = np.median(pixels[::4, ::4].reshape(-1, 3), axis=0)
    axes = []
    for view, start, length in zip((pixels, pixels.swapaxes(0, 1)), panel[:2], panel.size, strict=True):
        # Averaged along its length, a wall stays and the floor's grain goes.
        bands = cv2.resize(view, (view.shape[1], min(len(view), 64)), interpolation=cv2.INTER_AREA)
        ink = np.linalg.norm(bands - floor, axis=2)
        found = _axes(ink.mean(axis=0) + 2 * ink.std(axis=0))
        axes.append([(score, axis.scaled(length / view.shape[1], start)) for score, axis in found[:COUNTS]])
    scores = {Lattice(x, y): across + down for (across, x), (down, y) in itertools.product(*axes)}
    possible = (lattice for lattice in scores if lattice.stretch < math.log2(MAX_STRETCH))
    return sorted(
        possible, key=lambda lattice: STRETCH_COST * (lattice.stretch + 2 * lattice.oddness) - scores[lattice]
    )


def _axes(profile: Singles) -> list[tuple[float, Axis]]:
    """Each count of cells with its best two ends, in the order of how well its lines fall on a profile's peaks."""
    length, found = len(profile), []
    for count in range(3, min(MAX_GRID, length // SMALLEST_PITCH) + 1):
        pitch = length / count
        # A mark is wider than a wall, and smoothing finds the middle of a thick one.
        ridges = ndimage.white_tophat(profile, max(round(0.42 * pitch), 4))
        ridges = ridges + ndimage.gaussian_filter1d(ridges, 0.04 * pitch)
        inset = round(0.6 * pitch)
        peaks = (ridges / (ridges[inset:-inset].max() + 1e-6)).clip(0, 1) ** 0.7 - LINE_COST
        shifts = np.linspace(-END_REACH, END_REACH, 41) * pitch
        starts, ends = (values.reshape(-1, 1) for values in np.meshgrid(shifts, length + shifts))
        lines = starts + (ends - starts) * np.arange(1, count) / count
        scores = np.interp(lines, np.arange(length) + 0.5, peaks).sum(axis=1)
        scores -= 0.3 * (np.abs(starts) + np.abs(ends - length))[:, 0] / pitch
        best = int(scores.argmax())
        start, end = float(starts[best, 0]), float(ends[best, 0])
        found.append((float(scores[best]), Axis(start, (end - start) / count, count)))
    return sorted(found, key=lambda scored: -scored[0])


def _read(picture: Pixels, lattice: Lattice, hints: Mapping[str, Point]) -> Guess:
    hinted = {role: cell for role, point in hints.items() if (cell := lattice.cell_at(point))}
    if len(hinted) < len(hints):
        raise _no_maze()
    board = Sides(picture, lattice)
    if not board.could_be_maze():
        raise _no_maze()
    odd_cells = [cell for cell in board.odd_cells() if cell not in hinted.values()]
    lined_cells = set(board.lined_cells()) - set(hinted.values())
    wallness = board.wallness([*hinted.values(), *odd_cells])
    is_inner = _inner_sides(wallness.shape)
    walls = wallness > (OPEN + CLOSED) / 2
    is_doubtful = is_inner & (wallness > OPEN) & (wallness < CLOSED)
    if (
        len(lined_cells) > 2 - len(hinted)
        or is_doubtful.sum() > MENDABLE * is_inner.sum()
        or not _is_maze(walls & is_inner)
        or len(odd_cells) > 2 - len(hinted) + MENDABLE * math.prod(lattice.shape)
    ):
        raise _no_maze()
    marks = assign_marks(THIN_MAZE, hinted, odd_cells, lattice)
    if not all(map(board.is_centred, marks.values())):
        raise _no_maze()
    walls[::2, ::2] = walls[[0, -1]] = walls[:, [0, -1]] = True
    doubts = frozenset((row, col) for row, col in np.argwhere(is_doubtful).tolist())
    sketch = Sketch(THIN_MAZE, walls, marks, lattice.placement(picture.shape[1], picture.shape[0]), doubts)
    if doubts:
        first = spell(lattice.side_centre(min(doubts)))
        raise Unsure(f"{len(doubts)} side(s) of cells look neither open nor walled, the first at {first}.", sketch)
    unexplained = [spell(lattice.centre(cell)) for cell in odd_cells if cell not in marks.values()]
    reasons = [f"something is drawn at {place}, which is neither the start nor the goal." for place in unexplained[:1]]
    return Guess(sketch, reasons + [ODD_DOUBT] * (lattice.oddness > ODD), [])


def _is_maze(walls: Mask) -> bool:
    """On too fine a lattice, most of the cells' corners would touch no wall."""
    touched = walls[1:-2:2, 2:-1:2] | walls[3::2, 2:-1:2] | walls[2:-1:2, 1:-2:2] | walls[2:-1:2, 3::2]
    has_walls = walls[:, 2:-1:2].any(axis=0), walls[2:-1:2].any(axis=1)
    return bool(touched.mean() > 0.9 or (touched.mean() > 0.6 and all(lines.mean() > 0.7 for lines in has_walls)))
